package publication

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/decision"
	"github.com/qilbee-tools/platform/qilbee/fleet"
	"github.com/qilbee-tools/platform/qilbee/integrity"
	"github.com/qilbee-tools/platform/qilbee/service/caserun"
	"github.com/qilbee-tools/platform/qilbee/service/registry"
)

func verifyEvaluation(e integrity.Exam, calls caserun.Invoker, v contracts.Evaluation) error {
	if err := cmp.Or(e.Named(v.ID), e.Within(v.Namespace), verifyBinding(e, v)); err != nil {
		return err
	}
	switch {
	case v.Decision == nil:
		// A comparison waits for its report.
		return e.Scheduled(v.Comparison == "" || v.Hidden.Report != "")
	case v.Decision.Verdict == contracts.VerdictCancelled && v.Decision.Trials == "":
		return nil
	}
	gate := access.NewGate(e.Store, nil)
	if err := New(registry.Registry{Gate: gate, Fleet: fleet.New(gate, nil, nil, 0)}, calls).recompute(
		e, v,
	); err != nil {
		return fmt.Errorf("its decision does not follow from its evidence: %w", err)
	}
	return nil
}

func verifyBinding(e integrity.Exam, v contracts.Evaluation) error {
	sum, errSum := digest.Of(v.Binding)
	holder, errHolder := integrity.Read(e, bindings, sum.Hex())
	err := cmp.Or(
		errSum,
		errHolder,
		integrity.Want(holder == v.ID || !decision.Holds(v), "evaluation %q holds its binding too", holder),
		registry.NeedArtifact(e, v.Tool, v.Candidate),
		grounds{}.Policy(e, v.Policy),
		integrity.Need(e, suites, suiteID(v.Tool, v.Suite)),
		needHidden(e, v.HiddenSuite),
	)
	if err == nil && v.Comparison != "" {
		err = integrity.Digests(v.Hidden.Comparison, v.Comparison)
	}
	if err != nil || v.Baseline == "" {
		return err
	}
	if v.Move.Decision != "" {
		_, err = accepting(e, v.Move.Decision, v.Baseline)
	}
	return cmp.Or(err, registry.NeedRelease(e, v.Tool, v.ComparedRelease(), v.Baseline))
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
