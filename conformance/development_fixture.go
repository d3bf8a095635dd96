package conformance

import (
	"github.com/qilbee-tools/platform/conformance/internal/scripted"
	"github.com/qilbee-tools/platform/contracts"
)

// leaseHolder is a worker that holds one development.
type leaseHolder struct {
	caller
	id    string
	fence int
}

// requestDevelopment asks for a revision that passes one more case, tagged with the ID.
func (t *checker) requestDevelopment(id string, budget contracts.Budget) {
	request := contracts.DevelopmentRequest{Tool: tool, Objective: "conform", Cases: t.cases(id), Budget: budget}
	must[contracts.Development](t.admin.retry("PUT ~/developments/"+id, request))
}

// claim takes a development, which must be the oldest that waits, with a new report key.
func (t *checker) claim(id string, leaseMS int64) leaseHolder {
	worker := t.key(t.name(), contracts.CanReport)
	ask := func(waitMS int64) contracts.Claim {
		request := contracts.ClaimRequest{LeaseMS: leaseMS, WaitMS: waitMS}
		return must[contracts.Claim](worker.send("PUT /v1/claims/first", request))
	}
	var claim contracts.Claim
	t.eventually(id+" can be claimed", func() bool {
		claim = ask(1000)
		return claim.Development != nil
	})
	again := ask(0)
	t.require(claim.Development.ID == id && again.Development != nil && again.Fence == claim.Fence,
		"claiming %s twice under one ID gave %s and %s", id, t.encode(claim), t.encode(again))
	return leaseHolder{worker, id, claim.Fence}
}

// startDevelopment requests and claims a development, under a lease that outlasts the check.
func (t *checker) startDevelopment(id string, budget contracts.Budget) leaseHolder {
	t.requestDevelopment(id, budget)
	return t.claim(id, 600_000)
}

func (t *checker) development(id string) contracts.Development {
	return must[contracts.Development](t.admin.retry("GET ~/developments/"+id, nil))
}

// awaitDevelopment requires that a development comes to be in a state, with no candidate under test.
func (t *checker) awaitDevelopment(id string, want contracts.DevelopmentState) (d contracts.Development) {
	t.eventually(id+" is "+string(want), func() bool {
		d = t.development(id)
		t.require(d.State == want || !d.State.Final(), "%s ended as %s; want %s", id, t.encode(d), want)
		return d.State == want &&
			(len(d.Attempts) == 0 || d.Attempts[len(d.Attempts)-1].State != contracts.AttemptTesting)
	})
	return d
}

// report sends a report at the current revision.
func (h leaseHolder) report(report contracts.WorkerReport) answer {
	report.Fence, report.Revision = h.fence, h.t.development(h.id).Revision
	return h.retry("PUT ~/developments/"+h.id+"/reports/"+h.t.name(), report)
}

func (h leaseHolder) must(report contracts.WorkerReport) contracts.Development {
	return must[contracts.Development](h.report(report))
}

func reserve(maxTokens *int64) contracts.WorkerReport {
	return contracts.WorkerReport{Kind: contracts.ReportReserve, MaxTokens: maxTokens}
}

func usage(attempt int, tokens int64) contracts.WorkerReport {
	return contracts.WorkerReport{Kind: contracts.ReportProgress, Attempt: attempt, Tokens: &tokens}
}

func (h leaseHolder) candidate(source scripted.Source, tokens *int64) contracts.WorkerReport {
	source.Revision = h.t.name()
	return contracts.WorkerReport{Kind: contracts.ReportCandidate, Source: string(h.t.encode(source)), Tokens: tokens}
}

// attempt makes a whole attempt, with a ceiling of 100 tokens.
func (h leaseHolder) attempt(source scripted.Source, tokens *int64) {
	h.must(reserve(new(int64(100))))
	h.must(h.candidate(source, tokens))
}

func (t *checker) cancelDevelopment(id string) contracts.Development {
	return must[contracts.Development](t.admin.send("POST ~/developments/"+id+"/cancel", nil))
}
