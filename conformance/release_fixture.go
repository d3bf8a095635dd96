package conformance

import (
	"crypto/rand"

	"github.com/qilbee-tools/platform/conformance/internal/scripted"
	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
)

var (
	plainPolicy    = contracts.PolicySpec{Rule: contracts.RuleSuite}
	liveEvalPolicy = contracts.PolicySpec{Rule: contracts.RuleSuite, LiveEval: true}
)

// cases has a case for each tag, which expects its tag.
func (t *checker) cases(tags ...string) (cases []contracts.Case) {
	for _, tag := range tags {
		input := scripted.Input{Tag: tag, Value: t.encode(tag)}
		cases = append(cases, contracts.Case{Input: t.encode(input), Expected: input.Value})
	}
	return cases
}

// proposal is a revision with a case for each tag, which an ordinary revision passes.
func (t *checker) proposal(source scripted.Source, tags ...string) contracts.EvaluationRequest {
	push := contracts.PushRequest{Source: string(t.encode(source)), Profile: t.profile}
	return contracts.EvaluationRequest{Tool: tool, Push: &push, Cases: t.cases(tags...)}
}

// revision is a source that takes an action on one tag.
func revision(tag string, action scripted.Action) scripted.Source {
	return scripted.Source{Revision: rand.Text(), On: map[string]scripted.Action{tag: action}}
}

// evaluationOf asks for an evaluation of an artifact that has been pushed.
func evaluationOf(artifact digest.Digest) contracts.EvaluationRequest {
	return contracts.EvaluationRequest{Tool: tool, Artifact: string(artifact)}
}

func (c caller) push(name string, request contracts.PushRequest) answer {
	return c.retry("POST ~/tools/"+name+"/artifacts", request)
}

func (c caller) evaluate(request contracts.EvaluationRequest) answer {
	return c.retry("PUT ~/evaluations/"+c.t.name(), request)
}

// startEvaluation requires that the target takes the request, and does not wait for a decision.
func (c caller) startEvaluation(request contracts.EvaluationRequest) contracts.Evaluation {
	return must[contracts.Evaluation](c.evaluate(request))
}

func (c caller) cancelEvaluation(e contracts.Evaluation) answer {
	return c.send("POST ~/evaluations/"+e.ID+"/cancel", nil)
}

func (c caller) publish(e contracts.Evaluation) answer {
	return c.send("POST ~/tools/"+e.Tool+"/releases", contracts.PublishRequest{Decision: e.ID})
}

func (c caller) publishWith(request contracts.PublishRequest) answer {
	return c.send("POST ~/tools/tool/releases", request)
}

func (c caller) rollback(to int) answer {
	return c.send("PUT ~/tools/tool/rollbacks/"+c.t.name(), contracts.RollbackRequest{To: to})
}

func (c caller) revoke(release contracts.Release) answer {
	request := contracts.RevokeRequest{Artifact: string(release.Artifact), Reason: "conformance"}
	return c.send("POST ~/tools/tool/revocations", request)
}

func (c caller) setPolicy(spec contracts.PolicySpec) answer {
	return c.send("PUT ~/tools/tool/policy", spec)
}

func (c caller) storeSuite(cases []contracts.Case) contracts.SuiteInfo {
	return must[contracts.SuiteInfo](c.send("POST ~/suites", contracts.SuiteRequest{Cases: cases}))
}

func (c caller) renew(id string) answer { return c.send("PUT ~/tools/tool/renewals/"+id, nil) }

// decide evaluates a proposal, and requires a verdict. Like the methods below it, it acts as the administrator.
func (t *checker) decide(request contracts.EvaluationRequest, want contracts.Verdict) contracts.Evaluation {
	e := t.awaitDecision(t.admin.startEvaluation(request).ID)
	t.require(e.Decision.Verdict == want, "evaluation %s is %s; want %s", e.ID, e.Decision.Verdict, want)
	return e
}

func (t *checker) accepts(request contracts.EvaluationRequest) contracts.Evaluation {
	return t.decide(request, contracts.VerdictAccepted)
}

func (t *checker) rejects(request contracts.EvaluationRequest) contracts.Evaluation {
	return t.decide(request, contracts.VerdictRejected)
}

func (t *checker) awaitDecision(id string) (e contracts.Evaluation) {
	t.eventually("evaluation "+id+" has a decision", func() bool {
		e = must[contracts.Evaluation](t.admin.get("~/evaluations/" + id + "?wait_ms=1000"))
		return e.Decision != nil
	})
	return e
}

func (t *checker) export(id string) contracts.Export {
	return must[contracts.Export](t.admin.get("~/evaluations/" + id + "/export"))
}

// release requires that a proposal is accepted, and publishes it.
func (t *checker) release(request contracts.EvaluationRequest) contracts.Release {
	return must[contracts.Release](t.admin.publish(t.accepts(request)))
}

func (t *checker) ship(source scripted.Source, tags ...string) contracts.Release {
	return t.release(t.proposal(source, tags...))
}

func (t *checker) rollback(to int) contracts.Release {
	return must[contracts.Release](t.admin.rollback(to))
}

func (t *checker) revoke(release contracts.Release) { must[contracts.Tool](t.admin.revoke(release)) }

func (t *checker) setPolicy(spec contracts.PolicySpec) {
	must[contracts.PolicyStatus](t.admin.setPolicy(spec))
}

// history is the tool's releases, newest first.
func (t *checker) history() []contracts.Release {
	return items[contracts.Release](t.admin.get("~/tools/tool/releases"))
}

func (t *checker) pushed(request contracts.PushRequest) contracts.Artifact {
	return must[contracts.Artifact](t.admin.push(tool, request))
}

func (t *checker) artifact(sum digest.Digest) contracts.Artifact {
	return must[contracts.Artifact](t.admin.get("~/tools/tool/artifacts/" + string(sum)))
}
