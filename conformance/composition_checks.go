package conformance

import (
	"errors"
	"net/http"

	"github.com/qilbee-tools/platform/conformance/internal/scripted"
	"github.com/qilbee-tools/platform/contracts"
)

// installComposite releases three levels: top calls middle, which calls the check's tool.
func (t *trial) installComposite(network bool) (leaf contracts.Release) {
	leaf = t.install(network)
	t.setUp(func() {
		t.profile = t.createProfile(contracts.ProfileSpec{})
		t.shipComposite("middle", tool)
		t.shipComposite("top", "middle")
	})
	return leaf
}

func (t *trial) composite(name, child string) contracts.EvaluationRequest {
	request := t.proposal(scripted.Source{Revision: t.name(), Calls: []string{child}}, "base")
	request.Tool, request.Push.Grant, request.Push.GrantCalls = name, true, true
	return request
}

func (t *trial) shipComposite(name, child string) {
	must[contracts.Release](t, t.owner().publish(t.decide(t.composite(name, child), contracts.VerdictAccepted)))
}

// tree is an input of top, under which middle calls the leaves. Middle's tag is the ID and "/middle".
func tree(id string, leaves ...scripted.Step) scripted.Input {
	return scripted.Input{
		Tag:      id,
		Children: []scripted.Step{{Tool: "middle", Input: scripted.Input{Tag: id + "/middle", Children: leaves}}},
	}
}

func (t *trial) leaf(tag string, do scripted.Action) scripted.Step {
	return scripted.Step{Tool: tool, Input: scripted.Input{Tag: tag, Do: do, Value: t.encode(tag)}}
}

// plant starts a call of top, and returns once the first leaf has been dispatched.
func (t *trial) plant(id string, leaves ...scripted.Step) contracts.CallRequest {
	request := hurried(contracts.CallRequest{Tool: "top", Input: t.encode(tree(id, leaves...))})
	t.owner().put(id, request).receipt()
	t.eventually(
		"the first leaf of "+id+" is dispatched",
		func() bool { return len(t.executor.Received(leaves[0].Input.Tag)) > 0 },
	)
	return request
}

// childOf returns a call's child, counted from 0.
func (t *trial) childOf(id string, index int) contracts.Receipt {
	children := t.owner().status(id).receipt().Children
	t.require(index < len(children), "%s lists the children %v; want at least %d", id, children, index+1)
	child := t.owner().status(children[index]).receipt()
	t.require(
		child.Parent == id && child.ID[0] == '_',
		"the child %s of %s names the parent %q, or has an ID that a caller could choose", child.ID, id, child.Parent,
	)
	return child
}

func (t *trial) totals(receipt contracts.Receipt, calls, measured int64) {
	want := contracts.TreeUsage{
		Calls:      calls,
		WallMS:     measured * *scripted.Measured().WallMS,
		CPUMS:      measured * *scripted.Measured().CPUMS,
		LowerBound: measured < calls,
	}
	t.require(
		receipt.TreeUsage != nil && *receipt.TreeUsage == want, "the tree of %s used %s; want %s", receipt.ID,
		t.encode(receipt.TreeUsage), t.encode(want),
	)
}

func compositeTree(t *trial) {
	pinned := t.installComposite(false)
	t.ship(scripted.Source{Revision: "newer"})
	request := t.plant("root", t.leaf("first", ""), t.leaf("second", ""))
	root := t.settles("root", contracts.StateSucceeded)
	t.totals(root, 4, 4)
	middle := t.childOf("root", 0)
	for i, tag := range []string{"first", "second"} {
		leaf, told := t.childOf(middle.ID, i), t.executor.Answers("root/middle")[i]
		t.outputs(leaf, string(t.encode(tag)))
		t.require(
			leaf.ArtifactDigest == pinned.Artifact, "%s ran %s, and not the pinned artifact", tag, leaf.ArtifactDigest,
		)
		t.require(
			told.ID == leaf.ID && told.State == leaf.State && string(told.Output) == string(leaf.Output),
			"of %s, its parent was told %s", tag, t.encode(told),
		)
	}
	for _, gateway := range t.gateways() {
		t.same(root, gateway.put("root", request).receipt())
	}
	for _, tag := range []string{"root", "root/middle", "first", "second"} {
		t.dispatched(tag, 1)
	}
	t.plant("unmetered", t.leaf("third", scripted.Unmetered))
	t.totals(t.settles("unmetered", contracts.StateSucceeded), 3, 2)
}

func compositeChildFails(t *trial) {
	pinned := t.installComposite(false)
	undeclared := scripted.Step{Tool: "top", Input: scripted.Input{Tag: "undeclared"}}
	revoked := t.leaf("revoked", "")
	revoked.Held = true
	t.plant("caught", t.leaf("failing", scripted.Fail), undeclared, revoked)
	t.eventually("two children are answered", func() bool { return len(t.executor.Answers("caught/middle")) == 2 })
	must[contracts.Tool](t, t.owner().revoke(pinned))
	t.executor.Resume("caught/middle")

	t.settles("caught", contracts.StateSucceeded)
	middle := t.childOf("caught", 0)
	t.require(
		len(middle.Children) == 1 && t.childOf(middle.ID, 0).State == contracts.StateFailed,
		"middle lists %v; want its failed child alone", middle.Children,
	)
	for i, want := range []contracts.State{contracts.StateFailed, contracts.StateNotStarted, contracts.StateNotStarted} {
		told := t.executor.Answers("caught/middle")[i]
		t.require(
			told.State == want && told.Error != nil, "answer %d was %s; want %s, with an error", i+1, t.encode(told),
			want,
		)
	}
	t.dispatched("undeclared", 0)
	t.dispatched("revoked", 0)
}

func compositeCancellation(t *trial) {
	t.installComposite(false)
	t.plant("from-below", t.leaf("cancelled", scripted.Hold))
	middle := t.childOf("from-below", 0)
	t.owner().cancel(t.childOf(middle.ID, 0).ID).receipt()
	for _, id := range []string{middle.ID, "from-below"} {
		receipt := t.settles(id, contracts.StateFailed)
		t.require(
			receipt.Error != nil && receipt.Error.Code == contracts.FailChildUnfinished, "%s failed with %s", id,
			t.encode(receipt.Error),
		)
	}

	// The executor ignores the cancel at first, and its tools go on asking.
	t.plant("from-above", t.leaf("held", scripted.Hold), t.leaf("too-late", ""))
	middle = t.childOf("from-above", 0)
	held := t.childOf(middle.ID, 0)
	t.executor.Set(scripted.Faults{Stubborn: true})
	t.owner().cancel("from-above").is(open...)
	t.eventually(
		"the cancel reaches the leaf", func() bool { return t.owner().status(held.ID).is(open...).CancelRequested },
	)
	t.executor.Set(scripted.Faults{})
	root := t.settles("from-above", contracts.StateCancelled)
	for _, id := range []string{middle.ID, held.ID} {
		child := t.owner().status(id).is(contracts.StateCancelled)
		t.require(!child.SettledAt.After(root.SettledAt), "%s settled after its root", id)
	}
	t.dispatched("too-late", 0)
}

func compositeChildUnknown(t *trial) {
	t.installComposite(true)
	t.plant("root", t.leaf("lost", scripted.Lose))
	t.eventually("both parents have caught the error and returned, and the root is unknown", func() bool {
		return len(t.executor.Answers("root")) == 1 &&
			t.owner().status("root").is(open...).State == contracts.StateUnknown
	})
	middle, reason := t.childOf("root", 0), contracts.ResolveRequest{Reason: "conformance"}
	t.owner().send("POST ~/invocations/root/resolve", reason).refused(http.StatusConflict, contracts.StillOpen)
	t.owner().send("POST ~/invocations/"+t.childOf(middle.ID, 0).ID+"/resolve", reason).is(contracts.StateAbandoned)
	t.settles(middle.ID, contracts.StateAbandoned)
	t.totals(t.settles("root", contracts.StateAbandoned), 3, 2)
	t.dispatched("lost", 1)
}

func compositeEvidence(t *trial) {
	leaf := t.installComposite(false)
	for do, want := range map[scripted.Action]contracts.Verdict{
		scripted.Echo: contracts.VerdictAccepted, scripted.Lose: contracts.VerdictIncomplete, scripted.Unmetered: contracts.VerdictUnknownConsumption,
		scripted.Killed: contracts.VerdictIncomplete,
	} {
		request := t.composite("top", "middle")
		request.Cases = []contracts.Case{{Input: t.encode(tree("case", t.leaf(string(do), do))), Succeeds: true}}
		if e := t.decide(request, want); want == contracts.VerdictAccepted {
			export := must[contracts.Export](t, t.owner().send("GET ~/evaluations/"+e.ID+"/export", nil))
			_, found := export.Receipts[t.childOf(t.childOf(export.Trials[1].Candidate.Invocation, 0).ID, 0).ID]
			t.require(found, "the export of a composite's decision lacks the receipt of a leaf")
		}
	}
	must[contracts.Tool](t, t.owner().revoke(leaf))
	request := t.composite("top", "middle")
	request.Cases = []contracts.Case{{Input: t.encode(tree("case", t.leaf("refused", ""))), Succeeds: true}}
	t.decide(request, contracts.VerdictIncomplete)
}

func compositeOneSlot(t *trial) {
	t.installComposite(false)
	t.executor.Set(scripted.Faults{OneSlot: true})
	t.start("occupant", scripted.Hold)
	t.eventually("the target takes the executor for full", func() bool {
		return t.owner().send("PUT ~/invocations/"+t.name(), hurried(t.request("crowding", ""))).deferred()
	})
	t.executor.Finish("occupant")
	t.settles("occupant", contracts.StateSucceeded)

	t.plant("root", t.leaf("first", ""), t.leaf("second", ""))
	t.totals(t.settles("root", contracts.StateSucceeded), 4, 4)
	t.require(t.executor.Ran("second") == 1, "a child was turned away by its full executor")
}

func compositeLimits(t *trial) {
	t.installComposite(true)
	t.owner().evaluate(t.composite("orphan", "missing")).refused(http.StatusConflict, contracts.NotReleased)
	borrower := t.composite("borrower", "middle")
	borrower.Push.GrantCalls = false
	t.owner().evaluate(borrower).notGranted()

	deepest := "top"
	for depth := 3; depth <= contracts.MaxDepth; depth++ {
		t.shipComposite(numbered("level", depth), deepest)
		deepest = numbered("level", depth)
	}
	t.owner().evaluate(t.composite("too-deep", deepest)).refused(
		http.StatusRequestEntityTooLarge, contracts.LimitExceeded,
	)

	leaves := make([]scripted.Step, contracts.MaxChildren)
	for i := range leaves {
		leaves[i] = t.leaf("one-of-many", "")
	}
	t.plant("wide", leaves...)
	t.totals(t.settles("wide", contracts.StateSucceeded), 1+contracts.MaxChildren, 1+contracts.MaxChildren)
	last := t.executor.Answers("wide/middle")[contracts.MaxChildren-1]
	t.require(
		last.Error != nil && errors.Is(contracts.Code(last.Error.Code), contracts.LimitExceeded),
		"the call past the limit was answered with %s", t.encode(last),
	)
}

func compositeGatewayCrash(t *trial) {
	t.installComposite(false)
	second := t.leaf("second", "")
	second.Held = true
	t.plant("between", t.leaf("first", ""), second)
	t.eventually("the first child is answered", func() bool { return len(t.executor.Answers("between/middle")) == 1 })
	t.plant("during", t.leaf("held", scripted.Hold), t.leaf("after", ""))

	t.crash(func() {
		t.confirmDown()
		t.executor.Resume("between/middle")
		t.executor.Finish("held")
	})

	t.eventually(
		"both trees go on with nobody asking after them",
		func() bool { return t.executor.Ran("second")+t.executor.Ran("after") == 2 },
	)
	for _, id := range []string{"between", "during"} {
		t.totals(t.settles(id, contracts.StateSucceeded), 4, 4)
	}
	for _, tag := range []string{"between", "between/middle", "first", "second", "during", "during/middle", "held", "after"} {
		t.dispatched(tag, 1)
	}
}
