package replay

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/storage"
)

// Clearance lets one publish go ahead. Its Replay is as the publisher may see it.
type Clearance struct {
	contracts.Replay
	// accepts is the ID of a replay that the publish accepts, and tool that of its tool.
	accepts, tool string
}

// Clear waits for a decision's replay, and refuses a publish that it does not allow.
// It is for a service that has authorised its caller, and checked all else.
func (s *Service) Clear(
	ctx context.Context, permit access.Permit, e contracts.Evaluation, request contracts.PublishRequest,
) (none Clearance, _ error) {
	subject := permit.Caller.Subject
	o := opening{Evaluation: e, capped: !permit.Caller.ReadsCalls(), keepIncomplete: request.AcceptChanges}
	ended, err := s.await(ctx, o)
	if err != nil {
		return none, err
	}
	r := ended.Value
	shown, err := s.show(ctx, permit, r.Replay)
	passes := r.Outcome == contracts.ReplayUnchanged || r.Outcome == contracts.ReplaySkipped || r.AcceptedBy != ""
	if err != nil || passes {
		return Clearance{Replay: shown}, err
	}
	spec, err := s.records.Spec(ctx, e.Namespace, e.Policy)
	if err != nil {
		return none, err
	}
	// It names no command, since a plain publish would give every call to what was meant as a canary.
	next := "If that is intended, repeat the request and accept the changes"
	switch barred := spec.SeparateAcceptor && e.Proposer == subject; {
	case barred && request.AcceptChanges:
		const own = "%s pushed this revision, and the policy of %s needs someone else to accept its changed answers"
		return none, s.gate.Refuse(ctx, permit, own, subject, e.Tool)
	case barred:
		next = "If that is intended, the policy needs another publisher to accept the changes"
	case request.AcceptChanges && r.isAcceptedBy(subject, request.Replay):
		shown.AcceptedBy = subject
		return Clearance{shown, ended.Key.ID, e.Tool}, nil
	case request.AcceptChanges:
		next = fmt.Sprintf("This is replay %d, and the request did not accept that one. %s", r.Number, next)
	}
	if err := s.noteRefused(ctx, e.Namespace, ended.Key.ID, subject); err != nil {
		return none, err
	}
	return none, refusal(e.Tool, shown, next)
}

// isAcceptedBy reports whether a subject who accepts changes can mean this replay's, and not those of an earlier one.
func (r record) isAcceptedBy(subject string, number int) bool {
	if number != 0 {
		return number == r.Number
	}
	return r.Number == 1 || slices.Contains(r.Refused, subject)
}

func refusal(tool string, shown contracts.Replay, next string) error {
	changed, unknown := "some", "some"
	if found := shown.Findings; found != nil {
		changed, unknown = fmt.Sprintf("%d of %d", found.Changed, found.Replayed()), strconv.Itoa(found.Unknown)
	}
	refused := &contracts.Error{Code: contracts.AnswersChanged, Replay: &shown}
	refused.Message = fmt.Sprintf(
		"the candidate fails or answers differently on %s recent inputs that release %d of %s answers. %s",
		changed, shown.Release, tool, next,
	)
	if shown.Outcome == contracts.ReplayIncomplete {
		refused.Code = contracts.Unavailable
		refused.Message = fmt.Sprintf("the executors could not replay %s recent inputs of %s. Try again to "+
			"repeat the replay, or with --accept-changes to do without those inputs", unknown, tool)
	}
	return refused
}

func (s *Service) noteRefused(ctx context.Context, in contracts.Namespace, id, subject string) error {
	return storage.Transact(ctx, s.store, func(tx *storage.Tx) error {
		current, err := replays.Find(ctx, s.store, in, id)
		if err == nil && !slices.Contains(current.Value.Refused, subject) {
			current.Value.Refused = append(current.Value.Refused, subject)
			current.Put(tx)
		}
		return err
	})
}

// StageAcceptance adds to a publish the acceptance that its clearance needs, if any, with an audit entry.
func (s *Service) StageAcceptance(ctx context.Context, tx *storage.Tx, permit access.Permit, c Clearance) error {
	if c.accepts == "" {
		return nil
	}
	current, err := replays.Find(ctx, s.store, permit.In, c.accepts)
	if err != nil {
		return err
	}
	current.Value.AcceptedBy = c.AcceptedBy
	current.Put(tx)
	permit.Action = "replay.accept"
	permit.Audit(tx, c.tool, map[string]string{
		"decision": current.Value.Decision, "replay": strconv.Itoa(c.Number), "outcome": string(c.Outcome),
	})
	return nil
}
