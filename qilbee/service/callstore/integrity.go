package callstore

import (
	"cmp"
	"encoding/json"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/internal/signatures"
	"github.com/qilbee-tools/platform/qilbee/integrity"
	"github.com/qilbee-tools/platform/qilbee/invocation"
	"github.com/qilbee-tools/platform/qilbee/service/feed"
	"github.com/qilbee-tools/platform/qilbee/service/files"
)

// Plan is what a call ran, and where. Many calls have the same.
type Plan struct {
	contracts.Namespace
	Tool                string
	Release             int
	Artifact, Profile   digest.Digest
	Executor, PublicKey string
	Recovered           bool
	// Canary is whether Artifact ran in place of the release's.
	Canary bool
}

// RecordKinds are the records of calls and of their feed, for integrity.Check. verifyPlan looks up what other
// services keep.
func RecordKinds(verifyPlan func(integrity.Exam, Plan)) []integrity.Kind {
	var verifier signatures.Verifier
	return append(feed.RecordKinds(Invocations), integrity.Joined(
		integrity.Of(Invocations, func(e integrity.Exam, v invocation.Invocation) {
			e.Named(v.ID)
			e.Within(v.Namespace)
			e.Check(v.VerifyWith(verifier.Verify))
			verifyInvocation(e, v, verifyPlan)
		}),
		integrity.Of(Inputs, verifyInput),
		integrity.Of(Conditions, verifyConditions),
		integrity.Of(Results, verifyResult),
	)...)
}

func verifyInvocation(e integrity.Exam, v invocation.Invocation, verifyPlan func(integrity.Exam, Plan)) {
	e.Scheduled(!v.State.Final())
	e.Want(
		cmp.Or(v.Request.ExpectedArtifact, v.Artifact) == v.Artifact, "it ran another artifact than its request names",
	)
	if v.HasResult() && !v.Erased {
		integrity.Need(e, Results, v.ID)
	}
	plan := Plan{
		v.Namespace, v.Request.Tool, v.Release, v.Artifact, v.Profile, v.Executor, v.PublicKey, v.Recovered,
		v.Canary != "",
	}
	e.Once(plan, func() { verifyPlan(e, plan) })
	// The restore that lost a call also lost its input, and may have lost its parent.
	if v.Recovered {
		return
	}
	integrity.Need(e, Inputs, v.ID)
	if v.StoresConditions() {
		integrity.Need(e, Conditions, v.ID)
	}
	if v.Request.Purpose == invocation.Child {
		integrity.Need(e, Invocations, v.Request.Parent)
	}
	for _, child := range v.ChildIDs() {
		integrity.Need(e, Invocations, child)
	}
}

const notErased = "its call was erased, and it was not"

func verifyInput(e integrity.Exam, input json.RawMessage) {
	if v := integrity.Read(e, Invocations, e.ID); v.Erased || v.Recovered {
		e.Want(integrity.Same(input, nil), notErased)
	} else {
		integrity.Digests(e, input, v.Request.Input)
		if v.GivenFiles {
			files.NeedHeld(e, files.CallHolder(v.Reservation), contracts.FindFiles(input))
		}
	}
}

func verifyConditions(e integrity.Exam, conditions contracts.Conditions) {
	if v := integrity.Read(e, Invocations, e.ID); v.Erased {
		e.Want(integrity.Same(conditions, contracts.Conditions{}), notErased)
	} else {
		integrity.Digests(e, conditions, v.Conditions)
	}
}

func verifyResult(e integrity.Exam, result contracts.Result) {
	if v := integrity.Read(e, Invocations, e.ID); v.Erased {
		e.Want(integrity.Same(result, contracts.Result{}), notErased)
	} else {
		integrity.Digests(e, result, cmp.Or(v.Late, v.Evidence, new(contracts.SignedEvidence)).Result)
		files.NeedHeld(e, files.CallHolder(v.Reservation), result.Files)
	}
}
