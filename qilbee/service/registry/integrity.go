package registry

import (
	"path"
	"slices"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/artifact"
	"github.com/qilbee-tools/platform/qilbee/integrity"
	"github.com/qilbee-tools/platform/qilbee/release"
	"github.com/qilbee-tools/platform/qilbee/service/files"
	"github.com/qilbee-tools/platform/qilbee/service/profile"
	"github.com/qilbee-tools/platform/qilbee/service/toolstore"
)

// RecordKinds are this package's records, for integrity.Check.
func RecordKinds(need References) []integrity.Kind {
	return []integrity.Kind{
		integrity.Of(toolstore.Tools, func(e integrity.Exam, tool contracts.Tool) {
			e.Named(tool.Name)
			verifyState(e, tool)
			verifyCurrent(e, tool)
			if tool.Release != nil {
				need.Indexed(e, tool.Name)
			}
			verifyRevisions(e, tool)
			need.Policy(e, tool.Policy)
			need.Cases(e, tool)
		}),
		integrity.Of(toolstore.Releases, func(e integrity.Exam, entry contracts.Release) {
			verifyChain(e, entry)
			NeedArtifact(e, entry.Tool, entry.Artifact)
			need.Decision(e, entry)
		}),
		integrity.Of(toolstore.ScopePolicies, need.Policy),
		integrity.Of(toolstore.Artifacts, verifyArtifact),
		integrity.Of(toolstore.Contents, func(e integrity.Exam, sum digest.Digest) {
			tool, _, _ := strings.Cut(e.ID, "/")
			content, err := artifact.Content(integrity.Read(e, toolstore.Artifacts, tool+"/"+sum.Hex()).Manifest)
			e.Check(err)
			e.Named(tool + "/" + content.Hex())
		}),
		integrity.Of(toolstore.CounterpartLinks, func(e integrity.Exam, to digest.Digest) {
			tool, from := path.Split(path.Dir(e.ID))
			e.Named(tool + from + "/" + to.Hex())
			integrity.Need(e, toolstore.Artifacts, tool+to.Hex())
			integrity.Need(e, toolstore.CounterpartLinks, tool+to.Hex()+"/"+from)
		}),
		integrity.Of(
			toolstore.Procedures, func(e integrity.Exam, name string) { NeedArtifact(e, name, digest.Digest(e.ID)) },
		),
	}
}

// NeedTool wants a tool to exist.
func NeedTool(e integrity.Exam, name string) { integrity.Need(e, toolstore.Tools, name) }

// ReadTool is NeedTool that also returns the tool.
func ReadTool(e integrity.Exam, name string) contracts.Tool {
	return integrity.Read(e, toolstore.Tools, name)
}

// NeedArtifact wants a tool to have each of these artifacts. An empty digest names none.
func NeedArtifact(e integrity.Exam, tool string, sums ...digest.Digest) {
	for _, sum := range sums {
		if sum != "" {
			integrity.Need(e, toolstore.Artifacts, tool+"/"+sum.Hex())
		}
	}
}

// NeedRelease wants a tool to have a release of this number, and of this artifact or a counterpart of it.
func NeedRelease(e integrity.Exam, tool string, number int, sum digest.Digest) {
	entry := integrity.Read(e, toolstore.Releases, toolstore.ReleaseID(tool, number))
	if e.Failed() || entry.Artifact == sum {
		return
	}
	revision, err := Catalog{Store: e.Store}.Counterparts(e.Ctx, e.In, tool, sum)
	e.Check(err)
	e.Want(slices.Contains(revision, entry.Artifact), "release %d of %q is of another artifact", number, tool)
}

// NeedEntry wants a copy of a release to be the one in its tool's history.
func NeedEntry(e integrity.Exam, copied contracts.Release) {
	entry := integrity.Read(e, toolstore.Releases, toolstore.ReleaseID(copied.Tool, copied.Number))
	e.Want(integrity.Same(entry, copied), "its release %d is not the one in the history", copied.Number)
}

func verifyState(e integrity.Exam, tool contracts.Tool) {
	e.Want(!tool.Draft || tool.Release == nil, "it is a draft, and has a release")
	if archival := tool.Archived; archival != nil {
		e.Want(archival.By != "" && !archival.At.IsZero(), "it does not say who archived it, and when")
	}
}

func verifyCurrent(e integrity.Exam, tool contracts.Tool) {
	later, err := toolstore.Releases.Get(e.Ctx, e.Store, e.In, toolstore.ReleaseID(tool.Name, release.Number(tool)+1))
	e.Check(err)
	e.Want(!later.Exists(), "its history goes on past its current release")
	if tool.Release == nil {
		return
	}
	published := integrity.Read(e, toolstore.Releases, toolstore.ReleaseID(tool.Name, tool.Published))
	e.Want(published.Restores+published.MovedFrom == 0, "the release that it counts attempts from was not published")
	e.Want(tool.Release.Tool == tool.Name, "its current release is another tool's")
	NeedEntry(e, *tool.Release)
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
	e.Named(toolstore.ReleaseID(entry.Tool, entry.Number))
	NeedTool(e, entry.Tool)
	if entry.Number != 1 {
		integrity.Need(e, toolstore.Releases, toolstore.ReleaseID(entry.Tool, entry.Number-1))
	}
	if entry.MovedFrom > 0 {
		NeedRelease(e, entry.Tool, entry.MovedFrom, entry.Artifact)
	}
	if entry.Restores == 0 {
		return
	}
	origin := integrity.Read(e, toolstore.Releases, toolstore.ReleaseID(entry.Tool, entry.Restores))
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
	integrity.Need(e, toolstore.Contents, a.Tool+"/"+content.Hex())
	if a.Kind == contracts.KindProcedure {
		integrity.Need(e, toolstore.Procedures, a.Digest.Hex())
		return
	}
	files.NeedHeld(e, files.ToolHolder(a.Tool), a.Files.List())
	for _, child := range a.Components {
		NeedRelease(e, child.Tool, child.Release, child.Artifact)
	}
	profile.NeedSpec(e, a.Profile)
}

// References verify what the registry's records name among those of the services above it.
type References struct {
	Decision func(e integrity.Exam, entry contracts.Release)
	Policy   func(e integrity.Exam, policy contracts.Policy)
	Cases    func(e integrity.Exam, tool contracts.Tool)
	// Indexed wants a released tool to be in each index of those.
	Indexed func(e integrity.Exam, tool string)
}
