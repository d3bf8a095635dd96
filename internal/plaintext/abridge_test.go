package plaintext_test

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/qilbee-tools/platform/internal/plaintext"
)

func TestTheExceptionSurvivesALongTraceback(t *testing.T) {
	frames := strings.Repeat("  File \"é.py\", line 1, in <module>\n    load()\n", 200)
	message := "t.py cannot be imported:\nTraceback (most recent call last):\n" + frames + "KeyError: 'rate'\n"
	if got := plaintext.Summary(message); got != "t.py cannot be imported: KeyError: 'rate'" {
		t.Errorf("the summary is %q", got)
	}
	for most := 100; most < 200; most++ {
		got := plaintext.Abridge(message, most)
		if len(got) > most || !utf8.ValidString(got) || !strings.HasPrefix(got, "t.py") ||
			!strings.HasSuffix(got, "'rate'\n") {
			t.Fatalf("in %d bytes, it is %q", most, got)
		}
	}
}
