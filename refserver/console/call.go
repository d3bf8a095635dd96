package console

import (
	"cmp"
	"net/http"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/gateway/client"
)

var callRoutes = routes{
	"GET /scopes/{scope}/call":                showCallForm,
	"GET /scopes/{scope}/calls":               showCalls,
	"GET /scopes/{scope}/calls/{id}":          showReceipt,
	"POST /scopes/{scope}/calls/{id}/cancel":  cancelCall,
	"POST /scopes/{scope}/calls/{id}/resolve": resolveCall,
	"GET /scopes/{scope}/unknown":             showUnknown,
}

func (c *Console) routeLargeForms(mux *http.ServeMux) {
	mux.Handle("POST /scopes/{scope}/call", c.signedIn(c.withCallForm(call)))
}

// callWait is short, since the page of the receipt goes on asking.
const callWait = 5 * time.Second

type callForm struct {
	// toolHead is empty for a key that may call but not read.
	toolHead
	ID, Input       string
	ExpectedRelease int
	Parameters      []parameter
	// Earlier is the ID of a call that this form made, or may have made.
	Earlier string
}

func showCallForm(v *visit) error {
	if err := v.require(contracts.CanInvoke); err != nil {
		return err
	}
	form := callForm{ID: client.NewID()}
	if name := v.Field("tool"); name != "" && v.Can(contracts.CanRead) {
		head, err := v.toolHead(name)
		if err != nil {
			return cmp.Or(v.refusal, err)
		}
		form.toolHead, form.Parameters = head, parameters(head.Current.InputSchema)
		form.ExpectedRelease = cmp.Or(head.Tool.Release, new(contracts.Release)).Number
	}
	form.Input = cmp.Or(v.Field("input"), blankInput(form.Parameters))
	if contracts.IsAny(v.refusal, contracts.OutcomeUnknown, contracts.IdempotencyConflict) {
		form.Earlier = v.Field("id")
	}
	// After any other refusal an earlier try may have run, so only the same request is safe to send again (I3, I9).
	if v.refusal != nil && !contracts.IsAny(v.refusal, contracts.IdempotencyConflict, contracts.ReleaseMismatch) {
		form.ID = v.Field("id")
		form.ExpectedRelease, _ = v.number("expected_release")
	}
	return v.show("call", "Call "+cmp.Or(form.Tool.Name, "a tool"), form)
}

func call(v *visit) error {
	expected, err := v.number("expected_release")
	if err != nil {
		return err
	}
	// The input goes as it was typed, so its numbers keep their digits (I4).
	request := contracts.CallRequest{
		Tool:            v.Field("tool"),
		Input:           []byte(v.Field("input")),
		ExpectedRelease: expected,
		WaitMS:          new(callWait.Milliseconds()),
	}
	_, v.refusal = v.api.Call(v.ctx, v.Field("id"), request)
	if v.refusal != nil {
		return showCallForm(v)
	}
	return v.redirect(v.Link("calls", v.Field("id")))
}
