package publication

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/permission"
	"github.com/qilbee-tools/platform/qilbee/release"
	"github.com/qilbee-tools/platform/qilbee/service/profile"
	"github.com/qilbee-tools/platform/storage"
)

const (
	// movePatience is how long a move waits for an executor, or for room among a tenant's evaluations.
	movePatience = 30 * time.Second
	// maxOvertakes bounds how often a tool may change under its move.
	maxOvertakes = 3
)

// carrier takes one tool off the retired profiles, with all that it pins. It is for one goroutine.
type carrier struct {
	*Service
	*passMemory
	permit  access.Permit
	retired profile.Succession
	// deadline, unless zero, ends its waiting for decisions.
	deadline time.Time

	carried map[contracts.Component]contracts.Component
	// obstacle is the decision that kept an artifact back, if one did.
	obstacle string
}

// passMemory keeps the carriers of one pass from each waiting for the same thing in vain.
type passMemory struct {
	// judged maps a moveTrial's ID to the function that gives its evaluation.
	judged sync.Map
	// exhausted holds each tenant and refusal for which patience has run out.
	exhausted sync.Map
}

func (s *Service) newCarrier(ctx context.Context, permit access.Permit, memory *passMemory) (*carrier, error) {
	retired, err := s.registry.Profiles.Succession(ctx, nil)
	return &carrier{
		Service:    s,
		passMemory: memory,
		permit:     permit,
		retired:    retired,
		carried:    map[contracts.Component]contracts.Component{},
	}, err
}

func (c *carrier) outdated(ctx context.Context, tool string, code digest.Digest) (bool, error) {
	return c.registry.Outdated(ctx, c.retired, c.permit.In, tool, code)
}

// carryCurrent moves whichever release is current, and returns the tool as it is afterwards.
func (c *carrier) carryCurrent(ctx context.Context, name string) (contracts.Tool, error) {
	var tried int
	var refusal error
	for round := 0; ; round++ {
		row, err := c.catalog.Tool(ctx, c.permit.In, name)
		tool := row.Value
		if err != nil || release.Baseline(tool) == "" {
			return tool, err
		}
		switch outdated, err := c.outdated(ctx, name, tool.Release.Artifact); {
		case err != nil || !outdated:
			return tool, err
		case refusal != nil && tried == tool.Release.Number && !errors.Is(refusal, contracts.DecisionStale):
			return tool, refusal
		case round > maxOvertakes:
			return tool, contracts.DecisionStale.Errorf(
				"%s kept changing while it was being moved: run the move again", name,
			)
		}
		tried, c.obstacle = tool.Release.Number, ""
		_, refusal = c.carry(ctx, contracts.Component{Tool: name, Release: tried, Artifact: tool.Release.Artifact})
	}
}

// carry returns what to pin in place of a released artifact. If that is current, its counterpart is released.
func (c *carrier) carry(ctx context.Context, pin contracts.Component) (contracts.Component, error) {
	if known, ok := c.carried[pin]; ok {
		return known, nil
	}
	outdated, err := c.outdated(ctx, pin.Tool, pin.Artifact)
	if err != nil || !outdated {
		return pin, err
	}
	e, err := c.approve(ctx, pin)
	if err != nil {
		return pin, err
	}
	current, err := c.releaseIfCurrent(ctx, e)
	if err != nil {
		return pin, err
	}
	moved := pin
	if moved.Artifact = e.Candidate; current.Artifact == e.Candidate {
		moved.Release = current.Number
	}
	c.carried[pin] = moved
	return moved, nil
}

// releaseIfCurrent releases an accepted move if its baseline is what callers get, and returns the current release.
func (c *carrier) releaseIfCurrent(ctx context.Context, e contracts.Evaluation) (current contracts.Release, err error) {
	permit := c.permit
	permit.Action = actionMove
	err = storage.Transact(ctx, c.store, func(tx *storage.Tx) error {
		tool, err := c.catalog.Tool(ctx, permit.In, e.Tool)
		if err != nil {
			return err
		}
		if current, err = releaseOf(tool); err != nil || current.Artifact != e.Baseline {
			return err
		}
		if err := c.pinCheck(ctx, tx, permit.In)(tool.Value, e.Candidate); err != nil {
			return err
		}
		var errPolicy error
		tool.Value.Policy, errPolicy = c.catalog.Policy(ctx, tx, permit.In, tool.Value)
		next, err := release.Publish(tool.Value, e, c.history(ctx, permit.In, e.Tool), permit.Caller.Subject, tx.Now)
		if errors.Is(err, contracts.AlreadyPublished) {
			err = contracts.DecisionStale.Errorf("%s has returned to the artifact that was moved", e.Tool)
		}
		if err := cmp.Or(errPolicy, err); err != nil {
			return err
		}
		current = *next.Release
		detail := map[string]string{"from": string(e.Baseline), "profile": string(e.Profile)}
		return cmp.Or(
			c.stageRelease(ctx, tx, permit, tool, next, detail), c.restartReviews(ctx, tx, permit.In, e.Tool, false),
		)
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

// destination is the profile and the children that an artifact's counterpart is to have.
type destination struct {
	profile    contracts.Profile
	components []contracts.Component
}

// destinationOf has each child go first, by way of carry.
func (c *carrier) destinationOf(
	ctx context.Context, code contracts.Artifact,
	carry func(context.Context, contracts.Component) (contracts.Component, error),
) (destination, error) {
	tool, errTool := c.catalog.Tool(ctx, c.permit.In, code.Tool)
	profile, errProfile := c.registry.Successor(ctx, c.retired, code.Tenant, code.Profile)
	to := destination{profile, slices.Clone(code.Components)}
	if err := cmp.Or(errTool, errProfile, release.CheckUsable(tool.Value, code.Digest)); err != nil {
		return to, err
	}
	if err := c.pinCheck(ctx, nil, c.permit.In)(tool.Value, code.Digest); err != nil {
		return to, err
	}
	if err := c.checkGrants(ctx, tool.Value, code, profile); err != nil {
		return to, err
	}
	for i, child := range code.Components {
		var err error
		if to.components[i], err = carry(ctx, child); err != nil {
			return to, contracts.Wrap(err, "its child "+child.Tool)
		}
	}
	return to, nil
}

// checkGrants refuses limits above those that the artifact has, every tool has, or this one was granted.
func (c *carrier) checkGrants(
	ctx context.Context, tool contracts.Tool, code contracts.Artifact, to contracts.Profile,
) error {
	had, errHad := c.registry.Profiles.Spec(ctx, code.Profile)
	usual, errUsual := c.registry.Profiles.UsualLimits(ctx)
	needed := permission.ToRun(code.Manifest)
	needed.Limits = permission.Lacking(
		permission.OfProfile(to.Spec, usual), contracts.Permissions{Limits: had.Limits},
	).Limits
	return cmp.Or(errHad, errUsual, permission.Check(tool, needed))
}

// carryScorer needs no decision, since a policy can pin a scorer that has none.
func (c *carrier) carryScorer(ctx context.Context, pin contracts.Component) (contracts.Component, error) {
	outdated, errOutdated := c.outdated(ctx, pin.Tool, pin.Artifact)
	code, errCode := c.catalog.Artifact(ctx, c.permit.In, pin.Tool, string(pin.Artifact))
	if err := cmp.Or(errOutdated, errCode); err != nil || !outdated {
		return pin, err
	}
	to, err := c.destinationOf(ctx, code, c.carryScorer)
	if err == nil {
		code, err = c.rebuild(ctx, code, to)
	}
	pin.Artifact = code.Digest
	return pin, err
}

func (c *carrier) rebuild(
	ctx context.Context, code contracts.Artifact, to destination,
) (moved contracts.Artifact, err error) {
	err = c.patiently(ctx, func() (err error) {
		moved, err = c.registry.Rebuild(ctx, code, to.profile, to.components)
		return err
	})
	return moved, err
}

// patiently repeats a step while it is refused for a reason that may soon pass.
func (c *carrier) patiently(ctx context.Context, step func() error) error {
	for limit := time.Now().Add(movePatience); ; {
		err := step()
		refusal, ok := errors.AsType[*contracts.Error](err)
		if !ok || refusal.RetryAfter == 0 || refusal.RetryAfter > movePatience {
			return err
		}
		cause := [2]string{c.permit.In.Tenant, string(refusal.Code)}
		if _, hopeless := c.exhausted.Load(cause); hopeless || time.Now().After(limit) {
			c.exhausted.Store(cause, true)
			return err
		}
		select {
		case <-time.After(progressInterval):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
