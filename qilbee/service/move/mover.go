package move

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/internal/wait"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/release"
	"github.com/qilbee-tools/platform/qilbee/service/pins"
	"github.com/qilbee-tools/platform/qilbee/service/profile"
	releases "github.com/qilbee-tools/platform/qilbee/service/release"
	"github.com/qilbee-tools/platform/storage"
)

const (
	// retryLimit is how long a move waits for an executor, or for room among a tenant's evaluations.
	retryLimit    = 30 * time.Second
	retryInterval = 500 * time.Millisecond
	// maxChanges bounds how often a tool may change under its move.
	maxChanges = 3
)

// mover takes one tool off the retired profiles, with all that it pins. It is for one goroutine.
type mover struct {
	*Service
	*passMemory
	permit  access.Permit
	retired profile.Succession
	// deadline, unless zero, ends its waiting for decisions.
	deadline time.Time

	moved map[contracts.Component]contracts.Component
	// notAccepted is the decision that kept an artifact back, if one did.
	notAccepted string
}

// passMemory keeps the movers of one pass from each waiting for the same thing in vain.
type passMemory struct {
	// evaluated maps a plan's ID and release to the function that gives its evaluation.
	evaluated sync.Map
	// gaveUp holds each tenant and refusal that has outlasted the retryLimit.
	gaveUp sync.Map
}

func (s *Service) newMover(ctx context.Context, permit access.Permit, memory *passMemory) (*mover, error) {
	retired, err := s.registry.Profiles.Succession(ctx, nil, permit.In.Tenant)
	moved := map[contracts.Component]contracts.Component{}
	return &mover{Service: s, passMemory: memory, permit: permit, retired: retired, moved: moved}, err
}

func (m *mover) tree() pins.Tree { return pins.Tree{Catalog: m.catalog, In: m.permit.In} }

// outdated reports whether an artifact, or anything that it pins, is of a retired profile.
func (m *mover) outdated(ctx context.Context, tool string, code digest.Digest) (bool, error) {
	if m.retired.Empty() {
		return false, nil
	}
	current, err := m.tree().All(ctx, tool, code, func(_ contracts.Tool, a contracts.Artifact) (bool, error) {
		successor, err := m.registry.Successor(ctx, m.retired, a)
		return successor.Digest == a.Profile, err
	})
	return !current, err
}

// moveCurrent moves whichever release is current, and returns the tool as it is afterwards.
func (m *mover) moveCurrent(ctx context.Context, name string) (contracts.Tool, error) {
	var tried int
	var refusal error
	for round := 0; ; round++ {
		row, err := m.catalog.Tool(ctx, m.permit.In, name)
		tool := row.Value
		// An archived tool runs nothing. It is moved when it comes back.
		if err != nil || release.Baseline(tool) == "" || tool.Archived != nil {
			return tool, err
		}
		switch outdated, err := m.outdated(ctx, name, tool.Release.Artifact); {
		case err != nil || !outdated:
			return tool, err
		case refusal != nil && tried == tool.Release.Number && !errors.Is(refusal, contracts.DecisionStale):
			return tool, refusal
		case round > maxChanges:
			const changing = "%s kept changing while it was being moved: run the move again"
			return tool, contracts.DecisionStale.Errorf(changing, name)
		}
		tried, m.notAccepted = tool.Release.Number, ""
		_, refusal = m.movePinned(ctx, contracts.Component{Tool: name, Release: tried, Artifact: tool.Release.Artifact})
	}
}

// movePinned returns what to pin in place of a released artifact. If that is current, its counterpart is released.
func (m *mover) movePinned(ctx context.Context, pin contracts.Component) (contracts.Component, error) {
	if known, ok := m.moved[pin]; ok {
		return known, nil
	}
	outdated, err := m.outdated(ctx, pin.Tool, pin.Artifact)
	if err != nil || !outdated {
		return pin, err
	}
	e, err := m.approve(ctx, pin)
	if err != nil {
		return pin, err
	}
	current, err := m.releaseIfCurrent(ctx, e)
	if err != nil {
		return pin, err
	}
	moved := pin
	moved.Artifact = e.Candidate
	if current.Artifact == e.Candidate {
		moved.Release = current.Number
	}
	m.moved[pin] = moved
	return moved, nil
}

// releaseIfCurrent releases an accepted move if its baseline is what callers get, and returns the current release.
func (m *mover) releaseIfCurrent(ctx context.Context, e contracts.Evaluation) (current contracts.Release, err error) {
	permit := m.permit
	permit.Action = actionMove
	err = storage.Transact(ctx, m.store, func(tx *storage.Tx) error {
		tool, err := m.catalog.Tool(ctx, permit.In, e.Tool)
		if err != nil {
			return err
		}
		if current, err = releaseOf(tool); err != nil || current.Artifact != e.Baseline {
			return err
		}
		if err := m.tree().Check(ctx, tx)(tool.Value, e.Candidate); err != nil {
			return err
		}
		if tool.Value.Policy, err = m.catalog.Policy(ctx, tx, permit.In, tool.Value); err != nil {
			return err
		}
		history := m.catalog.History(ctx, permit.In, e.Tool)
		next, err := release.Publish(tool.Value, e, history, permit.Caller.Subject, tx.Now)
		if errors.Is(err, contracts.AlreadyPublished) {
			return contracts.DecisionStale.Errorf("%s has returned to the artifact that was moved", e.Tool)
		}
		if err != nil {
			return err
		}
		current = *next.Release
		detail := map[string]string{"from": string(e.Baseline), "profile": string(e.Profile)}
		return m.releases.StageRelease(ctx, releases.Change{Tx: tx, Permit: permit, Tool: tool, Detail: detail}, next)
	})
	return current, err
}

// releaseOf returns the current release of a tool that is known to have had one.
func releaseOf(tool storage.Row[contracts.Tool]) (contracts.Release, error) {
	if tool.Value.Release == nil {
		return contracts.Release{}, fmt.Errorf("%w: tool %q has lost its release", storage.ErrCorrupt, tool.Key.ID)
	}
	return *tool.Value.Release, nil
}

// retry repeats a step while it is refused for a reason that may soon pass.
func (m *mover) retry(ctx context.Context, step func() error) error {
	for limit := time.Now().Add(retryLimit); ; {
		err := step()
		refusal, ok := errors.AsType[*contracts.Error](err)
		if !ok || refusal.RetryAfter == 0 || refusal.RetryAfter > retryLimit {
			return err
		}
		cause := [2]string{m.permit.In.Tenant, string(refusal.Code)}
		if _, before := m.gaveUp.Load(cause); before || time.Now().After(limit) {
			m.gaveUp.Store(cause, true)
			return err
		}
		if !wait.Sleep(ctx, retryInterval) {
			return ctx.Err()
		}
	}
}
