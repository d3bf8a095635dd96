package decision

import (
	"encoding/json"
	"slices"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/strictjson"
)

// Sample is a call that is to become a case.
type Sample struct {
	Call  contracts.Receipt
	Input json.RawMessage
	// Network is whether the tool, or a child of it, has hosts.
	Network bool
	// Deliberate is whether the call failed by an exception that the tool raised on purpose.
	Deliberate bool
}

// Case is the case that a request makes of the call. Unless the request says what to expect,
// a held case that settles the answer to this input stands, and is returned.
func (s Sample) Case(request contracts.AddCaseRequest, held []contracts.Case) (contracts.Case, error) {
	c := contracts.Case{
		Input: s.Input, Conditions: request.Conditions, Expected: request.Expected, Raises: request.Raises,
	}
	if state := s.Call.State; state != contracts.StateSucceeded && state != contracts.StateFailed {
		return c, contracts.InvalidRequest.Errorf("call %s is %s, which shows nothing of the tool", s.Call.ID, state)
	}
	alike := slices.DeleteFunc(slices.Clone(held), func(h contracts.Case) bool {
		return !strictjson.Equal(h.Input, s.Input, 0)
	})
	// A call keeps no exchanges, so they come from the request, or else from the last case with its input.
	if c.HTTP == nil && c.Now.IsZero() && len(alike) > 0 {
		c.Conditions = alike[len(alike)-1].Conditions
	}
	if s.Network && c.HTTP == nil {
		const advice = `%s has network access, so its case needs "http", which a call does not keep. Record it with ` +
			"qilbee try --record --save FILE, which makes the requests for real, or write it by hand. " +
			`Then give it with --case FILE, or as the request's "http"`
		return c, contracts.InvalidCases.Errorf(advice, s.Call.Tool)
	}
	stated := c.Expected != nil || c.Raises != ""
	if !stated {
		c = s.withDefaultCheck(c)
	}
	for _, h := range alike {
		switch {
		case digestOf(h.Conditions) != digestOf(c.Conditions):
		case !stated && (h.Expected != nil || h.Raises != "" || c.Expected == nil):
			return h, nil
		case (h.Raises == "") != (c.Raises == ""), h.Matches != nil && !passes(h, answering(c.Expected)):
			return c, contracts.CasesChanged.Errorf("no revision could pass both it and a case that the tool holds, " +
				"and changing that takes ship --replace-cases and the policy_admin capability")
		}
	}
	return c, nil
}

func answering(output json.RawMessage) contracts.Receipt {
	return contracts.Receipt{State: contracts.StateSucceeded, Result: contracts.Result{Output: output}}
}

func (s Sample) withDefaultCheck(c contracts.Case) contracts.Case {
	switch failure := s.Call.Error; {
	case failure == nil:
		c.Expected = s.Call.Output
	case (s.Deliberate || failure.Code == contracts.FailInvalidInput) && len(failure.Exception) > 0: // the tool was right to refuse it
		c.Raises = failure.Exception[0]
	default:
		c.Succeeds = true
	}
	return c
}

// Fails reports whether the call shows that its artifact fails a case of its input.
// It shows nothing of a case with conditions, which it did not run under.
func (s Sample) Fails(c contracts.Case) bool {
	outside := s.Call.Error != nil && s.Call.Error.Code.Outside()
	return c.HTTP == nil && c.Now.IsZero() && s.Call.ConditionsDigest == "" && !outside && !passes(c, s.Call)
}
