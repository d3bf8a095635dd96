package mcp

import (
	"cmp"
	"encoding/json"
	"errors"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/strictjson"
)

// leavesUnknown reports whether an error leaves it open what became of an ID that the agent gave (I12).
func leavesUnknown(err error) bool {
	refusal, ok := errors.AsType[*contracts.Error](err)
	return ok && (refusal.Inconclusive || refusal.Code == contracts.OutcomeUnknown)
}

// unknownCall is the answer about a call of which no receipt could be had.
func unknownCall(id string, cause error, next string) any {
	return errorResult(outcome{ID: id, State: contracts.StateUnknown, Reason: cause.Error(), Next: next})
}

// qualifyForOwnID keeps the failure to follow a proposal or a repair from reading as a refusal of it.
func qualifyForOwnID(arguments json.RawMessage, err error) error {
	if !leavesUnknown(err) {
		return err
	}
	var given struct {
		Proposal string `json:"proposal_id"`
		Repair   string `json:"request_id"`
	}
	_ = strictjson.Unmarshal(arguments, &given) // the tool has read them
	id := cmp.Or(given.Proposal, given.Repair)
	if id == "" {
		return err
	}
	return contracts.OutcomeUnknown.Errorf("the outcome of %s is unknown: %v. Repeat this with the same arguments",
		id, err)
}
