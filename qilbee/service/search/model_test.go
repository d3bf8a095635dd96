package search

import (
	"context"
	"math"
	"testing"
	"time"

	"github.com/qilbee-tools/platform/internal/vector"
)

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
	if why := x.whyNotByMeaning(vector.FromBytes([]byte{1, 2, 3})); why != fallbackDimensions {
		t.Errorf("the fallback is %q", why)
	}
}
