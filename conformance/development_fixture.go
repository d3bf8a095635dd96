package conformance

import (
	"net/http"

	"github.com/qilbee-tools/platform/conformance/internal/scripted"
	"github.com/qilbee-tools/platform/contracts"
)

// hand is a worker that holds one development.
type hand struct {
	caller
	id    string
	fence int
}

// commission asks for a revision that passes one more case, tagged with the ID.
func (t *trial) commission(id string, budget contracts.Budget) contracts.DevelopmentRequest {
	request := contracts.DevelopmentRequest{
		Tool:      tool,
		Objective: "conform",
		Cases:     t.proposal(scripted.Source{}, id).Cases,
		Budget:    budget,
	}
	must[contracts.Development](t, t.owner().persist("PUT ~/developments/"+id, request))
	return request
}

// take claims a development, which must be the oldest that waits, with a new report key.
func (t *trial) take(id string, leaseMS int64) hand {
	worker, _ := t.key(t.name(), contracts.CanReport)
	var claim contracts.Claim
	t.eventually(id+" can be claimed", func() bool {
		claim = must[contracts.Claim](
			t, worker.send("PUT /v1/claims/first", contracts.ClaimRequest{LeaseMS: leaseMS, WaitMS: 1000}),
		)
		return claim.Development != nil
	})
	again := must[contracts.Claim](t, worker.send("PUT /v1/claims/first", contracts.ClaimRequest{LeaseMS: leaseMS}))
	t.require(
		claim.Development.ID == id && again.Development != nil && again.Fence == claim.Fence,
		"claiming %s twice under one ID gave %s and %s", id, t.encode(claim), t.encode(again),
	)
	return hand{worker, id, claim.Fence}
}

// begin commissions and claims a development, under a lease that outlasts the check.
func (t *trial) begin(id string, budget contracts.Budget) hand {
	t.commission(id, budget)
	return t.take(id, 600_000)
}

func (t *trial) development(id string) contracts.Development {
	return must[contracts.Development](t, t.owner().persist("GET ~/developments/"+id, nil))
}

// reaches requires that a development comes to be in a state, with no candidate under test.
func (t *trial) reaches(id string, want contracts.DevelopmentState) (d contracts.Development) {
	t.eventually(id+" is "+string(want), func() bool {
		d = t.development(id)
		t.require(d.State == want || !d.State.Final(), "%s ended as %s; want %s", id, t.encode(d), want)
		return d.State == want &&
			(len(d.Attempts) == 0 || d.Attempts[len(d.Attempts)-1].State != contracts.AttemptTesting)
	})
	return d
}

// report sends a report at the current revision.
func (h hand) report(report contracts.WorkerReport) answer {
	report.Fence, report.Revision = h.fence, h.t.development(h.id).Revision
	return h.persist("PUT ~/developments/"+h.id+"/reports/"+h.t.name(), report)
}

func (h hand) must(report contracts.WorkerReport) contracts.Development {
	return must[contracts.Development](h.t, h.report(report))
}

func reserve(maxTokens *int64) contracts.WorkerReport {
	return contracts.WorkerReport{Kind: contracts.ReportReserve, MaxTokens: maxTokens}
}

func usage(attempt int, tokens int64) contracts.WorkerReport {
	return contracts.WorkerReport{Kind: contracts.ReportProgress, Attempt: attempt, Tokens: &tokens}
}

func (h hand) candidate(source scripted.Source, tokens *int64) contracts.WorkerReport {
	source.Revision = h.t.name()
	return contracts.WorkerReport{Kind: contracts.ReportCandidate, Source: string(h.t.encode(source)), Tokens: tokens}
}

// attempt makes a whole attempt, with a ceiling of 100 tokens.
func (h hand) attempt(source scripted.Source, tokens *int64) {
	h.must(reserve(new(int64(100))))
	h.must(h.candidate(source, tokens))
}

func (t *trial) cancelDevelopment(id string) contracts.Development {
	return must[contracts.Development](t, t.owner().send("POST ~/developments/"+id+"/cancel", nil))
}

func (a answer) conflict(code contracts.Code) { a.refused(http.StatusConflict, code) }
