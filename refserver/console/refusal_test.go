package console

import (
	"strings"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/schema"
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

func TestARefusedInputIsNotSaidTwice(t *testing.T) {
	compiled, err := schema.Compile("it", []byte(`{"type": "object"}`))
	if err != nil {
		t.Fatal(err)
	}
	if p := new(visit).explain(compiled.Validate("the input", []byte("1"))); strings.Contains(p.Detail, "not fit") {
		t.Errorf("%s: %s", p.Title, p.Detail)
	}
}
