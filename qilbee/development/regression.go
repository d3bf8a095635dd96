package development

import (
	"slices"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/strictjson"
)

// Regression is the case, if one is still needed, that keeps a repair's failure from coming back.
// A call keeps no exchanges, so they come from the request, or else from the last case with the call's input.
func Regression(
	request contracts.DevelopmentRequest, failure contracts.FailedCall, cases []contracts.Case, network bool,
) ([]contracts.Case, error) {
	wanted := contracts.Case{Input: failure.Input, Conditions: request.Conditions, Expected: request.Expected}
	covered := false
	for _, c := range slices.Backward(cases) {
		if strictjson.Equal(c.Input, failure.Input, 0) && standsForCall(c.Conditions, request.Conditions, network) {
			wanted.Conditions, covered = c.Conditions, true
			break
		}
	}
	switch {
	case network && wanted.HTTP == nil:
		const advice = "%s has network access, and its repair is tested only on recorded requests, but no case has " +
			`"http" for the input of call %s. Record one with qilbee try --record --save FILE, which makes the ` +
			`requests for real, or write one by hand. Then give it with --case FILE, or as the request's "http"`
		return nil, contracts.InvalidRequest.Errorf(advice, request.Tool, request.From)
	case request.Expected != nil:
	case covered:
		return nil, nil
	case failure.Error == nil:
		return nil, contracts.InvalidRequest.Errorf(
			"call %s succeeded: say what it should have returned, with --expect", request.From,
		)
	default:
		wanted.Succeeds = true
	}
	return []contracts.Case{wanted}, nil
}

// standsForCall reports whether a case with the call's input and the held conditions is a test of that call.
func standsForCall(held, given contracts.Conditions, network bool) bool {
	if given.HTTP == nil && given.Now.IsZero() {
		return held.HTTP != nil || !network
	}
	givenDigest, errGiven := given.Digest()
	heldDigest, errHeld := held.Digest()
	return errGiven == nil && errHeld == nil && givenDigest == heldDigest
}
