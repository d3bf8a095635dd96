package registry

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/artifact"
	"github.com/qilbee-tools/platform/qilbee/fleet"
	"github.com/qilbee-tools/platform/qilbee/integrity"
	"github.com/qilbee-tools/platform/qilbee/release"
	"github.com/qilbee-tools/platform/storage"
)

// Grounds verifies what the registry's records rest on, which package publication keeps.
type Grounds interface {
	Decision(e integrity.Exam, entry contracts.Release) error
	Policy(e integrity.Exam, policy contracts.Policy) error
	Cases(e integrity.Exam, tool contracts.Tool) error
}

// RecordKinds are this package's records, for integrity.Check.
func RecordKinds(grounds Grounds) []integrity.Kind {
	return []integrity.Kind{
		integrity.Of(tools, func(e integrity.Exam, tool contracts.Tool) error {
			return cmp.Or(
				e.Named(tool.Name),
				verifyCurrent(e, tool),
				verifyRevisions(e, tool),
				grounds.Policy(e, tool.Policy),
				grounds.Cases(e, tool),
			)
		}),
		integrity.Of(releases, func(e integrity.Exam, entry contracts.Release) error {
			return cmp.Or(
				verifyChain(e, entry), NeedArtifact(e, entry.Tool, entry.Artifact), grounds.Decision(e, entry),
			)
		}),
		integrity.Of(scopePolicies, grounds.Policy),
		integrity.Of(artifacts, verifyArtifact),
		integrity.Of(contents, func(e integrity.Exam, sum digest.Digest) error {
			tool, _, _ := strings.Cut(e.ID, "/")
			found, errFound := integrity.Read(e, artifacts, tool+"/"+sum.Hex())
			content, errContent := artifact.Content(found.Manifest)
			return cmp.Or(errFound, errContent, e.Named(tool+"/"+content.Hex()))
		}),
		integrity.Of(counterparts, func(e integrity.Exam, to digest.Digest) error {
			tool, from := path.Split(path.Dir(e.ID))
			return cmp.Or(
				e.Named(tool+from+"/"+to.Hex()),
				integrity.Need(e, artifacts, tool+to.Hex()),
				integrity.Need(e, counterparts, tool+to.Hex()+"/"+from),
			)
		}),
		integrity.Of(releasedTools, func(e integrity.Exam, address Address) error {
			return cmp.Or(e.Named(address.String()), NeedTool(e.At(address.Namespace), address.Tool))
		}),
		integrity.Of(
			procedures, func(e integrity.Exam, name string) error { return NeedArtifact(e, name, digest.Digest(e.ID)) },
		),
		integrity.Of(listings, verifyListing),
		integrity.Of(editions, func(e integrity.Exam, edition int) error {
			last, err := listings.Scan(
				e.Ctx, e.Store,
				storage.Query{Index: storage.ByRank, Tenant: e.In.Tenant, Scope: e.In.Scope, Reverse: true, Limit: 1},
			)
			return cmp.Or(
				err,
				integrity.Want(
					len(last) == 1 && last[0].Rank == fmt.Sprintf("%012d", edition),
					"it is not that of the newest listing",
				),
			)
		}),
	}
}

// NeedTool is a fault unless a tool exists.
func NeedTool(e integrity.Exam, name string) error { return integrity.Need(e, tools, name) }

// NeedArtifact is a fault unless a tool has each of these artifacts. An empty digest names none.
func NeedArtifact(e integrity.Exam, tool string, sums ...digest.Digest) (err error) {
	for _, sum := range sums {
		if sum != "" {
			err = cmp.Or(err, integrity.Need(e, artifacts, tool+"/"+sum.Hex()))
		}
	}
	return err
}

// NeedRelease is a fault unless a tool has a release of this number, and of this artifact or a counterpart of it.
func NeedRelease(e integrity.Exam, tool string, number int, sum digest.Digest) error {
	entry, err := integrity.Read(e, releases, releaseID(tool, number))
	if err != nil || entry.Artifact == sum {
		return err
	}
	revision, err := Catalog{e.Store}.Counterparts(e.Ctx, e.In, tool, sum)
	return cmp.Or(
		err,
		integrity.Want(
			slices.Contains(revision, entry.Artifact), "release %d of %q is of another artifact", number, tool,
		),
	)
}

// NeedEntry is a fault unless a copy of a release is the one in its tool's history.
func NeedEntry(e integrity.Exam, copied contracts.Release) error {
	entry, err := integrity.Read(e, releases, releaseID(copied.Tool, copied.Number))
	return cmp.Or(
		err,
		integrity.Want(integrity.Same(entry, copied), "its release %d is not the one in the history", copied.Number),
	)
}

func verifyCurrent(e integrity.Exam, tool contracts.Tool) error {
	later, err := releases.Get(e.Ctx, e.Store, e.In, releaseID(tool.Name, release.Number(tool)+1))
	if err := cmp.Or(
		err, integrity.Want(!later.Exists(), "its history goes on past its current release"),
	); err != nil ||
		tool.Release == nil {
		return err
	}
	published, err := integrity.Read(e, releases, releaseID(tool.Name, tool.Published))
	return cmp.Or(
		err,
		integrity.Want(
			published.Restores+published.MovedFrom == 0, "the release that it counts attempts from was not published",
		),
		integrity.Want(tool.Release.Tool == tool.Name, "its current release is another tool's"),
		NeedEntry(e, *tool.Release),
		integrity.Need(e, listings, tool.Name),
		integrity.Need(e.At(contracts.Namespace{}), releasedTools, Address{e.In, tool.Name}.String()),
	)
}

func verifyRevisions(e integrity.Exam, tool contracts.Tool) error {
	named := []digest.Digest{tool.Latest}
	for _, revocation := range tool.Revoked {
		named = append(named, revocation.Artifact)
	}
	for _, restatement := range tool.Restated {
		named = append(named, restatement.Artifact)
	}
	return NeedArtifact(e, tool.Name, named...)
}

// verifyChain looks one step back, and verifyCurrent at the head, so together they leave no gap unnamed.
func verifyChain(e integrity.Exam, entry contracts.Release) error {
	err := cmp.Or(e.Named(releaseID(entry.Tool, entry.Number)), NeedTool(e, entry.Tool))
	if entry.Number != 1 {
		err = cmp.Or(err, integrity.Need(e, releases, releaseID(entry.Tool, entry.Number-1)))
	}
	if entry.MovedFrom > 0 {
		err = cmp.Or(err, NeedRelease(e, entry.Tool, entry.MovedFrom, entry.Artifact))
	}
	if err != nil || entry.Restores == 0 {
		return err
	}
	origin, err := integrity.Read(e, releases, releaseID(entry.Tool, entry.Restores))
	// A return to a retired profile has the decision that moved it off that.
	same := origin.Number < entry.Number && (origin.Decision == entry.Decision || entry.MovedFrom > 0)
	return cmp.Or(
		err,
		integrity.Want(same, "it is not a return to release %d", entry.Restores),
		NeedRelease(e, entry.Tool, entry.Restores, entry.Artifact),
	)
}

func verifyArtifact(e integrity.Exam, a contracts.Artifact) error {
	content, err := artifact.Content(a.Manifest)
	err = cmp.Or(
		integrity.Digests(a.Manifest, a.Digest), e.Named(a.Tool+"/"+a.Digest.Hex()), e.Within(a.Namespace),
		access.NeedScope(e), NeedTool(e, a.Tool), err, integrity.Need(e, contents, a.Tool+"/"+content.Hex()),
	)
	if a.Kind == contracts.KindProcedure {
		return cmp.Or(err, integrity.Need(e, procedures, a.Digest.Hex()))
	}
	for _, child := range a.Components {
		err = cmp.Or(err, NeedRelease(e, child.Tool, child.Release, child.Artifact))
	}
	return cmp.Or(err, fleet.NeedSpec(e, a.Profile))
}

func verifyListing(e integrity.Exam, listed Listed) error {
	tool, err := integrity.Read(e, tools, e.ID)
	current := cmp.Or(tool.Release, new(contracts.Release))
	fresh := listed.Release == current.Number && listed.Artifact == current.Artifact &&
		listed.Withdrawn == (tool.Revocation(current.Artifact) != nil)
	return cmp.Or(
		e.Named(listed.Tool),
		err,
		integrity.Want(fresh, "it is not of its tool's current release"),
		integrity.Need(e, editions, ""),
	)
}
