// Package export gathers the evidence behind a decision, so that anyone can compute the decision again.
package export

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/decision"
	"github.com/qilbee-tools/platform/qilbee/integrity"
	"github.com/qilbee-tools/platform/qilbee/service/caserun"
	"github.com/qilbee-tools/platform/qilbee/service/evalstore"
	"github.com/qilbee-tools/platform/qilbee/service/profile"
	"github.com/qilbee-tools/platform/qilbee/service/registry"
)

// maxExportBytes bounds the results in an export, which is built in memory.
const maxExportBytes = 64 << 20

// Service exports decisions to auditors.
type Service struct{ Gate access.Gate }

// Export gathers a decision's evidence, hidden cases included, for decision.Verify.
func (s Service) Export(
	ctx context.Context, caller contracts.Principal, scope, id string,
) (x contracts.Export, err error) {
	permit, err := s.Gate.InScope(ctx, caller, scope, "evaluation.export", contracts.CanAudit)
	if err != nil {
		return x, err
	}
	row, err := evalstore.Records{Store: s.Gate.Store}.Find(ctx, permit.In, id)
	if err != nil {
		return x, err
	}
	if d := row.Value.Decision; d == nil || d.Results == "" {
		const undecided = "evaluation %s is running or was cancelled, so it has no evidence to export"
		return x, contracts.StillOpen.Errorf(undecided, id)
	}
	if x, err = s.withoutReceipts(ctx, row.Value); err != nil {
		return x, err
	}
	if err := s.addBaseline(ctx, &x); err != nil {
		return x, err
	}
	x.Receipts, err = gatherReceipts(cited(x), caserun.Receipts(ctx, s.Gate.Store, permit.In))
	return x, err
}

func (s Service) withoutReceipts(ctx context.Context, e contracts.Evaluation) (contracts.Export, error) {
	records := evalstore.Records{Store: s.Gate.Store}
	x, err := records.Load(ctx, e)
	if err == nil {
		err = records.AddResults(ctx, &x)
	}
	return x, err
}

func (s Service) addBaseline(ctx context.Context, x *contracts.Export) error {
	e := x.Evaluation
	if e.Baseline == "" {
		return nil
	}
	baseline, err := registry.Catalog{Store: s.Gate.Store}.Artifact(ctx, e.Namespace, e.Tool, string(e.Baseline))
	if err == nil {
		x.Baseline = &baseline.Manifest
		x.BaselineProfile, err = profile.Service{Gate: s.Gate}.Spec(ctx, baseline.Profile)
	}
	return err
}

func cited(x contracts.Export) (ids []string) {
	for _, result := range slices.Concat(x.Results, x.HiddenResults.Cases, x.HiddenResults.Holdout) {
		baseline := cmp.Or(result.Baseline, new(contracts.CaseRun))
		ids = append(ids, result.Candidate.Invocation, result.Candidate.Scoring, baseline.Invocation, baseline.Scoring)
	}
	ids = append(ids, decision.Cited(x.Report)...)
	return slices.DeleteFunc(ids, func(id string) bool { return id == "" })
}

// gatherReceipts finds the receipts of some calls, and of all calls below them.
func gatherReceipts(ids []string, find decision.Receipts) (map[string]contracts.Receipt, error) {
	all, size := map[string]contracts.Receipt{}, 0
	for _, id := range ids {
		root, err := find(id)
		if err != nil {
			return nil, err
		}
		tree, err := decision.Descendants(root, find)
		if err != nil {
			return nil, err
		}
		tree[id] = root
		for _, receipt := range tree {
			size += len(receipt.Output) + len(receipt.Logs)
		}
		if err := contracts.CheckSize("the evidence", size, maxExportBytes); err != nil {
			return nil, err
		}
		maps.Copy(all, tree)
	}
	return all, nil
}

// Recompute does for integrity.Check what an auditor does with an export. Where the results
// are too large for one, or some were erased, it concludes again from the recorded grades.
func Recompute(e integrity.Exam, v contracts.Evaluation) error {
	s, auditor := Service{access.NewGate(e.Store, nil)}, access.Operator("check")
	auditor.Tenant = v.Tenant
	x, err := s.Export(e.Ctx, auditor, v.Scope, v.ID)
	if err == nil {
		err = decision.Verify(x)
	}
	if !errors.Is(err, contracts.LimitExceeded) && !errors.Is(err, decision.ErrErased) {
		return err
	}
	if x, err = s.withoutReceipts(e.Ctx, v); err != nil {
		return err
	}
	return decision.VerifyGrades(x)
}
