package console

import (
	"testing"

	"github.com/qilbee-tools/platform/contracts"
)

func TestAdviceForTheCommandLineIsSetApart(t *testing.T) {
	for _, c := range []struct{ message, fact, advice string }{
		{"it would break callers: n is gone. To publish it anyway, give --allow-breaking", "it would break callers: n is gone", ""},
		{"f is archived; to bring it back: qilbee archive f --undo", "f is archived", "to bring it back: qilbee archive f --undo"},
		{"a record is damaged: run qilbeed check", "a record is damaged", "run qilbeed check"},
		{"f has secrets, which a review gets only with --live-eval", "f has secrets", ""},
		{"there is no tool a--b. Check its name", "there is no tool a--b. Check its name", ""},
	} {
		err := contracts.InvalidRequest.Errorf("%s", c.message)
		if fact, advice := withoutAdvice(err), terminalAdvice(err); fact != c.fact || advice != c.advice {
			t.Errorf("%q became %q and %q", c.message, fact, advice)
		}
	}
}
