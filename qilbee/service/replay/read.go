package replay

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/release"
	"github.com/qilbee-tools/platform/qilbee/service/callstore"
	"github.com/qilbee-tools/platform/storage"
)

// changeBytes bounds the input and the outputs of one change in a reply.
const changeBytes = 32 << 10

// Replay returns the recent replay of a decision that could be published, which it makes if there is none.
// While that is running, the refusal is contracts.StillOpen. With noWait, it is returned as it is.
func (s *Service) Replay(
	ctx context.Context, caller contracts.Principal, scope, decision string, noWait bool,
) (none contracts.Replay, _ error) {
	permit, err := s.gate.InScope(ctx, caller, scope, "replay.start", contracts.CanEvaluate, contracts.CanPublish)
	if err != nil {
		return none, err
	}
	decided, err := s.records.Find(ctx, permit.In, decision)
	if err != nil {
		return none, err
	}
	if err := s.checkWaiting(ctx, decided.Value); err != nil {
		return none, err
	}
	open := s.await
	if noWait {
		open = s.open
	}
	opened, err := open(ctx, opening{Evaluation: decided.Value, capped: !caller.ReadsCalls()})
	if err != nil {
		return none, err
	}
	return s.show(ctx, permit, opened.Value.Replay)
}

// checkWaiting refuses a decision that is not accepted, is stale, or is published.
func (s *Service) checkWaiting(ctx context.Context, e contracts.Evaluation) error {
	tool, err := s.catalog.Tool(ctx, e.Namespace, e.Tool)
	if err != nil {
		return err
	}
	if tool.Value.Policy, err = s.catalog.Policy(ctx, nil, e.Namespace, tool.Value); err != nil {
		return err
	}
	next, err := release.Publish(tool.Value, e, s.catalog.History(ctx, e.Namespace, e.Tool), "", e.StartedAt)
	if err == nil && release.Number(next) == release.Number(tool.Value) {
		return contracts.AlreadyPublished.Errorf("decision %s is the current release of %s", e.ID, e.Tool)
	}
	return err
}

// Last reads a decision's latest replay, however old.
func (s *Service) Last(
	ctx context.Context, caller contracts.Principal, scope, decision string,
) (none contracts.Replay, _ error) {
	permit, err := s.gate.InScope(
		ctx, caller, scope, "replay.read", contracts.CanRead, contracts.CanEvaluate, contracts.CanPublish,
		contracts.CanAudit,
	)
	if err != nil {
		return none, err
	}
	decided, err := s.records.Find(ctx, permit.In, decision)
	if err != nil {
		return none, err
	}
	last, err := s.latest(ctx, permit.In, decided.Value.ID)
	if err != nil || last.Damage != nil || !last.Exists() {
		return none, cmp.Or(err, last.Damage, contracts.NotFound.Errorf("decision %s has had no replay", decision))
	}
	return s.show(ctx, permit, last.Value.Replay)
}

// show is a replay as a permit's holder may see it.
func (s *Service) show(ctx context.Context, permit access.Permit, r contracts.Replay) (contracts.Replay, error) {
	if r.Findings == nil || !permit.Caller.ReadsCalls() {
		r.Findings = nil
		return r, nil
	}
	found, err := s.WithPayloads(ctx, permit.In, *r.Findings)
	r.Findings = &found
	return r, err
}

// WithPayloads fills in findings from their calls. It is for a service whose caller may read those.
func (s *Service) WithPayloads(
	ctx context.Context, in contracts.Namespace, found contracts.ReplayFindings,
) (contracts.ReplayFindings, error) {
	found.Changes, found.Failed = slices.Clone(found.Changes), slices.Clone(found.Failed)
	for _, changes := range [][]contracts.AnswerChange{found.Changes, found.Failed} {
		for i, change := range changes {
			switch err := s.fillChange(ctx, in, &changes[i]); {
			case errors.Is(err, errGone):
				changes[i] = contracts.AnswerChange{Call: change.Call, Erased: true}
			case err != nil:
				return found, err
			}
		}
	}
	return found, nil
}

func (s *Service) fillChange(ctx context.Context, in contracts.Namespace, c *contracts.AnswerChange) (err error) {
	if _, c.Input, err = loadInput(ctx, s.store, in, c.Call); err != nil {
		return err
	}
	for _, answer := range []*contracts.Answer{&c.Old, &c.New} {
		if err := fillAnswer(ctx, s.store, in, answer); err != nil {
			return err
		}
	}
	if c.Large = len(c.Input)+len(c.Old.Output)+len(c.New.Output) > changeBytes; c.Large {
		c.Input, c.Old.Output, c.New.Output = nil, nil, nil
	}
	return nil
}

func fillAnswer(ctx context.Context, store storage.Store, in contracts.Namespace, a *contracts.Answer) error {
	if a.Call == "" {
		if a.Error != nil {
			a.Error = &contracts.Failure{Code: a.Error.Code, Message: "the call is refused before it runs"}
		}
		return nil
	}
	receipt, err := callstore.Calls{Store: store}.Receipt(ctx, in, a.Call)
	if receipt.PayloadErased || errors.Is(err, contracts.NotFound) {
		return errGone
	}
	a.Output, a.Error = receipt.Output, cmp.Or(receipt.Error, a.Error)
	return goneIfDamaged(err)
}
