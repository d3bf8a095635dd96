package invocation

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
)

// ErrNotWanted means that a request for a child is recorded already, or that its parent takes no more.
var ErrNotWanted = errors.New("the parent does not want this child")

// Descent is a child's place in its tree.
type Descent struct {
	Parent string `json:"parent,omitzero"`
	Root   string `json:"root,omitzero"`
	Number int    `json:"number,omitzero"`
	// OfDraft is whether the root is a draft.
	OfDraft bool `json:"of_draft,omitzero"`
}

// Family is what a composite's record knows of the calls below it (I11).
type Family struct {
	// Requests are those that its tool has made, by number from 1.
	Requests []ChildRecord `json:"requests,omitzero"`
	// Descendants is kept by the root of a tree, for the whole of it.
	Descendants int `json:"descendants,omitzero"`
	// Ended is whether Evidence is its own outcome, which stands only once its children are final.
	Ended bool `json:"ended,omitzero"`
	// Tainted is whether a call below it was cancelled, or was unknown to the tool that waited for it.
	Tainted   bool                 `json:"tainted,omitzero"`
	TreeUsage *contracts.TreeUsage `json:"tree_usage,omitzero"`
}

// ChildRecord is the one fate of a request: it was reserved under its ChildID, unless it was refused.
type ChildRecord struct {
	Refusal *contracts.Failure `json:"refusal,omitzero"`
}

// ChildID names one of the call's children. It uses a digest because IDs are bounded, and trees are deep.
func (v Invocation) ChildID(number int) string {
	return fmt.Sprintf("_child:%.24s:%d", digest.Bytes([]byte(v.ID)).Hex(), number)
}

// ChildIDs are those of the children that were reserved.
func (v Invocation) ChildIDs() (ids []string) {
	for i, request := range v.Requests {
		if request.Refusal == nil {
			ids = append(ids, v.ChildID(i+1))
		}
	}
	return ids
}

// HasChildren reports whether any child was reserved.
func (v Invocation) HasChildren() bool {
	return slices.ContainsFunc(v.Requests, func(r ChildRecord) bool { return r.Refusal == nil })
}

// HasResult reports whether the executor's outcome, and the result that it signs, are stored.
func (v Invocation) HasResult() bool { return v.Ended || v.Outcome() != nil }

// Winding reports whether the call is open, but nothing is to wait for its children's answers any more.
func (v Invocation) Winding() bool {
	return !v.State.Final() && (v.CancelRequested || v.Evidence != nil)
}

// Stuck reports whether the call's outcome is unknown, and its executor has no more to say.
func (v Invocation) Stuck() bool { return v.State == contracts.StateUnknown && v.Evidence != nil }

// ChildRequest is the request for one of the call's children. It has the
// parent's caller and purpose, and nothing of its permissions.
func (v Invocation) ChildRequest(number int, pinned contracts.Component) Request {
	return Request{
		Caller: v.Request.Caller, Tool: pinned.Tool, ExpectedRelease: pinned.Release, ExpectedArtifact: pinned.Artifact,
		Evaluation: v.Request.Evaluation, Development: v.Request.Development, Hidden: v.Request.Hidden,
		CeilingMS: v.Request.CeilingMS,
		Descent:   Descent{v.ID, cmp.Or(v.Request.Root, v.ID), number, v.Request.Draft || v.Request.OfDraft},
	}
}

// Asked records a tool's next request. Unless it is refused, the child must be reserved in the same commit.
type Asked struct {
	Number  int
	Refusal *contracts.Failure
}

func (e Asked) apply(v Invocation, _ time.Time) (Step, error) {
	if v.State.Final() || v.Winding() || e.Number != len(v.Requests)+1 || e.Number > contracts.MaxChildren {
		return Step{Next: v}, ErrNotWanted
	}
	v.Requests = append(slices.Clip(v.Requests), ChildRecord{e.Refusal})
	return Step{Next: v}, nil
}

// Grown counts a new call in the tree of which this one is the root.
type Grown struct{}

func (Grown) apply(v Invocation, _ time.Time) (Step, error) {
	if v.Descendants >= contracts.MaxChildren {
		return Step{
				Next: v,
			}, contracts.LimitExceeded.Errorf(
				"a call may have at most %d calls below it, at all depths together: give each child more to do",
				contracts.MaxChildren,
			)
	}
	v.Descendants++
	return Step{Next: v}, nil
}

// Doubted comes before the tool is told that a child is unknown. Whatever
// becomes of the child, what the tool then returns does not rest on it.
type Doubted struct{}

func (Doubted) apply(v Invocation, _ time.Time) (Step, error) {
	v.Tainted = v.Tainted || !v.State.Final()
	return Step{Next: v}, nil
}

// Gathered is all of a call's children, as they are now. It settles a call
// whose executor has had its last word, once they are final.
type Gathered struct{ Children []Invocation }

func (e Gathered) apply(v Invocation, now time.Time) (Step, error) {
	if v.State.Final() || v.Evidence == nil || len(e.Children) != len(v.ChildIDs()) {
		return Step{Next: v}, nil
	}
	switch open := slices.ContainsFunc(e.Children, isOpen); {
	case open && v.Ended:
		v.State, v.Reason = contracts.StateRunning, ""
		if unknown := e.find(contracts.StateUnknown); unknown != "" {
			v.State, v.Reason = contracts.StateUnknown, "the tool has ended, but the outcome of its child "+unknown+" is unknown"
		}
	case open:
	case v.Ended:
		v = e.conclude(v, now)
	default:
		v = v.closedIfHarmless(now)
	}
	return Step{Next: v.totalled(e.Children)}, nil
}

func (e Gathered) conclude(v Invocation, now time.Time) Invocation {
	v.State, v.Reason, v.SettledAt = contracts.State(v.Evidence.Outcome), "", now
	v.Tainted = v.Tainted || e.find(contracts.StateCancelled) != "" ||
		slices.ContainsFunc(e.Children, func(c Invocation) bool { return c.Tainted })
	switch abandoned := e.find(contracts.StateAbandoned); {
	case abandoned != "":
		v.State, v.Reason = contracts.StateAbandoned, "its child "+abandoned+" was abandoned"
		v.Evidence, v.Late = nil, v.Evidence
	case v.Tainted && v.State != contracts.StateCancelled:
		v.State, v.Reason = contracts.StateFailed, "a call below it was cancelled, or was unknown while it ran"
	}
	return v
}

func (e Gathered) find(state contracts.State) (id string) {
	if at := slices.IndexFunc(e.Children, func(c Invocation) bool { return c.State == state }); at >= 0 {
		return e.Children[at].ID
	}
	return ""
}

func isOpen(v Invocation) bool { return !v.State.Final() }

// totalled rolls usage up into a composite that has just become final (I8).
func (v Invocation) totalled(children []Invocation) Invocation {
	if isOpen(v) || len(children) == 0 {
		return v
	}
	total := v.treeUsage()
	for _, child := range children {
		part := child.treeUsage()
		total = contracts.TreeUsage{
			Calls:      total.Calls + part.Calls,
			WallMS:     total.WallMS + part.WallMS,
			CPUMS:      total.CPUMS + part.CPUMS,
			LowerBound: total.LowerBound || part.LowerBound,
		}
	}
	v.TreeUsage = &total
	return v
}

func (v Invocation) treeUsage() contracts.TreeUsage {
	if v.TreeUsage != nil {
		return *v.TreeUsage
	}
	used := cmp.Or(v.Outcome(), new(contracts.SignedEvidence)).Usage
	return contracts.TreeUsage{
		Calls:      1,
		WallMS:     *cmp.Or(used.WallMS, new(int64)),
		CPUMS:      *cmp.Or(used.CPUMS, new(int64)),
		LowerBound: used.WallMS == nil || used.CPUMS == nil,
	}
}
