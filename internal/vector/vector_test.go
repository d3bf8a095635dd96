package vector

import (
	"math"
	"math/rand/v2"
	"testing"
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
		first, _ := Quantize(a)
		second, _ := Quantize(b)
		if got, want := first.Cosine(second), ab/math.Sqrt(aa*bb); !(math.Abs(got-want) < 0.003) {
			t.Errorf("the cosine is %v; want %v", got, want)
		}
	}
}
