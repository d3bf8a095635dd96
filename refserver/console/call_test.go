package console_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/qilbee-tools/platform/refserver/qilbeetest"
)

func TestAFormOutlivesItsToolsRefusalAndANewRelease(t *testing.T) {
	t.Parallel()
	const (
		source = "from decimal import Decimal\ndef pay(amount: Decimal, memo: str = ''):\n    return amount\n"
		cases  = `{"input": {"amount": 1}, "succeeds": true}`
	)
	r := start(t)
	qilbeetest.Ship(t, r.Client, "pay", source, cases)
	v := signedIn(t, r.Server, r.Token)
	page := v.get(scope + "/call?tool=pay")

	// Only the tool can tell that this string is no Decimal.
	wrong := page.form("json:input/amount", `"ten"`)
	refused := v.post(scope+"/call", wrong).expect(http.StatusUnprocessableEntity, "This is not a valid Decimal")
	next := refused.form().Get("id")
	if again := v.post(scope+"/call", wrong).form().Get("id"); next == wrong.Get("id") || again != next {
		t.Errorf("after %s, the form had the ID %s and then %s", wrong.Get("id"), next, again)
	}

	qilbeetest.Ship(t, r.Client, "pay", strings.Replace(source, "''", "'', urgent: bool = False", 1), cases)
	moved := v.post(scope+"/call", refused.form("input/amount", "1.10", "input/memo", "for the roof")).
		expect(http.StatusConflict, "Call release 2", "for the roof", "urgent")
	if got := moved.form().Get("id"); got != next {
		t.Errorf("a new release changed the form's ID to %s", got)
	}
}
