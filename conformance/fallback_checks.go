package conformance

import (
	"time"

	"github.com/qilbee-tools/platform/conformance/internal/scripted"
	"github.com/qilbee-tools/platform/contracts"
)

func (c caller) signal(id string, request contracts.SignalRequest) answer {
	request.Reason = "conformance"
	return c.send("PUT ~/tools/tool/signals/"+id, request)
}

// reviews are the tool's, newest first.
func (c caller) reviews() []contracts.Review {
	return items[contracts.Review](c.retry("GET ~/tools/tool/reviews", nil))
}

// reviewPolicy returns a policy whose review suite has a case for each tag.
func (t *checker) reviewPolicy(every time.Duration, tags ...string) contracts.PolicySpec {
	suite := t.admin.storeSuite(t.cases(tags...))
	return contracts.PolicySpec{
		Rule:   contracts.RuleSuite,
		Review: contracts.ReviewPolicy{Suite: suite.Digest, EveryMS: every.Milliseconds()},
	}
}

// awaitReviews requires that a release gets at least count reviews, all with one verdict, and returns the last.
func (t *checker) awaitReviews(release, count int, want contracts.Verdict) contracts.Review {
	var reviews []contracts.Review
	t.eventually(numbered("there are enough reviews of release", release), func() bool {
		reviews = filter(t.admin.reviews(), func(r contracts.Review) bool { return r.Release == release })
		return len(reviews) >= count
	})
	for _, review := range reviews {
		t.require(review.Verdict == want && review.Findings != nil,
			"an auditor is shown %s; want %s, with findings", t.encode(review), want)
	}
	return reviews[0]
}

// fellBack requires that the current release has a number, and is a fallback to another, which calls then run.
func (t *checker) fellBack(number int, to contracts.Release, cause contracts.RevocationCause) {
	current := t.history()[0]
	t.require(current.Number == number && current.Artifact == to.Artifact && current.Decision == to.Decision &&
		current.Fallback.Cause == cause,
		"the tool is at %s; want release %d, a fallback to release %d", t.encode(current), number, to.Number)
	for _, gateway := range t.gateways() {
		ran := gateway.succeeds(t.name()).ArtifactDigest
		t.require(ran == to.Artifact, "a call ran %s; want the fallback, %s", ran, to.Artifact)
	}
}

func safetySignal(t *checker) {
	first := t.install()
	second := t.ship(scripted.Source{Revision: "second"})
	t.ship(scripted.Source{Revision: "third"})
	t.admin.succeeds("of-third")
	t.ship(scripted.Source{Revision: "fourth"})
	monitor := t.key("monitor", contracts.CanSafety)
	publisher := t.key("publisher", contracts.CanPublish)
	current := contracts.SignalRequest{}
	monitor.signal("once", current).refused(contracts.NotGranted)
	t.setPolicy(contracts.PolicySpec{Rule: contracts.RuleSuite, SafetySignals: true})
	publisher.signal("once", current).refused(contracts.Forbidden)

	late := must[contracts.Signal](monitor.signal("late", contracts.SignalRequest{Invocation: "of-third"}))
	t.require(late.Fallback == nil && len(t.history()) == 4, "a late signal moved the release: %s", t.encode(late))
	for range 2 {
		must[contracts.Signal](monitor.signal("once", current))
		t.fellBack(5, second, contracts.CauseSignal)
	}
	aboutSecond := contracts.SignalRequest{Artifact: string(second.Artifact)}
	monitor.signal("once", aboutSecond).refused(contracts.IdempotencyConflict)

	t.together(4, func(i int) {
		must[contracts.Signal](t.gateway(i).signal(numbered("racer", i), aboutSecond))
	})
	t.fellBack(6, first, contracts.CauseSignal)

	last := must[contracts.Signal](monitor.signal("last", current))
	t.require(last.Stopped && last.Fallback == nil, "with nothing to fall back to, a signal gives %s", t.encode(last))
	t.admin.call("stopped", "").refused(contracts.ArtifactRevoked)
}

func scheduledReview(t *checker) {
	t.install()
	t.admin.setPolicy(t.reviewPolicy(time.Hour, "base")).refused(contracts.InvalidCases)
	spec := t.reviewPolicy(time.Hour, "base", hiddenTag)
	t.admin.send("PUT ~/policy", spec).refused(contracts.InvalidRequest)
	t.setPolicy(spec)
	t.awaitReviews(1, 1, contracts.VerdictAccepted)

	first := t.history()[0]
	t.ship(revision(hiddenTag, scripted.Wrong))
	findings := *t.awaitReviews(2, 1, contracts.VerdictRejected).Findings
	t.require(findings.Tally == contracts.Tally{Failed: 1} && findings.LeftOut == 1,
		"the findings are %s; want 1 failed and 1 left out", t.encode(findings))
	t.fellBack(3, first, contracts.CauseReview)
	t.awaitReviews(3, 1, contracts.VerdictAccepted)
	t.dispatched(hiddenTag, 3)

	reader := t.key("reader", contracts.CanRead)
	for _, review := range reader.reviews() {
		t.require(review.Verdict != "" && review.Findings == nil,
			"a key without audit is shown %s; want the verdict alone", t.encode(review))
	}
	reader.status(findings.Misses[0].Invocation).refused(contracts.NotFound)

	spec.Review.EveryMS = time.Second.Milliseconds()
	t.setPolicy(spec)
	t.awaitReviews(3, 3, contracts.VerdictAccepted)
	t.setPolicy(plainPolicy)
}

func reviewNeedsEvidence(t *checker) {
	t.install()
	t.ship(scripted.Source{
		Revision: "unlucky",
		On:       map[string]scripted.Action{"lost": scripted.Lose, "starved": scripted.Starve},
	})
	t.setPolicy(t.reviewPolicy(time.Hour, "lost", "starved"))
	t.awaitReviews(2, 2, contracts.VerdictIncomplete)
	t.require(len(t.history()) == 2, "a review with no evidence of a failure moved the release")
	t.setPolicy(plainPolicy)

	networked := t.proposal(scripted.Source{Revision: "networked"})
	networked.Push.Profile = t.grantNetwork(tool)
	t.setPolicy(liveEvalPolicy)
	t.release(networked)
	spec := t.reviewPolicy(time.Hour, hiddenTag)
	t.admin.setPolicy(spec).refused(contracts.NotGranted)
	spec.LiveEval = true
	t.admin.setPolicy(spec).refused(contracts.ReferenceMismatch)
}

func reviewSurvivesACrash(t *checker) {
	first := t.install()
	t.ship(scripted.Source{
		Revision: "second",
		On:       map[string]scripted.Action{"missed": scripted.Wrong, "held": scripted.Hold},
	})
	t.setPolicy(t.reviewPolicy(time.Hour, "missed", "held"))
	t.awaitDispatch("held")
	t.crash(t.confirmDown)
	t.executor.Finish("held")
	t.awaitReviews(2, 1, contracts.VerdictRejected)
	t.fellBack(3, first, contracts.CauseReview)
	t.awaitReviews(3, 1, contracts.VerdictAccepted)
	for _, tag := range []string{"missed", "held"} {
		t.require(t.executor.Ran(tag) == 2, "a case ran %d times; want once for each release", t.executor.Ran(tag))
	}
}
