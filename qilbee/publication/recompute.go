package publication

import (
	"cmp"
	"errors"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/decision"
	"github.com/qilbee-tools/platform/qilbee/integrity"
	"github.com/qilbee-tools/platform/qilbee/service/profile"
	"github.com/qilbee-tools/platform/qilbee/service/registry"
)

func verifyEvaluation(e integrity.Exam, v contracts.Evaluation) {
	e.Named(v.ID)
	e.Within(v.Namespace)
	verifyBinding(e, v)
	switch {
	case e.Failed():
	case v.Decision == nil:
		// A comparison waits for its report.
		e.Scheduled(v.Comparison == "" || v.Hidden.Report != "")
	case v.Decision.Verdict != contracts.VerdictCancelled || v.Decision.Trials != "":
		gate := access.NewGate(e.Store, nil)
		err := New(registry.Registry{Gate: gate, Profiles: profile.Service{Gate: gate}}, nil).recompute(e, v)
		e.Want(err == nil, "its decision does not follow from its evidence: %w", err)
	}
}

func verifyBinding(e integrity.Exam, v contracts.Evaluation) {
	sum, err := digest.Of(v.Binding)
	e.Check(err)
	holder := integrity.Read(e, bindings, sum.Hex())
	e.Want(holder == v.ID || !decision.Holds(v), "evaluation %q holds its binding too", holder)
	registry.NeedArtifact(e, v.Tool, v.Candidate)
	grounds{}.Policy(e, v.Policy)
	integrity.Need(e, suites, suiteID(v.Tool, v.Suite))
	needHidden(e, v.HiddenSuite)
	if v.Comparison != "" {
		integrity.Digests(e, v.Hidden.Comparison, v.Comparison)
	}
	if v.Baseline == "" {
		return
	}
	if v.Move.Decision != "" {
		needAccepted(e, v.Move.Decision, v.Baseline)
	}
	registry.NeedRelease(e, v.Tool, v.ComparedRelease(), v.Baseline)
}

// recompute does what an auditor does with an export. Where the results are too
// large for one, or some were erased, it concludes again from the recorded grades.
func (s *Service) recompute(e integrity.Exam, v contracts.Evaluation) error {
	auditor := access.Operator("check")
	auditor.Tenant = v.Tenant
	x, err := s.Export(e.Ctx, auditor, v.Scope, v.ID)
	if err == nil {
		err = decision.Verify(x)
	}
	if !errors.Is(err, contracts.LimitExceeded) && !errors.Is(err, decision.ErrErased) {
		return err
	}
	x, err = s.materials(e.Ctx, v)
	if err := cmp.Or(err, s.addFindings(e.Ctx, &x)); err != nil {
		return err
	}
	return decision.VerifyGrades(x)
}
