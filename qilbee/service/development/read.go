package development

import (
	"context"
	"fmt"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/internal/wait"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/development"
	"github.com/qilbee-tools/platform/qilbee/service/developmentlist"
	"github.com/qilbee-tools/platform/qilbee/service/undo"
)

const noWorker = "no development worker is asking for work. For one person, restart with qilbeed dev " +
	"--model-url URL --model NAME, or with ANTHROPIC_API_KEY or OPENAI_API_KEY set. " +
	"In a deployment, run qilbeed developer with a key that can report"

var (
	readers = []contracts.Capability{contracts.CanRead, contracts.CanDevelop, contracts.CanReport}
	// contentReaders may read sources, cases and a call's payload, which develop alone may not.
	contentReaders = []contracts.Capability{contracts.CanRead, contracts.CanReport}
)

// Get reads a development, after waiting a while for it to end or, if after is above 0, to pass that revision.
func (s *Service) Get(
	ctx context.Context, caller contracts.Principal, scope, id string, after int, timeout time.Duration,
) (contracts.Development, error) {
	permit, err := s.authorise(ctx, caller, target{scope, id}, "development.read", readers...)
	if err != nil {
		return contracts.Development{}, err
	}
	return wait.Poll(ctx, timeout, pollInterval, func() (contracts.Development, bool, error) {
		d, err := s.read(ctx, permit.In, id)
		return d, d.State.Final() || (after > 0 && d.Revision > after), err
	})
}

func (s *Service) read(ctx context.Context, in contracts.Namespace, id string) (contracts.Development, error) {
	found, err := developments.Find(ctx, s.store, in, id)
	d := found.Value
	if err == nil {
		d.Undoes, err = undo.ReleaseUndone(ctx, s.registry.Catalog(), d)
	}
	if err != nil || d.State != contracts.DevelopmentRequested || d.Lease.Fence > 0 {
		return d, err
	}
	attended, err := s.hasWorker(ctx, in)
	if !attended {
		d.Unattended, d.Reason = true, noWorker
	}
	return d, err
}

// List lists a scope's developments, or one tool's, newest first.
func (s *Service) List(
	ctx context.Context, caller contracts.Principal, scope, tool string, page contracts.PageRequest,
) (contracts.Page[contracts.Development], error) {
	permit, err := s.gate.InScope(ctx, caller, scope, "development.read", readers...)
	if err == nil && tool != "" {
		err = contracts.CheckName("tool", tool)
	}
	if err != nil {
		return contracts.Page[contracts.Development]{}, err
	}
	return developmentlist.Page(ctx, s.store, permit.In, tool, page)
}

// Brief reads what a development's worker is given.
func (s *Service) Brief(ctx context.Context, caller contracts.Principal, scope, id string) (contracts.Brief, error) {
	permit, err := s.authorise(ctx, caller, target{scope, id}, "development.read_content", contentReaders...)
	if err != nil {
		return contracts.Brief{}, err
	}
	brief, err := briefs.Find(ctx, s.store, permit.In, id)
	if err != nil {
		return contracts.Brief{}, err
	}
	d, shown, err := s.showsCalls(ctx, permit, id)
	if err != nil || !shown || !development.Automatic(d) {
		return brief.Value, err
	}
	return s.briefing.WithSamples(ctx, d, brief.Value)
}

// Attempt reads an attempt's source and test results. One that gave no source has none.
func (s *Service) Attempt(
	ctx context.Context, caller contracts.Principal, scope, id string, number int,
) (contracts.AttemptDetail, error) {
	permit, err := s.authorise(ctx, caller, target{scope, id}, "development.read_content", contentReaders...)
	if err != nil {
		return contracts.AttemptDetail{}, err
	}
	detail, err := details.Find(ctx, s.store, permit.In, attemptID(id, number))
	stored := detail.Value.Replay
	if err != nil || stored == nil {
		return detail.Value, err
	}
	detail.Value.Replay = nil
	_, shown, err := s.showsCalls(ctx, permit, id)
	if err == nil && shown {
		detail.Value.Replay, err = s.checker.WithPayloads(ctx, permit.In, *stored)
	}
	return detail.Value, err
}

// showsCalls reads a development, and whether the caller may see the calls that it refers to.
func (s *Service) showsCalls(
	ctx context.Context,
	permit access.Permit,
	id string,
) (contracts.Development, bool, error) {
	found, err := developments.Find(ctx, s.store, permit.In, id)
	return found.Value, permit.Caller.ReadsCalls() || development.HeldBy(found.Value, permit.Caller.Subject), err
}

func attemptID(development string, number int) string {
	return fmt.Sprintf("%s/%d", development, number)
}
