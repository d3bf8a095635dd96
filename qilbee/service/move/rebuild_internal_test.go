package move

import (
	"testing"

	"github.com/qilbee-tools/platform/contracts"
)

func TestARefusalKeepsItsErrorInEachLanguage(t *testing.T) {
	for _, trace := range []string{
		"Traceback (most recent call last):\n  File \"t.py\", line 1, in <module>\nTypeError: wrong\n",
		"TypeError: wrong\n    at load (t.ts:1:1)\n    at t.ts:2:1\n",
	} {
		got := withoutFrames(contracts.InvalidSource.Errorf("it cannot be imported:\n%s", trace))
		if got.Error() != "it cannot be imported: TypeError: wrong" {
			t.Errorf("got %q", got)
		}
	}
}
