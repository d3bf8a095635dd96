package invocation

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
)

// ErrNotWanted means that a request for a child is recorded already, or that its parent takes no more.
var ErrNotWanted = errors.New("the parent does not want this child")

// Ancestry is a child's place in its tree.
type Ancestry struct {
	Parent, Root string
	Number       int
	RootPurpose  Purpose
}

// Family is what a composite's record knows of the calls below it (I11).
type Family struct {
	// Requests are those that its tool has made, by number from 1.
	Requests []ChildRecord `json:"requests,omitzero"`
	// Descendants is kept by the root of a tree, for the whole of it.
	Descendants int `json:"descendants,omitzero"`
	// Ended is whether Evidence is its own outcome, which stands only once its children are final.
	Ended bool `json:"ended,omitzero"`
	// Code is that outcome's failure, for the feed: its result is stored before the call settles.
	Code contracts.FailureCode `json:"code,omitzero"`
	// Tainted is whether a call below it was cancelled, or was unknown to the tool that waited for it.
	Tainted   bool                 `json:"tainted,omitzero"`
	TreeUsage *contracts.TreeUsage `json:"tree_usage,omitzero"`
	// Answered is from the Playback of a child that has ended, so that later calls of its tree need not read its result.
	Answered []int `json:"answered,omitzero"`
}

// ChildRecord is what became of a request: it was reserved under its ChildID, unless it was refused.
type ChildRecord struct {
	Refusal *contracts.Failure `json:"refusal,omitzero"`
	// Tool is set with Refusal.
	Tool string `json:"tool,omitzero"`
}

// ChildPrefix starts the IDs of the call's children. It uses a digest because IDs are bounded, and trees are deep.
func (v Invocation) ChildPrefix() string {
	return fmt.Sprintf("_child:%.24s:", digest.Bytes([]byte(v.ID)).Hex())
}

// ChildID names one of the call's children.
func (v Invocation) ChildID(number int) string { return v.ChildPrefix() + strconv.Itoa(number) }

// ChildIDs are those of the children that were reserved.
func (v Invocation) ChildIDs() (ids []string) {
	for i, request := range v.Requests {
		if request.Refusal == nil {
			ids = append(ids, v.ChildID(i+1))
		}
	}
	return ids
}

func (v Invocation) refusedChildren() (refused []contracts.ChildRefusal) {
	for i, request := range v.Requests {
		if request.Refusal != nil {
			refused = append(
				refused,
				contracts.ChildRefusal{Number: i + 1, Tool: request.Tool, Error: *request.Refusal},
			)
		}
	}
	return refused
}

// HasChildren reports whether any child was reserved.
func (v Invocation) HasChildren() bool {
	return slices.ContainsFunc(v.Requests, func(r ChildRecord) bool { return r.Refusal == nil })
}

// HasResult reports whether the executor's outcome, and the result that it signs, are stored.
func (v Invocation) HasResult() bool { return v.Ended || v.Outcome() != nil }

// Closing reports whether the call is open, but nothing is to wait for its children's answers any more.
func (v Invocation) Closing() bool {
	return !v.State.Final() && (v.CancelRequested || v.Evidence != nil)
}

// Stuck reports whether the call's outcome is unknown, and its executor has no more to say.
func (v Invocation) Stuck() bool { return v.State == contracts.StateUnknown && v.Evidence != nil }

// ChildRequest is the request for one of the call's children. It has the parent's caller, and none of its permissions.
func (v Invocation) ChildRequest(number int, pinned contracts.Component) Request {
	parent := v.Request
	return Request{
		Purpose: Child, Job: parent.Job, Caller: parent.Caller, CeilingMS: parent.CeilingMS, Conditions: v.Conditions,
		Tool: pinned.Tool, ExpectedRelease: pinned.Release, ExpectedArtifact: pinned.Artifact,
		Ancestry: Ancestry{v.ID, cmp.Or(parent.Root, v.ID), number, parent.rootPurpose()},
	}
}

// ChildRequested records a tool's next request. Unless it is refused, the child must be reserved in the same commit.
type ChildRequested struct {
	Number  int
	Refusal *contracts.Failure
	// Tool goes with Refusal.
	Tool string
}

func (e ChildRequested) apply(v Invocation, _ time.Time) (Step, error) {
	if v.State.Final() || v.Closing() || e.Number != len(v.Requests)+1 || e.Number > contracts.MaxChildren {
		return Step{Next: v}, ErrNotWanted
	}
	v.Requests = append(slices.Clip(v.Requests), ChildRecord{e.Refusal, e.Tool})
	return Step{Next: v}, nil
}

// DescendantAdded counts a new call in the tree of which this one is the root.
type DescendantAdded struct{}

func (DescendantAdded) apply(v Invocation, _ time.Time) (Step, error) {
	if v.Descendants >= contracts.MaxChildren {
		return Step{Next: v}, contracts.LimitExceeded.Errorf(
			"a call may have at most %d calls below it, at all depths together: give each child more to do",
			contracts.MaxChildren,
		)
	}
	v.Descendants++
	return Step{Next: v}, nil
}

// ChildUnknown comes before the tool is told that a child is unknown. Whatever
// becomes of the child, what the tool then returns does not rest on it.
type ChildUnknown struct{}

func (ChildUnknown) apply(v Invocation, _ time.Time) (Step, error) {
	v.Tainted = v.Tainted || !v.State.Final()
	return Step{Next: v}, nil
}

// ChildrenRead is all of a call's children, as they are now. It settles a call
// whose executor has given its final report, once they are final.
type ChildrenRead struct{ Children []Invocation }

func (e ChildrenRead) apply(v Invocation, now time.Time) (Step, error) {
	if v.State.Final() || v.Evidence == nil || len(e.Children) != len(v.ChildIDs()) {
		return Step{Next: v}, nil
	}
	switch open := slices.ContainsFunc(e.Children, isOpen); {
	case open && v.Ended:
		v.State, v.Reason = contracts.StateRunning, ""
		if unknown := e.find(contracts.StateUnknown); unknown != "" {
			v.State = contracts.StateUnknown
			v.Reason = "the tool has ended, but the outcome of its child " + unknown + " is unknown"
		}
	case open:
	case v.Ended:
		v = e.conclude(v, now)
	default:
		v = v.closedIfHarmless(now)
	}
	return Step{Next: v.withTreeUsage(e.Children)}, nil
}

func (e ChildrenRead) conclude(v Invocation, now time.Time) Invocation {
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

func (e ChildrenRead) find(state contracts.State) (id string) {
	if at := slices.IndexFunc(e.Children, func(c Invocation) bool { return c.State == state }); at >= 0 {
		return e.Children[at].ID
	}
	return ""
}

func isOpen(v Invocation) bool { return !v.State.Final() }

// withTreeUsage rolls usage up into a composite that has just become final (I8).
func (v Invocation) withTreeUsage(children []Invocation) Invocation {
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
