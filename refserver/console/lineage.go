package console

import (
	"fmt"
	"slices"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
)

const (
	// drawnHistory is the most revisions, and the most releases, in a drawing.
	drawnHistory = 30
	// drawnDrafts is the most of those revisions that were never released.
	drawnDrafts = 4
)

// The drawing's measures, in pixels. The template draws boxes of these sizes around each centre.
const (
	columnWidth, laneHeight = 152, 62
	boxHalfWidth            = 58
	boxHalfHeight           = 22
	pillHalfHeight          = 13
	releaseY, firstLaneY    = 52, 122
)

type point struct{ X, Y int }

// A lineage has time running to the right: releases on top, and below them the tree of revisions.
type lineage struct {
	// Top is the y at which the drawing starts: it leaves no room for releases or rollbacks that it lacks.
	Top           int
	Width, Height int
	Edges         []edge
	Revisions     []revisionBox
	Releases      []releasePill
}

type edge struct{ Class, Path string }

type revisionBox struct {
	point
	Digest, Parent digest.Digest
	Standing       standing
	Repair         bool
	// Decision explains a revision that was never released.
	Decision *contracts.Evaluation
}

type releasePill struct {
	point
	contracts.Release
}

type lineagePlotter struct {
	lineage
	history         history
	columns, bottom int
	// reach is the rightmost x that a box takes in each lane.
	reach     map[int]int
	revisions map[digest.Digest]point
	releases  map[int]point
}

func drawLineage(h history) lineage {
	p := lineagePlotter{
		history:   h,
		reach:     map[int]int{},
		revisions: map[digest.Digest]point{},
		releases:  map[int]point{},
	}
	revisions := slices.Clone(h.Revisions.Items)
	slices.Reverse(revisions)
	for _, release := range slices.Backward(h.Releases.Items) {
		for len(revisions) > 0 && !revisions[0].PushedAt.After(release.ReleasedAt) {
			p.addRevision(revisions[0])
			revisions = revisions[1:]
		}
		p.addRelease(release)
	}
	for _, revision := range revisions {
		p.addRevision(revision)
	}
	switch {
	case len(p.Releases) == 0:
		p.Top = firstLaneY - laneHeight/2
	case !slices.ContainsFunc(p.Releases, func(r releasePill) bool { return r.Restores > 0 }):
		p.Top = releaseY - 2*pillHalfHeight
	}
	p.Width, p.Height = p.columns*columnWidth, max(p.bottom, firstLaneY)-p.Top
	return p.lineage
}

func (p *lineagePlotter) newColumn() int {
	p.columns++
	return p.columns*columnWidth - columnWidth/2
}

// addRevision keeps the top lane for what was released.
// It picks a lane in which the line from the parent passes through no box.
func (p *lineagePlotter) addRevision(r contracts.Artifact) {
	x := p.newColumn()
	parent, hasParent := p.revisions[r.Parent]
	lane := 0
	if len(p.history.Releases.Items) > 0 && !p.history.wasReleased(r.Digest) {
		lane = 1
	}
	for hasParent && p.reach[lane] > parent.X {
		lane++
	}
	at := point{x, firstLaneY + lane*laneHeight}
	box := revisionBox{
		point: at, Digest: r.Digest, Parent: r.Parent, Repair: r.Repairs.Invocation != "",
		Standing: p.history.Standing(r.Digest), Decision: p.history.DecisionOn(r.Digest),
	}
	p.reach[lane], p.revisions[r.Digest], p.bottom = x, at, max(p.bottom, at.Y+laneHeight/2)
	p.Revisions = append(p.Revisions, box)
	if hasParent {
		class := "descent"
		if box.Repair {
			class = "repair"
		}
		from, turned := parent.X+boxHalfWidth, parent.X+columnWidth-boxHalfWidth
		p.addEdge(class, "M%d %dC%d %[2]d %[1]d %[4]d %[3]d %[4]dH%[5]d", from, parent.Y, turned, at.Y, x-boxHalfWidth)
	}
}

// addRelease shares the column of its revision if that was the last thing to happen.
func (p *lineagePlotter) addRelease(r contracts.Release) {
	revision, drawn := p.revisions[r.Artifact]
	previous, hasPrevious := p.releases[r.Number-1]
	at := point{revision.X, releaseY}
	if !drawn || revision.X < (p.columns-1)*columnWidth || revision.X == previous.X {
		at.X = p.newColumn()
	}
	p.releases[r.Number] = at
	p.Releases = append(p.Releases, releasePill{at, r})
	if hasPrevious {
		p.addEdge("succession", "M%d %dH%d", previous.X, releaseY, at.X)
	}
	if restored, ok := p.releases[r.Restores]; ok {
		p.addEdge("rollback", "M%d %dC%[1]d 0 %[3]d 0 %[3]d %[2]d", at.X, releaseY-pillHalfHeight, restored.X)
	} else if drawn {
		below := releaseY + pillHalfHeight
		p.addEdge("publication", "M%d %dV%dC%[1]d %[4]d %[5]d %[3]d %[5]d %[4]d",
			revision.X, revision.Y, firstLaneY-boxHalfHeight, below, at.X)
	}
}

func (p *lineagePlotter) addEdge(class, format string, coordinates ...any) {
	p.Edges = append(p.Edges, edge{class, fmt.Sprintf(format, coordinates...)})
}
