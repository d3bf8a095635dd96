package console

import (
	"encoding/json"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/strictjson"
)

func cancelCall(v *visit) error {
	_, err := v.api.Cancel(v.ctx, v.r.PathValue("id"))
	return v.returnTo("calls", showReceipt, err)
}

func resolveCall(v *visit) error {
	reason := v.Field("reason")
	receipt, err := v.api.Resolve(v.ctx, v.r.PathValue("id"), reason)
	// The API leaves a final call as it is, and does not count that as a refusal.
	if err == nil && receipt.ResolvedBy == v.Me.Subject && receipt.Reason == reason {
		return v.redirect(v.Link("calls", receipt.ID))
	}
	v.refusal = err
	return v.showCall(receiptPage{Sent: "resolve", Overtaken: err == nil})
}

func repairCall(v *visit) error {
	request := contracts.DevelopmentRequest{
		Tool: v.Field("tool"), From: v.r.PathValue("id"), Objective: strings.TrimSpace(v.Field("objective")),
	}
	if request.Expected, v.refusal = v.expectedOutput(); v.refusal == nil {
		_, v.refusal = v.api.Develop(v.ctx, v.Field("development"), request)
	}
	if v.refusal != nil {
		return v.showCall(receiptPage{Sent: "repair"})
	}
	return v.redirect(v.Link("developments", v.Field("development")))
}

func addCaseFromCall(v *visit) error {
	request := contracts.AddCaseRequest{From: v.r.PathValue("id"), Raises: strings.TrimSpace(v.Field("raises"))}
	var added contracts.AddedCase
	if request.Expected, v.refusal = v.expectedOutput(); v.refusal == nil {
		added, v.refusal = v.api.AddCase(v.ctx, v.Field("tool"), request)
	}
	if v.refusal != nil {
		return v.showCall(receiptPage{Sent: "case"})
	}
	return v.showCall(receiptPage{Added: &added})
}

// expectedOutput is nil if the form leaves it empty.
func (v *visit) expectedOutput() (json.RawMessage, error) {
	typed := strings.TrimSpace(v.Field("expected"))
	if typed == "" {
		return nil, nil
	}
	if err := strictjson.Check("the right output", []byte(typed)); err != nil {
		return nil, contracts.InvalidRequest.Errorf("%s", messageOf(err)) // its own code would blame the call's input
	}
	return json.RawMessage(typed), nil
}
