package conformance

import (
	"net/http"
	"slices"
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
	return must[contracts.Page[contracts.Review]](c.t, c.persist("GET ~/tools/tool/reviews", nil)).Items
}

// reviewing returns a policy whose review suite has a case for each tag.
func (t *trial) reviewing(every time.Duration, tags ...string) contracts.PolicySpec {
	suite := must[contracts.SuiteInfo](
		t, t.owner().send("POST ~/suites", contracts.SuiteRequest{Cases: t.proposal(scripted.Source{}, tags...).Cases}),
	)
	return contracts.PolicySpec{
		Rule:   contracts.RuleSuite,
		Review: contracts.ReviewPolicy{Suite: suite.Digest, EveryMS: every.Milliseconds()},
	}
}

// reviewed requires that a release comes to have at least count reviews, all with one verdict, and returns the last.
func (t *trial) reviewed(release, count int, want contracts.Verdict) contracts.Review {
	var reviews []contracts.Review
	t.eventually(numbered("there are enough reviews of release", release), func() bool {
		reviews = slices.DeleteFunc(t.owner().reviews(), func(r contracts.Review) bool { return r.Release != release })
		return len(reviews) >= count
	})
	for _, review := range reviews {
		t.require(
			review.Verdict == want && review.Findings != nil, "an auditor is shown %s; want %s, with findings",
			t.encode(review), want,
		)
	}
	return reviews[0]
}

// fellBack requires that the current release has a number, and is a fallback to another, which calls then run.
func (t *trial) fellBack(number int, to contracts.Release, cause contracts.RevocationCause) {
	current := t.history()[0]
	t.require(
		current.Number == number && current.Artifact == to.Artifact && current.Decision == to.Decision &&
			current.Fallback.Cause == cause,
		"the tool is at %s; want release %d, a fallback to release %d",
		t.encode(current),
		number,
		to.Number,
	)
	for _, gateway := range t.gateways() {
		ran := gateway.call(t.name(), "").is(contracts.StateSucceeded).ArtifactDigest
		t.require(ran == to.Artifact, "a call ran %s; want the fallback, %s", ran, to.Artifact)
	}
}

func safetySignal(t *trial) {
	first := t.install(false)
	second := t.ship(scripted.Source{Revision: "second"})
	t.ship(scripted.Source{Revision: "third"})
	t.owner().call("of-third", "").is(contracts.StateSucceeded)
	t.ship(scripted.Source{Revision: "fourth"})
	monitor, _ := t.key("monitor", contracts.CanSafety)
	publisher, _ := t.key("publisher", contracts.CanPublish)
	current := contracts.SignalRequest{}
	monitor.signal("once", current).refused(http.StatusForbidden, contracts.NotGranted)
	must[contracts.PolicyStatus](
		t, t.owner().setPolicy(contracts.PolicySpec{Rule: contracts.RuleSuite, SafetySignals: true}),
	)
	publisher.signal("once", current).refused(http.StatusForbidden, contracts.Forbidden)

	late := must[contracts.Signal](t, monitor.signal("late", contracts.SignalRequest{Invocation: "of-third"}))
	t.require(late.Fallback == nil && len(t.history()) == 4, "a late signal moved the release: %s", t.encode(late))
	for range 2 {
		must[contracts.Signal](t, monitor.signal("once", current))
		t.fellBack(5, second, contracts.CauseSignal)
	}
	aboutSecond := contracts.SignalRequest{Artifact: string(second.Artifact)}
	monitor.signal("once", aboutSecond).refused(http.StatusConflict, contracts.IdempotencyConflict)

	gateways := t.gateways()
	t.together(4, func(i int) {
		must[contracts.Signal](t, gateways[i%len(gateways)].signal(numbered("racer", i), aboutSecond))
	})
	t.fellBack(6, first, contracts.CauseSignal)

	last := must[contracts.Signal](t, monitor.signal("last", current))
	t.require(last.Stopped && last.Fallback == nil, "with nothing to fall back to, a signal gives %s", t.encode(last))
	t.owner().call("stopped", "").refused(http.StatusConflict, contracts.ArtifactRevoked)
}

func scheduledReview(t *trial) {
	t.install(false)
	t.owner().setPolicy(t.reviewing(time.Hour, "base")).refused(http.StatusUnprocessableEntity, contracts.InvalidCases)
	spec := t.reviewing(time.Hour, "base", secret)
	t.owner().send("PUT ~/policy", spec).refused(http.StatusBadRequest, contracts.InvalidRequest)
	must[contracts.PolicyStatus](t, t.owner().setPolicy(spec))
	t.reviewed(1, 1, contracts.VerdictAccepted)

	first := t.history()[0]
	t.ship(revision(secret, scripted.Wrong))
	findings := *t.reviewed(2, 1, contracts.VerdictRejected).Findings
	t.require(
		findings.Tally == contracts.Tally{Failed: 1} && findings.LeftOut == 1,
		"the findings are %s; want 1 failed and 1 left out", t.encode(findings),
	)
	t.fellBack(3, first, contracts.CauseReview)
	t.reviewed(3, 1, contracts.VerdictAccepted)
	t.dispatched(secret, 3)

	reader, _ := t.key("reader", contracts.CanRead)
	for _, review := range reader.reviews() {
		t.require(
			review.Verdict != "" && review.Findings == nil, "a key without audit is shown %s; want the verdict alone",
			t.encode(review),
		)
	}
	reader.status(findings.Misses[0].Invocation).refused(http.StatusNotFound, contracts.NotFound)

	spec.Review.EveryMS = time.Second.Milliseconds()
	must[contracts.PolicyStatus](t, t.owner().setPolicy(spec))
	t.reviewed(3, 3, contracts.VerdictAccepted)
	t.stopReviews()
}

func (t *trial) stopReviews() {
	must[contracts.PolicyStatus](t, t.owner().setPolicy(contracts.PolicySpec{Rule: contracts.RuleSuite}))
}

func reviewNeedsEvidence(t *trial) {
	t.install(false)
	t.ship(scripted.Source{
		Revision: "unlucky",
		On:       map[string]scripted.Action{"lost": scripted.Lose, "starved": scripted.Starve},
	})
	must[contracts.PolicyStatus](t, t.owner().setPolicy(t.reviewing(time.Hour, "lost", "starved")))
	t.reviewed(2, 2, contracts.VerdictIncomplete)
	t.require(len(t.history()) == 2, "a review with no evidence of a failure moved the release")
	t.stopReviews()

	networked := t.proposal(scripted.Source{Revision: "networked"})
	networked.Push.Profile = t.openNetwork(tool)
	must[contracts.PolicyStatus](
		t, t.owner().setPolicy(contracts.PolicySpec{Rule: contracts.RuleSuite, LiveEval: true}),
	)
	must[contracts.Release](t, t.owner().publish(t.decide(networked, contracts.VerdictAccepted)))
	spec := t.reviewing(time.Hour, secret)
	t.owner().setPolicy(spec).refused(http.StatusForbidden, contracts.NotGranted)
	spec.LiveEval = true
	t.owner().setPolicy(spec).refused(http.StatusConflict, contracts.ReferenceMismatch)
}

func reviewSurvivesACrash(t *trial) {
	first := t.install(false)
	t.ship(scripted.Source{
		Revision: "second",
		On:       map[string]scripted.Action{"missed": scripted.Wrong, "held": scripted.Hold},
	})
	must[contracts.PolicyStatus](t, t.owner().setPolicy(t.reviewing(time.Hour, "missed", "held")))
	t.eventually("the review waits on a case", func() bool { return len(t.executor.Received("held")) > 0 })
	t.crash(t.confirmDown)
	t.executor.Finish("held")
	t.reviewed(2, 1, contracts.VerdictRejected)
	t.fellBack(3, first, contracts.CauseReview)
	t.reviewed(3, 1, contracts.VerdictAccepted)
	for _, tag := range []string{"missed", "held"} {
		t.require(t.executor.Ran(tag) == 2, "a case ran %d times; want once for each release", t.executor.Ran(tag))
	}
}
