package publication_test

import (
	"testing"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
)

// callThree makes a call of f that a repair can start from, and returns its ID.
func (r *rig) callThree() string {
	return must(
		r.Client.Call(r.Context(), client.NewID(), contracts.CallRequest{Tool: "f", Input: []byte(`{"n": 3}`)}),
	).ID
}

// repair plays a worker that mends a call with the source double, and has the candidate accepted.
func (r *rig) repair(call string) contracts.Evaluation {
	ctx := r.Context()
	must(
		r.Client.Develop(
			ctx, client.NewID(), contracts.DevelopmentRequest{Tool: "f", From: call, Expected: []byte(`6`)},
		),
	)
	d := *must(r.Client.Claim(ctx, client.NewID(), contracts.ClaimRequest{})).Development
	for _, report := range []contracts.WorkerReport{
		{Kind: contracts.ReportReserve, MaxTokens: new(int64(10))},
		{Kind: contracts.ReportCandidate, Source: double, Tokens: new(int64(10))},
	} {
		report.Fence, report.Revision = d.Lease.Fence, d.Revision
		d = must(r.Client.ReportWork(ctx, d.ID, client.NewID(), report))
	}
	for !d.State.Final() {
		d = must(r.Client.Development(ctx, d.ID, 0, time.Minute))
	}
	return r.decide(contracts.EvaluationRequest{Tool: "f", Artifact: string(d.Candidate)}, contracts.VerdictAccepted)
}

// startWithOldCall has a call of release 1 of a tool that is at release 2.
func startWithOldCall(t *testing.T) (*rig, string) {
	r := start(t)
	qilbeetest.Ship(t, r.Client, "f", square, two)
	old := r.callThree()
	qilbeetest.Ship(t, r.Client, "f", "def run(n: int): return n + 2", two)
	return r, old
}

func TestARepairOfAnOldReleaseIsPublishedOnlyOnPurpose(t *testing.T) {
	r, old := startWithOldCall(t)
	request := contracts.DevelopmentRequest{Tool: "f", From: old, Expected: []byte(`6`), Ship: true}
	r.expectRefusal(contracts.ReleaseMismatch)(r.Client.Develop(t.Context(), "shipped", request))
	e := r.repair(old)
	r.expectRefusal(contracts.ReleaseMismatch)(r.publish(e))
	must(r.Client.Publish(t.Context(), "f", contracts.PublishRequest{Decision: e.ID, AllowUndo: true}))
}

func TestTheSameSourceIsPublishedOnceItRepairsTheCurrentRelease(t *testing.T) {
	r, old := startWithOldCall(t)
	r.repair(old)
	must(r.publish(r.repair(r.callThree())))
}

func TestARepairsSourceCanBeShippedAsOnesOwn(t *testing.T) {
	r, old := startWithOldCall(t)
	r.repair(old)
	qilbeetest.Ship(t, r.Client, "f", double, two)
}

func TestAMoveIsNotAReleaseThatARepairUndoes(t *testing.T) {
	r := start(t)
	qilbeetest.Ship(t, r.Client, "f", square, two)
	old := r.callThree()
	r.outcomes(r.startMoveTo("patient", "Tokyo"))
	must(r.publish(r.repair(old)))
}
