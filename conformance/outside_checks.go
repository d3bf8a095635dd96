package conformance

import (
	"slices"

	"github.com/qilbee-tools/platform/conformance/internal/scripted"
	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
)

// harness plays an outside evaluator.
type harness struct {
	caller
	comparison contracts.Comparison
}

func (h harness) register(comparison contracts.Comparison) answer {
	return h.evaluate(contracts.EvaluationRequest{Tool: tool, Comparison: &comparison})
}

// callSide makes an outside call of one side of a comparison, and requires that it succeeds.
func (h harness) callSide(e contracts.Evaluation, artifact digest.Digest, id, tag string) {
	request := contracts.OutsideCallRequest{Artifact: artifact, Input: h.t.request(tag, "").Input}
	h.retry("PUT ~/evaluations/"+e.ID+"/trials/"+id, request).is(contracts.StateSucceeded)
}

// runTasks registers the comparison, calls both sides on every task, and scores the candidate higher on each.
func (h harness) runTasks() (contracts.Evaluation, contracts.Outcomes) {
	t := h.t
	e := must[contracts.Evaluation](h.register(h.comparison))
	side := func(artifact digest.Digest, score float64) contracts.SideOutcome {
		id := t.name()
		h.callSide(e, artifact, id, id)
		return contracts.SideOutcome{Score: &score, Receipts: []string{id}, Tokens: new(int64(100))}
	}
	report := contracts.Outcomes{Comparison: e.Comparison}
	for _, task := range h.comparison.Tasks {
		outcome := contracts.TaskOutcome{Task: task, Candidate: side(e.Candidate, 1), Baseline: side(e.Baseline, 0)}
		report.Tasks = append(report.Tasks, outcome)
	}
	return e, report
}

func (c caller) report(e contracts.Evaluation, report contracts.Outcomes) answer {
	return c.send("PUT ~/evaluations/"+e.ID+"/report", report)
}

func (h harness) conclude(e contracts.Evaluation, all contracts.Outcomes, want contracts.Verdict) contracts.Evaluation {
	t := h.t
	must[contracts.Evaluation](h.report(e, all))
	decided := t.awaitDecision(e.ID)
	t.require(decided.Decision.Verdict == want && decided.Hidden != nil,
		"the report's evaluation is %s; want %s", t.encode(decided), want)
	judged := want == contracts.VerdictAccepted || want == contracts.VerdictRejected
	t.require((decided.Hidden.Statistics != nil) == judged,
		"a decision that is %s has the statistics %s", want, t.encode(decided.Hidden.Statistics))
	return decided
}

func outsideEvaluator(t *checker) {
	const tasks = 16
	t.installPaired(scripted.Source{Revision: "baseline"}, contracts.PolicySpec{Evaluator: "harness"})
	candidate := t.pushed(*t.proposal(scripted.Source{Revision: "candidate"}).Push)
	h := harness{comparison: contracts.Comparison{
		Baseline:      t.history()[0].Artifact,
		Candidate:     candidate.Digest,
		Permissions:   candidate.Profile,
		ExecutorImage: candidate.Runtime.Digest,
		Model:         "model",
		Provider:      "provider",
		Tools:         []string{"search"},
		Environment:   "staging",
		Harness:       "harness 1",
	}}
	for i := range tasks {
		h.comparison.Tasks = append(h.comparison.Tasks, numbered("task", i))
	}
	h.caller = t.key("harness", contracts.CanEvaluate)
	impostor := t.key("proposer", contracts.CanEvaluate, contracts.CanRead)
	harness{caller: impostor}.register(h.comparison).refused(contracts.Forbidden)
	impostor.evaluate(contracts.EvaluationRequest{Tool: tool}).refused(contracts.ReferenceMismatch)
	for i := range 4 {
		wrong := h.comparison
		*[]*digest.Digest{&wrong.Baseline, &wrong.Candidate, &wrong.Permissions, &wrong.ExecutorImage}[i] = otherDigest
		h.register(wrong).refused(contracts.ReferenceMismatch)
	}

	cancelled, stale := h.runTasks()
	must[contracts.Evaluation](h.cancelEvaluation(cancelled))
	h.report(cancelled, stale).refused(contracts.AlreadyDecided)

	e, report := h.runTasks()
	impostor.report(e, report).refused(contracts.Forbidden)
	impostor.status(report.Tasks[0].Candidate.Receipts[0]).refused(contracts.NotFound)
	for _, spoil := range []func(*contracts.Outcomes){
		func(o *contracts.Outcomes) { o.Comparison = otherDigest },
		func(o *contracts.Outcomes) { o.Tasks[0].Task = "unregistered" },
		func(o *contracts.Outcomes) {
			o.Tasks[0].Candidate, o.Tasks[0].Baseline = o.Tasks[0].Baseline, o.Tasks[0].Candidate
		},
		func(o *contracts.Outcomes) { o.Tasks[0].Candidate = o.Tasks[1].Candidate },
		func(o *contracts.Outcomes) { o.Tasks[0].Candidate = stale.Tasks[0].Candidate },
		func(o *contracts.Outcomes) { o.Tasks[0].Candidate.Receipts = []string{"no-such-call"} },
	} {
		spoilt := contracts.Outcomes{Comparison: report.Comparison, Tasks: slices.Clone(report.Tasks)}
		spoil(&spoilt)
		h.report(e, spoilt).refused(contracts.ReferenceMismatch)
	}
	h.callSide(e, e.Candidate, t.name(), "uncited")
	h.report(e, report).refused(contracts.ReferenceMismatch)
	report.Tasks[0].Candidate.Receipts = nil
	h.conclude(e, report, contracts.VerdictIncomplete)

	e, report = h.runTasks()
	report.Tasks = report.Tasks[1:]
	h.conclude(e, report, contracts.VerdictIncomplete)
	e, report = h.runTasks()
	report.Tasks[0].Candidate.Tokens = nil
	h.conclude(e, report, contracts.VerdictUnknownConsumption)

	e, report = h.runTasks()
	accepted := h.conclude(e, report, contracts.VerdictAccepted)
	t.hasStatistics(accepted, tasks, 0, 0, 0)
	must[contracts.Evaluation](h.report(e, report))
	report.Tasks[0].Candidate.Score = new(0.5)
	h.report(e, report).refused(contracts.AlreadyDecided)

	h.comparison.Model = "another model"
	e, report = h.runTasks()
	for i := range report.Tasks {
		report.Tasks[i].Baseline.Score = new(1.0)
	}
	h.conclude(e, report, contracts.VerdictRejected)
	t.require(t.awaitDecision(cancelled.ID).Decision.Verdict == contracts.VerdictCancelled,
		"the cancelled comparison's record changed")
	must[contracts.Release](t.admin.publish(accepted))
}
