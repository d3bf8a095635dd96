package development

import (
	"slices"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/strictjson"
)

// regression is the case, if one is still needed, that keeps the failure from coming back.
// A call keeps no exchanges, so they come from the request, or else from the last case with the call's input.
func (o *opening) regression(cases []contracts.Case) ([]contracts.Case, error) {
	failure, request := o.brief.Failure, o.request
	wanted := contracts.Case{Input: failure.Input, Conditions: request.Conditions, Expected: request.Expected}
	covered := false
	for _, c := range slices.Backward(cases) {
		if strictjson.Equal(c.Input, failure.Input, 0) && o.standsForCall(c.Conditions) {
			wanted.Conditions, covered = c.Conditions, true
			break
		}
	}
	switch {
	case o.network && wanted.HTTP == nil:
		const advice = "%s has network access, and its repair is tested only on recorded requests, but no case has " +
			`"http" for the input of call %s. Record one with qilbee try --record --save FILE, which makes the ` +
			"requests for real, or write one by hand. Then give it with --case FILE"
		return nil, contracts.InvalidRequest.Errorf(advice, o.tool.Name, request.From)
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

// standsForCall reports whether a case with the call's input and these conditions is a test of that call.
func (o *opening) standsForCall(c contracts.Conditions) bool {
	if !hasConditions(o.request) {
		return c.HTTP != nil || !o.network
	}
	given, errGiven := o.request.Digest()
	held, errHeld := c.Digest()
	return errGiven == nil && errHeld == nil && given == held
}

func hasConditions(r contracts.DevelopmentRequest) bool { return r.HTTP != nil || !r.Now.IsZero() }
