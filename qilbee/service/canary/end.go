package canary

import (
	"context"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/service/release"
	"github.com/qilbee-tools/platform/qilbee/service/toolstore"
	"github.com/qilbee-tools/platform/storage"
)

// Stop returns all new calls to the release. A canary that has ended stays as it ended.
func (s Service) Stop(
	ctx context.Context, caller contracts.Principal, scope, name, id string,
) (status contracts.CanaryStatus, err error) {
	permit, err := s.Gate.InScope(ctx, caller, scope, "canary.stop", contracts.CanPublish)
	if err != nil {
		return status, err
	}
	err = storage.Transact(ctx, s.Gate.Store, func(tx *storage.Tx) error {
		tool, row, err := s.find(ctx, permit.In, name, id)
		if status = row.Value; err != nil || status.Ended != nil {
			return err
		}
		tool.Value.Canary = nil
		tool.Put(tx)
		status = toolstore.StageCanaryEnd(tx, permit, row, contracts.CanaryStopped, caller.Subject+" stopped it")
		return nil
	})
	return status, err
}

// Promote is a publish of a canary's decision that goes through only while the canary is running.
func (s Service) Promote(
	ctx context.Context, caller contracts.Principal, scope, name, id string, promotion contracts.CanaryPromotion,
) (none contracts.Release, err error) {
	permit, err := s.Gate.InScope(ctx, caller, scope, "tool.publish", contracts.CanPublish)
	if err != nil {
		return none, err
	}
	_, row, err := s.find(ctx, permit.In, name, id)
	if err != nil {
		return none, err
	}
	// A repeat of a promotion is answered as a repeat of a publish is.
	if ended := row.Value.Ended; ended != nil && ended.Cause != contracts.CanaryPromoted {
		return none, notRunning(name, ended.Reason)
	}
	request := contracts.PublishRequest{
		Decision: row.Value.Decision, AcceptChanges: promotion.AcceptChanges, Replay: promotion.Replay,
		AllowUndo: true, // its start settled that, against this same release
	}
	stage := func(ctx context.Context, c release.Change, next contracts.Tool) error {
		if !isRunning(c.Tool.Value, id) {
			return notRunning(name, "see qilbee canary show "+name)
		}
		c.Detail["canary"] = id
		return s.Releases.StageRelease(ctx, c, next)
	}
	return s.Releases.IfPublishable(ctx, permit, name, request, stage)
}

func notRunning(tool, reason string) error {
	return contracts.ReleaseMismatch.Errorf("that canary of %s has ended, and was not promoted: %s", tool, reason)
}
