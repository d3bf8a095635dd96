package evaluation

import (
	"context"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/service/caserun"
	"github.com/qilbee-tools/platform/qilbee/service/registry"
	"github.com/qilbee-tools/platform/qilbee/service/suite"
	"github.com/qilbee-tools/platform/storage"
)

// Proposal is a request whose push has been prepared, with the tool and the artifact that the push would give.
type Proposal struct {
	Request   contracts.EvaluationRequest
	Push      *registry.Push
	Tool      contracts.Tool
	Candidate contracts.Artifact
	// OwnCasesOnly leaves out the cases that the request did not bring.
	OwnCasesOnly bool
}

// VisibleCases returns those that an evaluation of a proposal would run, or its refusal of them.
// It stages nothing, and makes tx fail if one is erased first.
func (s *Service) VisibleCases(ctx context.Context, tx *storage.Tx, p Proposal) ([]contracts.Case, error) {
	p.Request.ReplaceCases = p.Request.ReplaceCases || p.OwnCasesOnly
	o := opening{
		Service: s, tx: tx, suites: suite.Records{Store: s.store, In: p.Candidate.Namespace},
		request: p.Request, push: p.Push, tool: p.Tool, candidate: p.Candidate,
	}
	admit, err := o.inputCheck(ctx)
	if err != nil {
		return nil, err
	}
	return o.visibleCases(ctx, admit)
}

// DryPass is a run through some visible cases that ends in no decision.
type DryPass struct {
	// Key names its calls, so that repeating it replays those that were made. It must be no evaluation's ID.
	Key       string
	Caller    contracts.Grant
	Candidate contracts.Artifact
	Policy    contracts.PolicySpec
	Cases     []contracts.Case
}

// RunDry grades the cases as an evaluation does, with calls that are never live. With an error, it still says how
// many it had done. It is for a service that has authorised its caller.
func (s *Service) RunDry(ctx context.Context, dry DryPass) (results []contracts.CaseResult, done int, err error) {
	code := dry.Candidate
	p := &pass{
		service: s, dryRunBy: &dry.Caller,
		cases: &caserun.Runner{Invoker: s.invoker, Store: s.store, In: code.Namespace},
	}
	p.Evaluation.ID, p.Policy, p.Suite.Cases = dry.Key, dry.Policy, dry.Cases
	p.Evaluation.Binding = contracts.Binding{Namespace: code.Namespace, Tool: code.Tool, Candidate: code.Digest}
	err = p.run(ctx)
	return p.Results, int(p.visibleDone.Load()), err
}
