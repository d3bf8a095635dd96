package approval

import (
	"context"
	"errors"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/decision"
	"github.com/qilbee-tools/platform/qilbee/release"
	"github.com/qilbee-tools/platform/qilbee/service/pins"
	"github.com/qilbee-tools/platform/qilbee/service/toolstore"
	"github.com/qilbee-tools/platform/storage"
)

// recentCanaries is how many of a tool's ended canaries are searched for a decision's.
const recentCanaries = 20

// Show is an evaluation as a caller may see it, with its disposition unless that rests on a damaged record.
func (r Records) Show(
	ctx context.Context, caller contracts.Principal, e contracts.Evaluation,
) (_ contracts.Evaluation, err error) {
	if e.Disposition, err = r.disposition(ctx, e); storage.IsDamage(err) {
		err = nil
	}
	return decision.ShownTo(caller, e), err
}

// Waits reports whether a decision awaits a person. Damage keeps it from being published, and so from waiting.
func (r Records) Waits(ctx context.Context, in contracts.Namespace, id string) (bool, error) {
	e, err := r.withDisposition(ctx, in, id)
	if storage.IsDamage(err) {
		return false, nil
	}
	return stateOf(e) == contracts.DecisionWaiting, err
}

func stateOf(e contracts.Evaluation) contracts.DecisionState {
	if e.Disposition == nil {
		return ""
	}
	return e.Disposition.State
}

func (r Records) withDisposition(ctx context.Context, in contracts.Namespace, id string) (contracts.Evaluation, error) {
	e, err := r.evaluation(ctx, in, id)
	if err == nil {
		e.Disposition, err = r.disposition(ctx, e)
	}
	return e, err
}

// disposition is nil for an evaluation that was not accepted, and for a move's that no release followed.
func (r Records) disposition(ctx context.Context, e contracts.Evaluation) (*contracts.Disposition, error) {
	if e.Decision == nil || e.Decision.Verdict != contracts.VerdictAccepted {
		return nil, nil //nolint:nilnil // having none is no error
	}
	row, err := r.catalog().Tool(ctx, e.Namespace, e.Tool)
	if err != nil {
		return nil, err
	}
	tool := row.Value
	if tool.Policy, err = r.catalog().Policy(ctx, nil, e.Namespace, tool); err != nil {
		return nil, err
	}
	sequel, err := r.sequel(ctx, tool, e)
	if err != nil || (!release.NeedsApproval(e) && sequel.Release.Number == 0) {
		return nil, err
	}
	found := release.DispositionOf(tool, e, sequel)
	if !found.State.Publishable() {
		return &found, nil
	}
	switch err := (pins.Tree{Catalog: r.catalog(), In: e.Namespace}).Check(ctx, nil)(tool, e.Candidate); {
	case errors.Is(err, contracts.ArtifactRevoked):
		found = contracts.Disposition{State: contracts.DecisionRevoked, Reason: err.Error()}
	case errors.Is(err, contracts.ToolArchived):
		found = contracts.Disposition{State: contracts.DecisionArchived, Reason: err.Error()}
	case err != nil:
		return nil, err
	}
	return &found, nil
}

// sequel reads only as much as can still matter.
func (r Records) sequel(
	ctx context.Context, tool contracts.Tool, e contracts.Evaluation,
) (s release.Sequel, err error) {
	replaced := e.BaselineRelease < release.Number(tool)
	if replaced {
		next, err := r.catalog().History(ctx, e.Namespace, e.Tool)(e.BaselineRelease + 1)
		if err != nil || next.Decision == e.ID {
			return release.Sequel{Release: next}, err
		}
	}
	declined, err := declines.Get(ctx, r.Store, e.Namespace, e.ID)
	s.Declined = declined.Value
	if err != nil || declined.Exists() || replaced {
		return s, err
	}
	if s.CanaryEnd, err = r.canaryEnd(ctx, e); err != nil {
		return s, err
	}
	s.Later, err = r.later(ctx, e)
	return s, err
}

func (r Records) canaryEnd(ctx context.Context, e contracts.Evaluation) (*contracts.CanaryEnd, error) {
	ended, err := toolstore.Canaries.Salvage(ctx, r.Store, storage.Query{
		Index: storage.ByRank, Tenant: e.Tenant, Scope: e.Scope,
		Prefix: toolstore.EndedCanaries + e.Tool + "/", Reverse: true, Limit: recentCanaries,
	})
	for _, row := range ended {
		if row.Value.Decision == e.ID {
			return row.Value.Ended, nil
		}
	}
	return nil, err
}
