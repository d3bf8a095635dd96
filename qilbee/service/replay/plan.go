package replay

import (
	"context"
	"errors"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/qilbee/release"
	"github.com/qilbee-tools/platform/qilbee/replay"
	"github.com/qilbee-tools/platform/qilbee/service/callstore"
	"github.com/qilbee-tools/platform/qilbee/service/feed"
	"github.com/qilbee-tools/platform/storage"
)

const (
	// recentCalls is how many of a tool's live calls a sample looks through.
	recentCalls    = 10_000
	entriesPerPage = 1000
)

// Plan is what to compare.
type Plan struct {
	contracts.Namespace
	Tool                string
	Baseline, Candidate digest.Digest
	// Key names the runs that confirm a difference, so that starting over only repeats their receipts.
	Key string
	// FailuresOnly is whether a different answer is no change.
	FailuresOnly bool
	// Cases judge their own inputs.
	Cases []contracts.Case
	// Failed are live calls whose inputs are run first, however long that takes. Unless it is erased,
	// covered by a case or answered by the baseline, each is in the findings' Failed.
	Failed []string
}

// Prepare plans a replay of a candidate against a tool's current release, or says why there can be none.
// With a reason, the plan is still whole, for a caller that compares all the same.
func (s *Service) Prepare(
	ctx context.Context, in contracts.Namespace, name string, candidate digest.Digest,
) (plan Plan, reason string, err error) {
	tool, code, err := s.catalog.Revision(ctx, in, name, string(candidate))
	if err != nil {
		return plan, "", err
	}
	policy, err := s.catalog.Policy(ctx, nil, in, tool.Value)
	if err != nil {
		return plan, "", err
	}
	spec, err := s.records.Spec(ctx, in, policy)
	if err != nil {
		return plan, "", err
	}
	plan = Plan{
		Namespace: in, Tool: name, Baseline: release.Baseline(tool.Value), Candidate: candidate,
		FailuresOnly: policy.Rule == contracts.RulePaired,
	}
	if plan.Baseline == "" {
		return plan, "it has no release that answers calls", nil
	}
	current, err := s.catalog.Artifact(ctx, in, name, string(plan.Baseline))
	switch {
	case spec.NoReplay:
		reason = "its policy turns replay off"
	case code.Tree.Network || current.Tree.Network:
		reason = "it or a tool that it calls has network access, which a replay never has"
	case code.Tree.Secrets || current.Tree.Secrets:
		reason = "it or a tool that it calls has secrets, which a replay never gets"
	}
	return plan, reason, err
}

// choose samples the tool's recent live calls, to whichever release.
func (s *Service) choose(ctx context.Context, plan Plan) ([]string, error) {
	if plan.Baseline == plan.Candidate {
		return nil, nil
	}
	var sample replay.Sample
	query := storage.Query{
		Index: storage.ByRank, Tenant: plan.Tenant, Scope: plan.Scope, Reverse: true, Limit: entriesPerPage,
		Prefix: feed.ListPrefix(false) + plan.Tool + "/",
	}
	for live := 0; live < recentCalls && !sample.Full(); {
		rows, err := feed.Entries.Salvage(ctx, s.store, query)
		if err != nil {
			return nil, err
		}
		for _, row := range rows {
			query.After = row.Rank
			if call := row.Value.Call; call == nil || !call.OfRelease() {
				continue
			}
			live++
			if err := s.offer(ctx, plan.Namespace, &sample, row.Value); err != nil {
				return nil, err
			}
		}
		if len(rows) < entriesPerPage {
			break
		}
	}
	return sample.Calls(), nil
}

// offer reads the call itself if its entry is of a version that left the input out.
func (s *Service) offer(ctx context.Context, in contracts.Namespace, sample *replay.Sample, entry feed.Entry) error {
	if entry.Input == "" {
		call, err := callstore.Invocations.Find(ctx, s.store, in, entry.Call.ID)
		if storage.IsDamage(err) || errors.Is(err, contracts.NotFound) {
			return nil
		}
		if err != nil {
			return err
		}
		entry.Input = feed.InputKey(call.Value.Request.Input)
	}
	sample.Add(*entry.Call, entry.Input)
	return nil
}
