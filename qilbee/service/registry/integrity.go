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
	"github.com/qilbee-tools/platform/qilbee/integrity"
	"github.com/qilbee-tools/platform/qilbee/release"
	"github.com/qilbee-tools/platform/qilbee/service/profile"
	"github.com/qilbee-tools/platform/storage"
)

// Grounds verifies what the registry's records rest on, which package publication keeps.
type Grounds interface {
	Decision(e integrity.Exam, entry contracts.Release)
	Policy(e integrity.Exam, policy contracts.Policy)
	Cases(e integrity.Exam, tool contracts.Tool)
}

// RecordKinds are this package's records, for integrity.Check.
func RecordKinds(grounds Grounds) []integrity.Kind {
	return []integrity.Kind{
		integrity.Of(tools, func(e integrity.Exam, tool contracts.Tool) {
			e.Named(tool.Name)
			verifyCurrent(e, tool)
			verifyRevisions(e, tool)
			grounds.Policy(e, tool.Policy)
			grounds.Cases(e, tool)
		}),
		integrity.Of(releases, func(e integrity.Exam, entry contracts.Release) {
			verifyChain(e, entry)
			NeedArtifact(e, entry.Tool, entry.Artifact)
			grounds.Decision(e, entry)
		}),
		integrity.Of(scopePolicies, grounds.Policy),
		integrity.Of(artifacts, verifyArtifact),
		integrity.Of(contents, func(e integrity.Exam, sum digest.Digest) {
			tool, _, _ := strings.Cut(e.ID, "/")
			content, err := artifact.Content(integrity.Read(e, artifacts, tool+"/"+sum.Hex()).Manifest)
			e.Check(err)
			e.Named(tool + "/" + content.Hex())
		}),
		integrity.Of(counterparts, func(e integrity.Exam, to digest.Digest) {
			tool, from := path.Split(path.Dir(e.ID))
			e.Named(tool + from + "/" + to.Hex())
			integrity.Need(e, artifacts, tool+to.Hex())
			integrity.Need(e, counterparts, tool+to.Hex()+"/"+from)
		}),
		integrity.Of(releasedTools, func(e integrity.Exam, address Address) {
			e.Named(address.String())
			NeedTool(e.At(address.Namespace), address.Tool)
		}),
		integrity.Of(procedures, func(e integrity.Exam, name string) { NeedArtifact(e, name, digest.Digest(e.ID)) }),
		integrity.Of(listings, verifyListing),
		integrity.Of(editions, func(e integrity.Exam, edition int) {
			newest := storage.Query{
				Index:   storage.ByRank,
				Tenant:  e.In.Tenant,
				Scope:   e.In.Scope,
				Reverse: true,
				Limit:   1,
			}
			last, err := listings.Scan(e.Ctx, e.Store, newest)
			e.Check(err)
			e.Want(
				len(last) == 1 && last[0].Rank == fmt.Sprintf("%012d", edition), "it is not that of the newest listing",
			)
		}),
	}
}

// NeedTool wants a tool to exist.
func NeedTool(e integrity.Exam, name string) { integrity.Need(e, tools, name) }

// NeedArtifact wants a tool to have each of these artifacts. An empty digest names none.
func NeedArtifact(e integrity.Exam, tool string, sums ...digest.Digest) {
	for _, sum := range sums {
		if sum != "" {
			integrity.Need(e, artifacts, tool+"/"+sum.Hex())
		}
	}
}

// NeedRelease wants a tool to have a release of this number, and of this artifact or a counterpart of it.
func NeedRelease(e integrity.Exam, tool string, number int, sum digest.Digest) {
	entry := integrity.Read(e, releases, releaseID(tool, number))
	if e.Failed() || entry.Artifact == sum {
		return
	}
	revision, err := Catalog{e.Store}.Counterparts(e.Ctx, e.In, tool, sum)
	e.Check(err)
	e.Want(slices.Contains(revision, entry.Artifact), "release %d of %q is of another artifact", number, tool)
}

// NeedEntry wants a copy of a release to be the one in its tool's history.
func NeedEntry(e integrity.Exam, copied contracts.Release) {
	entry := integrity.Read(e, releases, releaseID(copied.Tool, copied.Number))
	e.Want(integrity.Same(entry, copied), "its release %d is not the one in the history", copied.Number)
}

func verifyCurrent(e integrity.Exam, tool contracts.Tool) {
	later, err := releases.Get(e.Ctx, e.Store, e.In, releaseID(tool.Name, release.Number(tool)+1))
	e.Check(err)
	e.Want(!later.Exists(), "its history goes on past its current release")
	if tool.Release == nil {
		return
	}
	published := integrity.Read(e, releases, releaseID(tool.Name, tool.Published))
	e.Want(published.Restores+published.MovedFrom == 0, "the release that it counts attempts from was not published")
	e.Want(tool.Release.Tool == tool.Name, "its current release is another tool's")
	NeedEntry(e, *tool.Release)
	integrity.Need(e, listings, tool.Name)
	integrity.Need(e.At(contracts.Namespace{}), releasedTools, Address{e.In, tool.Name}.String())
}

func verifyRevisions(e integrity.Exam, tool contracts.Tool) {
	NeedArtifact(e, tool.Name, tool.Latest)
	for _, revocation := range tool.Revoked {
		NeedArtifact(e, tool.Name, revocation.Artifact)
	}
	for _, restatement := range tool.Restated {
		NeedArtifact(e, tool.Name, restatement.Artifact)
	}
}

// verifyChain looks one step back, and verifyCurrent at the head, so together they find every gap.
func verifyChain(e integrity.Exam, entry contracts.Release) {
	e.Named(releaseID(entry.Tool, entry.Number))
	NeedTool(e, entry.Tool)
	if entry.Number != 1 {
		integrity.Need(e, releases, releaseID(entry.Tool, entry.Number-1))
	}
	if entry.MovedFrom > 0 {
		NeedRelease(e, entry.Tool, entry.MovedFrom, entry.Artifact)
	}
	if entry.Restores == 0 {
		return
	}
	origin := integrity.Read(e, releases, releaseID(entry.Tool, entry.Restores))
	// A return to a retired profile has the decision that moved it off that.
	same := origin.Number < entry.Number && (origin.Decision == entry.Decision || entry.MovedFrom > 0)
	e.Want(same, "it is not a return to release %d", entry.Restores)
	NeedRelease(e, entry.Tool, entry.Restores, entry.Artifact)
}

func verifyArtifact(e integrity.Exam, a contracts.Artifact) {
	integrity.Digests(e, a.Manifest, a.Digest)
	e.Named(a.Tool + "/" + a.Digest.Hex())
	e.Within(a.Namespace)
	access.NeedScope(e)
	NeedTool(e, a.Tool)
	content, err := artifact.Content(a.Manifest)
	e.Check(err)
	integrity.Need(e, contents, a.Tool+"/"+content.Hex())
	if a.Kind == contracts.KindProcedure {
		integrity.Need(e, procedures, a.Digest.Hex())
		return
	}
	for _, child := range a.Components {
		NeedRelease(e, child.Tool, child.Release, child.Artifact)
	}
	profile.NeedSpec(e, a.Profile)
}

func verifyListing(e integrity.Exam, listed Listed) {
	e.Named(listed.Tool)
	tool := integrity.Read(e, tools, e.ID)
	current := cmp.Or(tool.Release, new(contracts.Release))
	fresh := listed.Release == current.Number && listed.Artifact == current.Artifact &&
		listed.Withdrawn == (tool.Revocation(current.Artifact) != nil)
	e.Want(fresh, "it is not of its tool's current release")
	integrity.Need(e, editions, "")
}
