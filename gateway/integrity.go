package gateway

import (
	"cmp"
	"encoding/json"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/qilbee/fleet"
	"github.com/qilbee-tools/platform/qilbee/integrity"
	"github.com/qilbee-tools/platform/qilbee/invocation"
	"github.com/qilbee-tools/platform/qilbee/service/caserun"
	"github.com/qilbee-tools/platform/qilbee/service/registry"
	"github.com/qilbee-tools/platform/qilbee/service/usage"
	"github.com/qilbee-tools/platform/storage"
)

// RecordKinds are the records of calls and their usage, for integrity.Check.
func RecordKinds() []integrity.Kind {
	return append(
		usage.RecordKinds(invocations), integrity.Of(invocations, verifyInvocation), integrity.Of(inputs, verifyInput),
		integrity.Of(results, verifyResult),
	)
}

// Stored reads the receipts in a store. It has no executors, so Receipt is all that may be asked of it.
func Stored(store storage.Store) caserun.Invoker { return &Gateway{store: store} }

func verifyInvocation(e integrity.Exam, v invocation.Invocation) error {
	err := cmp.Or(e.Named(v.ID), e.Within(v.Namespace), v.Verify(), e.Scheduled(!v.State.Final()))
	err = cmp.Or(
		err,
		integrity.Want(
			cmp.Or(v.Request.ExpectedArtifact, v.Artifact) == v.Artifact,
			"it ran another artifact than its request names",
		),
	)
	if v.HasResult() && !v.Erased {
		err = cmp.Or(err, integrity.Need(e, results, v.ID))
	}
	// The restore that lost a call also lost its input, and may have lost its artifact, its release and its parent.
	if v.Recovered {
		return cmp.Or(err, fleet.NeedPin(e, v.Executor, v.PublicKey))
	}
	err = cmp.Or(err, verifyPlan(e, v), integrity.Need(e, inputs, v.ID))
	if v.Request.Parent != "" {
		err = cmp.Or(err, integrity.Need(e, invocations, v.Request.Parent))
	}
	for _, child := range v.ChildIDs() {
		err = cmp.Or(err, integrity.Need(e, invocations, child))
	}
	return err
}

// verifyPlan looks up what a call ran, and where. Many calls have the same.
func verifyPlan(e integrity.Exam, v invocation.Invocation) error {
	type plan struct {
		named
		release       int
		profile       digest.Digest
		executor, key string
	}
	tool := v.Request.Tool
	return e.Once(
		plan{named{v.Namespace, tool, v.Artifact}, v.Release, v.Profile, v.Executor, v.PublicKey},
		func() error {
			err := cmp.Or(
				fleet.NeedPin(e, v.Executor, v.PublicKey),
				fleet.NeedSpec(e, v.Profile),
				registry.NeedArtifact(e, tool, v.Artifact),
			)
			if err != nil || v.Release == 0 {
				return err
			}
			return registry.NeedRelease(e, tool, v.Release, v.Artifact)
		},
	)
}

const notErased = "its call was erased, and it was not"

func verifyInput(e integrity.Exam, input json.RawMessage) error {
	switch v, err := integrity.Read(e, invocations, e.ID); {
	case err != nil:
		return err
	case v.Erased || v.Recovered:
		return integrity.Want(integrity.Same(input, nil), notErased)
	default:
		return integrity.Digests(input, v.Request.Input)
	}
}

func verifyResult(e integrity.Exam, result contracts.Result) error {
	switch v, err := integrity.Read(e, invocations, e.ID); {
	case err != nil:
		return err
	case v.Erased:
		return integrity.Want(integrity.Same(result, contracts.Result{}), notErased)
	default:
		return integrity.Digests(result, cmp.Or(v.Late, v.Evidence, new(contracts.SignedEvidence)).Result)
	}
}
