package undo_test

import (
	"testing"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/qilbee/service/testdata/rig"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
)

// callThree makes a call of f that a repair can start from, and returns its ID.
func callThree(r *rig.Rig) string {
	return rig.Must(
		r.Client.Call(r.Context(), client.NewID(), contracts.CallRequest{Tool: "f", Input: []byte(`{"n": 3}`)}),
	).ID
}

// repair plays a worker that mends a call with the source double, and has the candidate accepted.
func repair(r *rig.Rig, call string) contracts.Evaluation {
	ctx := r.Context()
	rig.Must(
		r.Client.Develop(
			ctx, client.NewID(), contracts.DevelopmentRequest{Tool: "f", From: call, Expected: []byte(`6`)},
		),
	)
	d := *rig.Must(r.Client.Claim(ctx, client.NewID(), contracts.ClaimRequest{})).Development
	for _, report := range []contracts.WorkerReport{
		{Kind: contracts.ReportReserve, MaxTokens: new(int64(10))},
		{Kind: contracts.ReportCandidate, Source: rig.Double, Tokens: new(int64(10))},
	} {
		report.Fence, report.Revision = d.Lease.Fence, d.Revision
		d = rig.Must(r.Client.ReportWork(ctx, d.ID, client.NewID(), report))
	}
	for !d.State.Final() {
		d = rig.Must(r.Client.Development(ctx, d.ID, 0, time.Minute))
	}
	return r.Decide(contracts.EvaluationRequest{Tool: "f", Artifact: string(d.Candidate)}, contracts.VerdictAccepted)
}

// startWithOldCall has a call of release 1 of a tool that is at release 2.
func startWithOldCall(t *testing.T) (*rig.Rig, string) {
	r := rig.Start(t)
	rig.Must(r.Client.SetPolicy(t.Context(), "f", contracts.PolicySpec{Rule: contracts.RuleSuite, NoReplay: true}))
	qilbeetest.Ship(t, r.Client, "f", rig.Square, rig.Two)
	old := callThree(r)
	qilbeetest.Ship(t, r.Client, "f", "def run(n: int): return n + 2", rig.Two)
	return r, old
}

func TestARepairOfAnOldReleaseIsPublishedOnlyOnPurpose(t *testing.T) {
	r, old := startWithOldCall(t)
	request := contracts.DevelopmentRequest{Tool: "f", From: old, Expected: []byte(`6`), Ship: true}
	r.ExpectRefusal(contracts.ReleaseMismatch)(r.Client.Develop(t.Context(), "shipped", request))
	e := repair(r, old)
	r.ExpectRefusal(contracts.ReleaseMismatch)(r.Publish(e))
	rig.Must(r.Client.Publish(t.Context(), "f", contracts.PublishRequest{Decision: e.ID, AllowUndo: true}))
}

func TestTheSameSourceIsPublishedOnceItRepairsTheCurrentRelease(t *testing.T) {
	r, old := startWithOldCall(t)
	repair(r, old)
	rig.Must(r.Publish(repair(r, callThree(r))))
}

func TestARepairsSourceCanBeShippedAsOnesOwn(t *testing.T) {
	r, old := startWithOldCall(t)
	repair(r, old)
	qilbeetest.Ship(t, r.Client, "f", rig.Double, rig.Two)
}

func TestAMoveIsNotAReleaseThatARepairUndoes(t *testing.T) {
	r := rig.Start(t)
	qilbeetest.Ship(t, r.Client, "f", rig.Square, rig.Two)
	old := callThree(r)
	r.Outcomes(r.StartMoveTo("patient", "Tokyo"))
	rig.Must(r.Publish(repair(r, old)))
}
