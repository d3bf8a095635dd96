package memo_test

import (
	"testing"

	"github.com/qilbee-tools/platform/internal/memo"
)

func TestItKeepsTheNewestWithinItsBound(t *testing.T) {
	var cache memo.Cache[int, int]
	for i := range 200 {
		cache.Put(i/2, i, 1<<20)
		if got, _ := cache.Get(i / 2); got != i {
			t.Fatalf("got %d, want %d", got, i)
		}
	}
	kept := 0
	for key := range 100 {
		if _, found := cache.Get(key); found {
			kept++
		}
	}
	if kept != 16 {
		t.Errorf("%d MiB are kept", kept)
	}
}
