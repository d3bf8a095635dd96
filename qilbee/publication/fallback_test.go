package publication_test

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/refserver"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
	"github.com/qilbee-tools/platform/storage"
	"github.com/qilbee-tools/platform/storage/sqlite"
)

// interposed runs a step, once, between the planning of a change that writes a kind and its commit.
type interposed struct {
	storage.Store
	kind string
	step atomic.Pointer[func()]
}

func (s *interposed) Commit(ctx context.Context, change storage.Change) error {
	if slices.ContainsFunc(change.Writes, func(r storage.Record) bool { return r.Kind == s.kind }) {
		if step := s.step.Swap(nil); step != nil {
			(*step)()
		}
	}
	return s.Store.Commit(ctx, change)
}

// startInterposed has a tool with two releases, the second of which is wrong about three.
func startInterposed(t *testing.T, kind string) (*rig, *interposed) {
	t.Parallel()
	db := must(sqlite.Open(t.Context(), t.TempDir()+"/q.db"))
	t.Cleanup(func() { db.Close() })
	store := &interposed{Store: db, kind: kind}
	r := newRig(t, refserver.Config{Store: store})
	qilbeetest.Ship(t, r.Client, "f", double, two)
	qilbeetest.Ship(t, r.Client, "f", square, two)
	return r, store
}

func (r *rig) reviewOn(cases string) contracts.PolicySpec {
	suite := must(r.Client.CreateHoldout(r.Context(), proposal("", cases).Cases))
	return contracts.PolicySpec{
		Rule:   contracts.RuleSuite,
		Review: contracts.ReviewPolicy{Suite: suite.Digest, EveryMS: 3_600_000},
	}
}

func (r *rig) firstReview() contracts.Review {
	var reviews []contracts.Review
	sandboxtest.Eventually(r, "there is a review", func() bool {
		reviews = must(client.Collect(r.Client.Reviews(r.Context(), "f")))
		return len(reviews) > 0
	})
	return reviews[len(reviews)-1]
}

func TestASignalThatLosesARaceSparesTheFallback(t *testing.T) {
	r, store := startInterposed(t, "signal_request")
	must(r.Client.SetPolicy(t.Context(), "", contracts.PolicySpec{Rule: contracts.RuleSuite, SafetySignals: true}))
	request := contracts.SignalRequest{Reason: "unsafe"}
	store.step.Store(new(func() { must(r.Client.Signal(t.Context(), "f", "winner", request)) }))
	loser := must(r.Client.Signal(t.Context(), "f", "loser", request))
	if tool := must(r.Client.Tool(t.Context(), "f")); !loser.Repeated || len(tool.Revoked) != 1 ||
		tool.Release.Number != 3 {
		t.Errorf("the loser is %+v, and the tool %+v", loser, tool)
	}
}

func TestAReviewUnderAPolicyThatHasChangedRevokesNothing(t *testing.T) {
	r, store := startInterposed(t, "tool_review")
	strict, lenient := r.reviewOn(three), r.reviewOn(squared)
	store.step.Store(new(func() { must(r.Client.SetPolicy(t.Context(), "f", lenient)) }))
	must(r.Client.SetPolicy(t.Context(), "f", strict))
	review := r.firstReview()
	if tool := must(
		r.Client.Tool(t.Context(), "f"),
	); review.Verdict != contracts.VerdictAccepted || review.Policy != tool.Policy ||
		len(tool.Revoked) > 0 {
		t.Errorf("the review is %+v, and the tool %+v", review, tool)
	}
}

func TestAReviewDoesNotRunAReleaseWithoutItsSecrets(t *testing.T) {
	r := start(t)
	spec := r.reviewOn(three)
	must(r.Client.SetPolicy(t.Context(), "f", spec))
	request := proposal("import os\ndef run(n: int): return 4 if n == 2 else int(os.environ['SIX'])\n", two)
	request.Push.Secrets, request.Push.Grant = []string{"SIX"}, true
	must(
		r.Client.Publish(
			t.Context(), "f", contracts.PublishRequest{Decision: r.decide(request, contracts.VerdictAccepted).ID},
		),
	)
	if review := r.firstReview(); review.Verdict != contracts.VerdictIncomplete ||
		!strings.Contains(review.Obstacle, "--live-eval") {
		t.Errorf("the review is %+v", review)
	}

	spec.LiveEval = true
	policy := must(r.Client.SetPolicy(t.Context(), "f", spec)).Policy
	sandboxtest.Eventually(t, "a review finds the secret unset", func() bool {
		last := must(client.Collect(r.Client.Reviews(t.Context(), "f")))[0]
		return last.Policy == policy && last.Verdict == contracts.VerdictIncomplete && last.Findings.Tally.Unknown == 1
	})
	if tool := must(r.Client.Tool(t.Context(), "f")); len(tool.Revoked) > 0 {
		t.Errorf("it revoked %+v", tool.Revoked)
	}
}
