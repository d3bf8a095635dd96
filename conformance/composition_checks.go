package conformance

import (
	"errors"

	"github.com/qilbee-tools/platform/conformance/internal/scripted"
	"github.com/qilbee-tools/platform/contracts"
)

// installComposite releases three levels: top calls middle, which calls the check's tool.
func (t *checker) installComposite() contracts.Release {
	leaf := t.install()
	t.shipParents()
	return leaf
}

func (t *checker) shipParents() {
	t.setUp(func() {
		t.profile = t.createProfile(contracts.ProfileSpec{})
		t.release(t.composite("middle", tool))
		t.release(t.composite("top", "middle"))
	})
}

func (t *checker) composite(name, child string) contracts.EvaluationRequest {
	request := t.proposal(scripted.Source{Revision: t.name(), Calls: []string{child}}, "base")
	request.Tool, request.Push.Grant, request.Push.GrantCalls = name, true, true
	return request
}

// tree is an input of top, under which middle calls the leaves. Middle's tag is the ID and "/middle".
func tree(id string, leaves ...scripted.Step) scripted.Input {
	return scripted.Input{
		Tag:      id,
		Children: []scripted.Step{{Tool: "middle", Input: scripted.Input{Tag: id + "/middle", Children: leaves}}},
	}
}

func (t *checker) leaf(tag string, do scripted.Action) scripted.Step {
	return scripted.Step{Tool: tool, Input: scripted.Input{Tag: tag, Do: do, Value: t.encode(tag)}}
}

// startTree starts a call of top, and returns once the first leaf has been dispatched.
func (t *checker) startTree(id string, leaves ...scripted.Step) contracts.CallRequest {
	request := withoutWait(contracts.CallRequest{Tool: "top", Input: t.encode(tree(id, leaves...))})
	t.admin.put(id, request).receipt()
	t.awaitDispatch(leaves[0].Input.Tag)
	return request
}

// childOf returns a call's child, counted from 0.
func (t *checker) childOf(id string, index int) contracts.Receipt {
	children := t.admin.status(id).receipt().Children
	t.require(index < len(children), "%s lists the children %v; want at least %d", id, children, index+1)
	child := t.admin.status(children[index]).receipt()
	t.require(child.Parent == id && child.ID[0] == '_',
		"the child %s of %s names the parent %q, or has an ID that a caller could choose", child.ID, id, child.Parent)
	return child
}

func (t *checker) hasTreeUsage(receipt contracts.Receipt, calls, measured int64) {
	want := contracts.TreeUsage{
		Calls:      calls,
		WallMS:     measured * *scripted.Measured().WallMS,
		CPUMS:      measured * *scripted.Measured().CPUMS,
		LowerBound: measured < calls,
	}
	t.require(receipt.TreeUsage != nil && *receipt.TreeUsage == want,
		"the tree of %s used %s; want %s", receipt.ID, t.encode(receipt.TreeUsage), t.encode(want))
}

func compositeTree(t *checker) {
	pinned := t.installComposite()
	t.ship(scripted.Source{Revision: "newer"})
	request := t.startTree("root", t.leaf("first", ""), t.leaf("second", ""))
	root := t.settles("root", contracts.StateSucceeded)
	t.hasTreeUsage(root, 4, 4)
	middle := t.childOf("root", 0)
	for i, tag := range []string{"first", "second"} {
		leaf, told := t.childOf(middle.ID, i), t.executor.Answers("root/middle")[i]
		t.outputs(leaf, string(t.encode(tag)))
		t.require(leaf.ArtifactDigest == pinned.Artifact,
			"%s ran %s, and not the pinned artifact", tag, leaf.ArtifactDigest)
		t.require(told.ID == leaf.ID && told.State == leaf.State && string(told.Output) == string(leaf.Output),
			"of %s, its parent was told %s", tag, t.encode(told))
	}
	for _, gateway := range t.gateways() {
		t.unchanged(root, gateway.put("root", request).receipt())
	}
	t.dispatchedOnce("root", "root/middle", "first", "second")
	t.startTree("unmetered", t.leaf("third", scripted.Unmetered))
	t.hasTreeUsage(t.settles("unmetered", contracts.StateSucceeded), 3, 2)
}

func compositeChildFails(t *checker) {
	pinned := t.installComposite()
	undeclared := scripted.Step{Tool: "top", Input: scripted.Input{Tag: "undeclared"}}
	revoked := t.leaf("revoked", "")
	revoked.Held = true
	t.startTree("caught", t.leaf("failing", scripted.Fail), undeclared, revoked)
	t.eventually("two children are answered", func() bool { return len(t.executor.Answers("caught/middle")) == 2 })
	t.revoke(pinned)
	t.executor.Resume("caught/middle")

	t.settles("caught", contracts.StateSucceeded)
	middle := t.childOf("caught", 0)
	t.require(len(middle.Children) == 1 && t.childOf(middle.ID, 0).State == contracts.StateFailed,
		"middle lists %v; want its failed child alone", middle.Children)
	states := []contracts.State{contracts.StateFailed, contracts.StateNotStarted, contracts.StateNotStarted}
	for i, want := range states {
		told := t.executor.Answers("caught/middle")[i]
		t.require(told.State == want && told.Error != nil,
			"answer %d was %s; want %s, with an error", i+1, t.encode(told), want)
	}
	t.dispatched("undeclared", 0)
	t.dispatched("revoked", 0)
}

func compositeCancellation(t *checker) {
	t.installComposite()
	t.startTree("from-below", t.leaf("cancelled", scripted.Hold))
	middle := t.childOf("from-below", 0)
	t.admin.cancel(t.childOf(middle.ID, 0).ID).receipt()
	for _, id := range []string{middle.ID, "from-below"} {
		receipt := t.settles(id, contracts.StateFailed)
		t.require(receipt.Error != nil && receipt.Error.Code == contracts.FailChildUnfinished,
			"%s failed with %s", id, t.encode(receipt.Error))
	}

	// The executor ignores the cancel at first, and its tools go on asking.
	t.startTree("from-above", t.leaf("held", scripted.Hold), t.leaf("too-late", ""))
	middle = t.childOf("from-above", 0)
	held := t.childOf(middle.ID, 0)
	t.executor.Set(scripted.Faults{IgnoreCancel: true})
	t.admin.cancel("from-above").is(openStates...)
	t.eventually("the cancel reaches the leaf", func() bool {
		return t.admin.status(held.ID).is(openStates...).CancelRequested
	})
	t.executor.Set(scripted.Faults{})
	root := t.settles("from-above", contracts.StateCancelled)
	for _, id := range []string{middle.ID, held.ID} {
		child := t.admin.status(id).is(contracts.StateCancelled)
		t.require(!child.SettledAt.After(root.SettledAt), "%s settled after its root", id)
	}
	t.dispatched("too-late", 0)
}

func compositeChildUnknown(t *checker) {
	t.installWithNetwork()
	t.shipParents()
	t.startTree("root", t.leaf("lost", scripted.Lose))
	t.eventually("both parents have caught the error and returned, and the root is unknown", func() bool {
		return len(t.executor.Answers("root")) == 1 &&
			t.admin.status("root").is(openStates...).State == contracts.StateUnknown
	})
	middle := t.childOf("root", 0)
	t.admin.resolve("root").refused(contracts.StillOpen)
	t.admin.resolve(t.childOf(middle.ID, 0).ID).is(contracts.StateAbandoned)
	t.settles(middle.ID, contracts.StateAbandoned)
	t.hasTreeUsage(t.settles("root", contracts.StateAbandoned), 3, 2)
	t.dispatchedOnce("lost")
}

func compositeEvidence(t *checker) {
	leaf := t.installComposite()
	over := func(step scripted.Step) contracts.EvaluationRequest {
		request := t.composite("top", "middle")
		request.Cases = []contracts.Case{{Input: t.encode(tree("case", step)), Succeeds: true}}
		return request
	}
	for do, want := range map[scripted.Action]contracts.Verdict{
		scripted.Echo:      contracts.VerdictAccepted,
		scripted.Lose:      contracts.VerdictIncomplete,
		scripted.Unmetered: contracts.VerdictUnknownConsumption,
		scripted.Killed:    contracts.VerdictIncomplete,
	} {
		e := t.decide(over(t.leaf(string(do), do)), want)
		if want == contracts.VerdictAccepted {
			export := t.export(e.ID)
			_, found := export.Receipts[t.childOf(t.childOf(export.Results[1].Candidate.Invocation, 0).ID, 0).ID]
			t.require(found, "the export of a composite's decision lacks the receipt of a leaf")
		}
	}
	t.revoke(leaf)
	t.decide(over(t.leaf("refused", "")), contracts.VerdictIncomplete)
}

func compositeOneSlot(t *checker) {
	t.installComposite()
	t.executor.Set(scripted.Faults{OneSlot: true})
	t.start("occupant", scripted.Hold)
	t.eventually("the target takes the executor for full", func() bool {
		return t.admin.send("PUT ~/invocations/"+t.name(), withoutWait(t.request("crowding", ""))).deferred()
	})
	t.executor.Finish("occupant")
	t.settles("occupant", contracts.StateSucceeded)

	t.startTree("root", t.leaf("first", ""), t.leaf("second", ""))
	t.hasTreeUsage(t.settles("root", contracts.StateSucceeded), 4, 4)
	t.require(t.executor.Ran("second") == 1, "a child was turned away by its full executor")
}

func compositeLimits(t *checker) {
	t.installWithNetwork()
	t.shipParents()
	t.admin.evaluate(t.composite("orphan", "missing")).refused(contracts.NotReleased)
	borrower := t.composite("borrower", "middle")
	borrower.Push.GrantCalls = false
	t.admin.evaluate(borrower).refused(contracts.NotGranted)

	deepest := "top"
	for depth := 3; depth <= contracts.MaxDepth; depth++ {
		t.release(t.composite(numbered("level", depth), deepest))
		deepest = numbered("level", depth)
	}
	t.admin.evaluate(t.composite("too-deep", deepest)).refused(contracts.LimitExceeded)

	leaves := make([]scripted.Step, contracts.MaxChildren)
	for i := range leaves {
		leaves[i] = t.leaf("one-of-many", "")
	}
	t.startTree("wide", leaves...)
	t.hasTreeUsage(t.settles("wide", contracts.StateSucceeded), 1+contracts.MaxChildren, 1+contracts.MaxChildren)
	last := t.executor.Answers("wide/middle")[contracts.MaxChildren-1]
	t.require(last.Error != nil && errors.Is(contracts.Code(last.Error.Code), contracts.LimitExceeded),
		"the call past the limit was answered with %s", t.encode(last))
}

func compositeGatewayCrash(t *checker) {
	t.installComposite()
	second := t.leaf("second", "")
	second.Held = true
	t.startTree("between", t.leaf("first", ""), second)
	t.eventually("the first child is answered", func() bool { return len(t.executor.Answers("between/middle")) == 1 })
	t.startTree("during", t.leaf("held", scripted.Hold), t.leaf("after", ""))

	t.crash(func() {
		t.confirmDown()
		t.executor.Resume("between/middle")
		t.executor.Finish("held")
	})

	t.eventually("both trees go on with nobody asking after them", func() bool {
		return t.executor.Ran("second")+t.executor.Ran("after") == 2
	})
	for _, id := range []string{"between", "during"} {
		t.hasTreeUsage(t.settles(id, contracts.StateSucceeded), 4, 4)
	}
	t.dispatchedOnce("between", "between/middle", "first", "second", "during", "during/middle", "held", "after")
}
