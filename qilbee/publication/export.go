package publication

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/decision"
	"github.com/qilbee-tools/platform/storage"
)

// maxExportBytes bounds the results in an export, which is built in memory.
const maxExportBytes = 64 << 20

// Export gathers a decision's evidence, hidden cases included, for decision.Verify.
func (s *Service) Export(ctx context.Context, caller contracts.Principal, scope, id string) (contracts.Export, error) {
	var none contracts.Export
	permit, err := s.gate.InScope(ctx, caller, scope, "evaluation.export", contracts.CanAudit)
	if err != nil {
		return none, err
	}
	row, err := s.evaluation(ctx, permit, id)
	if e := row.Value; err == nil && (e.Decision == nil || e.Decision.Trials == "") {
		err = contracts.StillOpen.Errorf(
			"evaluation %s is running or was cancelled, so it has no evidence to export", id,
		)
	}
	if err != nil {
		return none, err
	}
	x, err := s.materials(ctx, row.Value)
	if err := cmp.Or(err, s.addFindings(ctx, &x), s.addBaseline(ctx, &x)); err != nil {
		return none, err
	}

	x.Receipts = map[string]contracts.Receipt{}
	size := 0
	for _, id := range cited(x) {
		receipt, errReceipt := s.calls.Receipt(ctx, permit.In, id)
		tree, errTree := decision.Descendants(receipt, s.receipts(ctx, permit.In))
		tree[id] = receipt
		for _, receipt := range tree {
			size += len(receipt.Output) + len(receipt.Logs)
		}
		if err := cmp.Or(errReceipt, errTree, contracts.CheckSize("the evidence", size, maxExportBytes)); err != nil {
			return none, err
		}
		maps.Copy(x.Receipts, tree)
	}
	return x, nil
}

func (s *Service) addFindings(ctx context.Context, x *contracts.Export) error {
	e := x.Evaluation
	if e.Decision == nil {
		return lostDecision(e.ID)
	}
	var errVisible, errHidden, errReport error
	x.Trials, errVisible = trials.Load(ctx, s.store, e.Namespace, e.ID, e.Decision.Trials)
	if e.Hidden != nil {
		x.HiddenTrials, errHidden = hiddenTrials.Load(ctx, s.store, e.Namespace, e.ID, e.Hidden.Trials)
	}
	x.Report, errReport = s.report(ctx, e)
	return cmp.Or(errVisible, errHidden, errReport)
}

func lostDecision(id string) error {
	return fmt.Errorf("%w: evaluation %q has lost its decision", storage.ErrCorrupt, id)
}

func (s *Service) addBaseline(ctx context.Context, x *contracts.Export) error {
	e := x.Evaluation
	if e.Baseline == "" {
		return nil
	}
	baseline, err := s.catalog.Artifact(ctx, e.Namespace, e.Tool, string(e.Baseline))
	if err == nil {
		x.Baseline = &baseline.Manifest
		x.BaselineProfile, err = s.registry.Profiles.Spec(ctx, baseline.Profile)
	}
	return err
}

func cited(x contracts.Export) (ids []string) {
	for _, trial := range slices.Concat(x.Trials, x.HiddenTrials.Cases, x.HiddenTrials.Holdout) {
		baseline := cmp.Or(trial.Baseline, new(contracts.Attempt))
		ids = append(ids, trial.Candidate.Invocation, trial.Candidate.Scoring, baseline.Invocation, baseline.Scoring)
	}
	ids = append(ids, citedIn(x.Report)...)
	return slices.DeleteFunc(ids, func(id string) bool { return id == "" })
}
