package search

import (
	"context"
	"math"
	"math/rand/v2"
	"testing"
	"time"
)

func TestQuantizingKeepsTheCosine(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for size := 380; size < 390; size++ {
		a, b := make([]float32, size), make([]float32, size)
		var ab, aa, bb float64
		for i := range a {
			x := random.NormFloat64()
			y := 100 * (x + random.NormFloat64())
			a[i], b[i], ab, aa, bb = float32(x), float32(y), ab+x*y, aa+x*x, bb+y*y
		}
		first, _ := quantize(a)
		second, _ := quantize(b)
		if got, want := first.cosine(second), ab/math.Sqrt(aa*bb); !(math.Abs(got-want) < 0.003) {
			t.Errorf("the cosine is %v; want %v", got, want)
		}
	}
}

type fixedReply [][]float32

func (fixedReply) Model() string { return "fixed" }

func (r fixedReply) Embed(context.Context, []string) ([][]float32, error) { return r, nil }

func TestBadVectorsAreRefused(t *testing.T) {
	for name, reply := range map[string]fixedReply{
		"too few": {{1}}, "uneven": {{1}, {1, 2}}, "empty": {{}, {}}, "zeros": {{1}, {0}},
		"NaN": {{1, 1}, {float32(math.NaN()), 1}}, "infinite": {{1}, {float32(math.Inf(-1))}},
	} {
		if _, err := (&model{Embedder: reply}).embed(t.Context(), time.Minute, "a", "b"); err == nil {
			t.Errorf("%s was taken", name)
		}
	}
}

func TestVectorsOfTwoSizesAreNeverCompared(t *testing.T) {
	x, listed := newIndex(), listing{}
	listed.Tool = "tool"
	x.put(listed)
	x.putVector(embedding{Tool: "tool", Text: listed.textDigest(), Vector: []byte{1, 2}})
	if why := x.whyNotByMeaning(newVector([]byte{1, 2, 3})); why != fallbackDimensions {
		t.Errorf("the fallback is %q", why)
	}
}
