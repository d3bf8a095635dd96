package review_test

import (
	"strings"
	"testing"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/qilbee/service/testdata/rig"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
)

func reviewOn(r *rig.Rig, cases string) contracts.PolicySpec {
	suite := rig.Must(r.Client.CreateHoldout(r.Context(), rig.Proposal("", cases).Cases))
	return contracts.PolicySpec{
		Rule:   contracts.RuleSuite,
		Review: contracts.ReviewPolicy{Suite: suite.Digest, EveryMS: 3_600_000},
	}
}

func firstReview(r *rig.Rig) contracts.Review {
	var reviews []contracts.Review
	sandboxtest.Eventually(r, "there is a review", func() bool {
		reviews = rig.Must(client.Collect(r.Client.Reviews(r.Context(), "f")))
		return len(reviews) > 0
	})
	return reviews[len(reviews)-1]
}

func TestAReviewUnderAPolicyThatHasChangedRevokesNothing(t *testing.T) {
	r, store := rig.StartInterposed(t, "tool_review")
	strict, lenient := reviewOn(r, rig.Three), reviewOn(r, rig.Squared)
	store.Step.Store(new(func() { rig.Must(r.Client.SetPolicy(t.Context(), "f", lenient)) }))
	rig.Must(r.Client.SetPolicy(t.Context(), "f", strict))
	review := firstReview(r)
	if tool := rig.Must(
		r.Client.Tool(t.Context(), "f"),
	); review.Verdict != contracts.VerdictAccepted || review.Policy != tool.Policy ||
		len(tool.Revoked) > 0 {
		t.Errorf("the review is %+v, and the tool %+v", review, tool)
	}
}

func TestAReviewDoesNotRunAReleaseWithoutItsSecrets(t *testing.T) {
	r := rig.Start(t)
	spec := reviewOn(r, rig.Three)
	rig.Must(r.Client.SetPolicy(t.Context(), "f", spec))
	request := rig.Proposal("import os\ndef run(n: int): return 4 if n == 2 else int(os.environ['SIX'])\n", rig.Two)
	request.Push.Secrets, request.Push.Grant = []string{"SIX"}, true
	rig.Must(r.Client.Publish(
		t.Context(), "f", contracts.PublishRequest{Decision: r.Decide(request, contracts.VerdictAccepted).ID},
	))
	if review := firstReview(r); review.Verdict != contracts.VerdictIncomplete ||
		!strings.Contains(review.Obstacle, "--live-eval") {
		t.Errorf("the review is %+v", review)
	}

	spec.LiveEval = true
	policy := rig.Must(r.Client.SetPolicy(t.Context(), "f", spec)).Policy
	sandboxtest.Eventually(t, "a review finds the secret unset", func() bool {
		last := rig.Must(client.Collect(r.Client.Reviews(t.Context(), "f")))[0]
		return last.Policy == policy && last.Verdict == contracts.VerdictIncomplete && last.Findings.Tally.Unknown == 1
	})
	if tool := rig.Must(r.Client.Tool(t.Context(), "f")); len(tool.Revoked) > 0 {
		t.Errorf("it revoked %+v", tool.Revoked)
	}
}

// Load can only lengthen these times, so it cannot fail the test.
func TestAQuickReviewEndsNoSoonerThanASlowerOne(t *testing.T) {
	r := rig.Start(t)
	qilbeetest.Ship(t, r.Client, "f", rig.Double, rig.Two)
	spec, began := reviewOn(r, rig.Three), time.Now()
	rig.Must(r.Client.SetPolicy(t.Context(), "f", spec))
	if firstReview(r); time.Since(began) < 2*time.Second {
		t.Errorf("R6: its verdict showed after %v", time.Since(began))
	}
}
