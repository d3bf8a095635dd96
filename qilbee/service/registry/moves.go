package registry

import (
	"cmp"
	"context"
	"errors"
	"math"
	"path"
	"slices"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/executor/packages"
	"github.com/qilbee-tools/platform/qilbee/artifact"
	"github.com/qilbee-tools/platform/qilbee/release"
	"github.com/qilbee-tools/platform/qilbee/service/profile"
	"github.com/qilbee-tools/platform/storage"
)

// counterparts links an artifact and its move, both ways. An ID is the tool's name and the two digests.
const counterparts storage.Table[digest.Digest] = "artifact_counterpart"

// Counterparts returns an artifact, and then every other that moves have made of the same revision, or made it from.
func (c Catalog) Counterparts(
	ctx context.Context, in contracts.Namespace, tool string, code digest.Digest,
) ([]digest.Digest, error) {
	found := []digest.Digest{code}
	for i := 0; i < len(found); i++ {
		rows, err := counterparts.Salvage(ctx, c.Store, storage.Query{
			Tenant: in.Tenant,
			Scope:  in.Scope,
			Prefix: tool + "/" + found[i].Hex() + "/",
			Limit:  math.MaxInt32,
		})
		if err != nil {
			return nil, err
		}
		for _, row := range rows {
			// From the key, so that a damaged link keeps no counterpart from being revoked.
			if other := digest.Digest(digest.Prefix + path.Base(row.Key.ID)); !slices.Contains(found, other) {
				found = append(found, other)
			}
		}
	}
	return found, nil
}

// Successor returns the profile that now stands for one that an artifact names.
func (r Registry) Successor(
	ctx context.Context, retired profile.Succession, tenant string, profile digest.Digest,
) (contracts.Profile, error) {
	spec, err := r.Profiles.Spec(ctx, profile)
	if err != nil {
		return contracts.Profile{}, err
	}
	return retired.Follow(tenant, contracts.Profile{Digest: profile, Spec: spec})
}

// currentProfile is the profile that an artifact names, or its successor.
func (r Registry) currentProfile(ctx context.Context, a contracts.Artifact) (contracts.Profile, error) {
	retired, err := r.Profiles.Succession(ctx, nil)
	if err != nil {
		return contracts.Profile{}, err
	}
	return r.Successor(ctx, retired, a.Tenant, a.Profile)
}

// Outdated reports whether an artifact, or anything that it pins, is of a retired profile.
func (r Registry) Outdated(
	ctx context.Context, retired profile.Succession, in contracts.Namespace, tool string, code digest.Digest,
) (bool, error) {
	if retired.Empty() {
		return false, nil
	}
	var errProfile error
	current, err := r.Catalog().throughout(ctx, in, tool, code, func(_ contracts.Tool, a contracts.Artifact) bool {
		var successor contracts.Profile
		successor, errProfile = r.Successor(ctx, retired, in.Tenant, a.Profile)
		return errProfile == nil && successor.Digest == a.Profile
	})
	return !current, cmp.Or(err, errProfile)
}

// Rebuild stores an artifact's counterpart under a profile, for a service that
// has authorised its caller. It releases nothing, and is safe to repeat.
func (r Registry) Rebuild(
	ctx context.Context, from contracts.Artifact, profile contracts.Profile, components []contracts.Component,
) (moved contracts.Artifact, err error) {
	declared, err := packages.ParseSettings(from.Source)
	if err != nil {
		return moved, err
	}
	described, err := r.Executors.Describe(ctx, executor.DescribeRequest{
		Tenant:   from.Tenant,
		Tool:     from.Tool,
		Source:   declared.ExecutorSource,
		Function: from.Function,
		Profile:  profile.Spec,
		Packages: artifact.Pinned(from.Packages),
		Secrets:  from.Secrets,
	})
	if err != nil {
		return moved, withoutFrames(err)
	}
	catalog, in := r.Catalog(), from.Namespace
	err = storage.Transact(ctx, catalog.Store, func(tx *storage.Tx) error {
		tool, errTool := catalog.Tool(ctx, in, from.Tool)
		made, errMade := artifact.Move(from, profile, described.Packages.Lock, components, tx.Now)
		if err := cmp.Or(errTool, errMade); err != nil {
			return err
		}
		if moved, err = r.stageNew(ctx, tx, made, profile); err != nil {
			return err
		}
		release.NoteMove(&tool.Value, from, moved)
		// Written, not guarded, so that a revocation which has not seen the link starts again.
		tool.Put(tx)
		link := func(a, b digest.Digest) error {
			return counterparts.Keep(ctx, catalog.Store, tx, in, from.Tool+"/"+a.Hex()+"/"+b.Hex(), b)
		}
		return cmp.Or(
			release.CheckUsable(tool.Value, from.Digest), release.CheckUsable(tool.Value, moved.Digest),
			link(from.Digest, moved.Digest), link(moved.Digest, from.Digest),
		)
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
	if len(lines) == 1 {
		return err
	}
	return refusal.Code.Errorf("%s %s", lines[0], lines[len(lines)-1])
}
