package move

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/qilbee/artifact"
	"github.com/qilbee-tools/platform/qilbee/language"
	"github.com/qilbee-tools/platform/qilbee/permission"
	"github.com/qilbee-tools/platform/qilbee/release"
	"github.com/qilbee-tools/platform/qilbee/service/pushoptions"
	"github.com/qilbee-tools/platform/storage"
)

// destination is the profile and the children that an artifact's counterpart is to have.
type destination struct {
	profile    contracts.Profile
	components []contracts.Component
}

// destinationOf refuses an artifact that may not move, and has moveChild move each of its children first.
func (m *mover) destinationOf(
	ctx context.Context, code contracts.Artifact,
	moveChild func(context.Context, contracts.Component) (contracts.Component, error),
) (to destination, err error) {
	tool, err := m.catalog.Tool(ctx, m.permit.In, code.Tool)
	if err != nil {
		return to, err
	}
	if to.profile, err = m.registry.Successor(ctx, m.retired, code); err != nil {
		return to, err
	}
	if err := release.CheckUsable(tool.Value, code.Digest); err != nil {
		return to, err
	}
	if err := m.tree().Check(ctx, nil)(tool.Value, code.Digest); err != nil {
		return to, err
	}
	if err := m.checkGrants(ctx, tool.Value, code, to.profile); err != nil {
		return to, err
	}
	to.components = slices.Clone(code.Components)
	for i, child := range code.Components {
		if to.components[i], err = moveChild(ctx, child); err != nil {
			return to, contracts.Wrap(err, "its child "+child.Tool)
		}
	}
	return to, nil
}

// checkGrants refuses limits above those that the artifact has, every tool has, or this one was granted.
func (m *mover) checkGrants(
	ctx context.Context, tool contracts.Tool, code contracts.Artifact, to contracts.Profile,
) error {
	had, err := m.registry.Profiles.Spec(ctx, code.Profile)
	if err != nil {
		return err
	}
	usual, err := m.registry.Profiles.UsualLimits(ctx, language.Of(code.Runtime))
	if err != nil {
		return err
	}
	needed, unusual := permission.ToRun(code.Manifest), permission.OfProfile(to.Spec, usual)
	needed.Limits = permission.Lacking(unusual, contracts.Permissions{Limits: had.Limits}).Limits
	return permission.Check(tool, needed)
}

// moveScorer needs no decision, since a policy can pin a scorer that has none.
func (m *mover) moveScorer(ctx context.Context, pin contracts.Component) (contracts.Component, error) {
	outdated, err := m.outdated(ctx, pin.Tool, pin.Artifact)
	if err != nil {
		return pin, err
	}
	code, err := m.catalog.Artifact(ctx, m.permit.In, pin.Tool, string(pin.Artifact))
	if err != nil || !outdated {
		return pin, err
	}
	to, err := m.destinationOf(ctx, code, m.moveScorer)
	if err == nil {
		code, err = m.rebuild(ctx, code, to)
	}
	pin.Artifact = code.Digest
	return pin, err
}

// rebuild stores an artifact's counterpart at a destination. It releases nothing, and is safe to repeat.
func (m *mover) rebuild(
	ctx context.Context, from contracts.Artifact, to destination,
) (moved contracts.Artifact, err error) {
	declared, err := pushoptions.SourceSyntax(language.Of(from.Runtime)).ParseSettings(from.Source)
	if err != nil {
		return moved, err
	}
	err = m.retry(ctx, func() error {
		described, err := m.registry.Describer().Source(ctx, from.Namespace, executor.DescribeRequest{
			Tenant: from.Tenant, Tool: from.Tool, Source: declared.ExecutorSource, Profile: to.profile.Spec,
			Function: from.Function, Packages: artifact.Pinned(from.Manifest), Secrets: from.Secrets,
			File: from.File, Modules: from.Modules, Files: from.Files, LoadOnly: true,
		})
		if err != nil {
			return withoutFrames(err)
		}
		return storage.Transact(ctx, m.store, func(tx *storage.Tx) error {
			tool, err := m.catalog.Tool(ctx, from.Namespace, from.Tool)
			if err != nil {
				return err
			}
			if moved, err = artifact.Move(
				from, to.profile, described.Packages.Lock, to.components, tx.Now,
			); err != nil {
				return err
			}
			if moved, err = m.registry.StageArtifact(ctx, tx, moved, to.profile); err != nil {
				return err
			}
			err = cmp.Or(release.CheckUsable(tool.Value, from.Digest), release.CheckUsable(tool.Value, moved.Digest))
			if err != nil {
				return err
			}
			release.NoteMove(&tool.Value, from, moved)
			// Written, not guarded, so that a revocation which has not seen the link starts again.
			tool.Put(tx)
			return m.catalog.StageCounterparts(ctx, tx, from, moved)
		})
	})
	return moved, err
}

// withoutFrames keeps the first and last lines of a refusal that holds a traceback.
func withoutFrames(err error) error {
	refusal, ok := errors.AsType[*contracts.Error](err)
	if !ok {
		return err
	}
	lines := strings.Split(strings.TrimSpace(refusal.Message), "\n")
	// Node.js puts its frames after the error, and Python before it.
	lines = slices.DeleteFunc(lines, func(line string) bool { return strings.HasPrefix(line, "    at ") })
	if len(lines) == 1 {
		return err
	}
	return refusal.Code.Errorf("%s %s", lines[0], lines[len(lines)-1])
}
