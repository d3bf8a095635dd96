package publication_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
)

// calling is a source that pins a child, and passes the case two.
func calling(child string) string {
	return fmt.Sprintf(
		"# /// script\n# [tool.qilbee]\n# calls = [%q]\n# ///\nfrom qilbee import call\ndef run(n: int): return call(%[1]q, {'n': n})\n",
		child,
	)
}

// shipChain releases leaf, and middle, which pins it. It returns the leaf's release.
func (r *rig) shipChain() contracts.Release {
	leaf := qilbeetest.Ship(r, r.Client, "leaf", double, two)
	qilbeetest.Ship(r, r.Client, "middle", calling("leaf"), two)
	return leaf
}

func (r *rig) revoke(entry contracts.Release) contracts.RevokeResult {
	return must(
		r.Client.Revoke(
			r.Context(), entry.Tool, contracts.RevokeRequest{Artifact: string(entry.Artifact), Reason: "unsafe"},
		),
	)
}

func (r *rig) publish(e contracts.Evaluation) (contracts.Release, error) {
	return r.Client.Publish(r.Context(), e.Tool, contracts.PublishRequest{Decision: e.ID})
}

func (r *rig) rollback(to int) (contracts.Release, error) {
	return r.Client.Rollback(r.Context(), "f", client.NewID(), contracts.RollbackRequest{To: to})
}

func (r *rig) expectNamed(child contracts.Release) func(any, error) {
	return func(_ any, err error) {
		r.Helper()
		if !errors.Is(err, contracts.ArtifactRevoked) ||
			!strings.Contains(err.Error(), child.Artifact.Short()+" of "+child.Tool) {
			r.Errorf("got %v, want a refusal that names %s", err, child.Tool)
		}
	}
}

func TestARevisionThatPinsARevokedChildIsNotReleased(t *testing.T) {
	r := start(t)
	leaf := r.shipChain()
	qilbeetest.Ship(t, r.Client, "f", calling("middle"), two)
	qilbeetest.Ship(t, r.Client, "f", double, two)
	accepted := r.decide(proposal(calling("middle")+"# again", ""), contracts.VerdictAccepted)
	r.revoke(leaf)

	r.expectNamed(leaf)(r.publish(accepted))
	r.expectNamed(leaf)(r.rollback(1))
	r.expectNamed(leaf)(r.rollback(0))
	if outcome := r.outcomes(r.startMoveTo("patient", "Tokyo"))["middle"]; !strings.Contains(
		outcome.Reason, "of leaf",
	) {
		t.Errorf("the move gave %+v", outcome)
	}
}

func TestARollbackSkipsAReleaseThatPinsARevokedChild(t *testing.T) {
	r := start(t)
	leaf := r.shipChain()
	for _, source := range []string{double, calling("middle"), square} {
		qilbeetest.Ship(t, r.Client, "f", source, two)
	}
	r.revoke(leaf)
	if restored := must(r.rollback(0)); restored.Restores != 1 {
		t.Errorf("rolling back gave %+v", restored)
	}
}

func TestAChildsRevocationWinsItsRaceWithARelease(t *testing.T) {
	// Each starts with f at release 4, after release 3 pinned the leaf, and has the leaf revoked just before it commits.
	for name, change := range map[string]func(r *rig, leaf contracts.Release){
		"publish": func(r *rig, leaf contracts.Release) {
			r.expectNamed(leaf)(r.publish(r.decide(proposal(calling("middle"), ""), contracts.VerdictAccepted)))
		},
		"rollback": func(r *rig, leaf contracts.Release) { r.expectNamed(leaf)(r.rollback(3)) },
		"fallback": func(r *rig, _ contracts.Release) {
			must(r.Client.SetPolicy(r.Context(), "f", contracts.PolicySpec{Rule: contracts.RuleSuite, SafetySignals: true}))
			if to := must(r.Client.Signal(r.Context(), "f", "s", contracts.SignalRequest{Reason: "unsafe"})).Fallback.Fallback.To; to != 2 {
				r.Errorf("it fell back to release %d", to)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			r, store := startInterposed(t, "release")
			leaf := r.shipChain()
			qilbeetest.Ship(t, r.Client, "f", calling("middle"), two)
			qilbeetest.Ship(t, r.Client, "f", double+"# newest", two)
			store.step.Store(new(func() { r.revoke(leaf) }))
			change(r, leaf)
		})
	}
}

func TestAChildsRevocationWinsItsRaceWithAMove(t *testing.T) {
	r, store := startInterposed(t, "release")
	leaf := qilbeetest.Ship(t, r.Client, "leaf", double, two)
	r.profileLike("patient", "other", func(spec *contracts.ProfileSpec) { spec.TimeZone = "Asia/Seoul" })
	request := proposal(calling("leaf"), "")
	request.Push.Profile, request.Push.Grant = "other", true
	must(r.publish(r.decide(request, contracts.VerdictAccepted)))

	store.step.Store(new(func() { r.revoke(leaf) }))
	if outcome := r.outcomes(r.startMoveTo("other", "Tokyo"))["f"]; outcome.Moved ||
		!strings.Contains(outcome.Reason, "of leaf") {
		t.Errorf("the move gave %+v", outcome)
	}
}

func TestAFallbackSkipsAReleaseThatPinsWhatTheSignalRevokes(t *testing.T) {
	r := start(t)
	must(r.Client.SetPolicy(t.Context(), "f", contracts.PolicySpec{Rule: contracts.RuleSuite, SafetySignals: true}))
	qilbeetest.Ship(t, r.Client, "f", double, two)
	qilbeetest.Ship(t, r.Client, "middle", calling("f"), two)
	qilbeetest.Ship(t, r.Client, "f", calling("middle"), two)
	must(r.rollback(1))
	if signal := must(
		r.Client.Signal(t.Context(), "f", "s", contracts.SignalRequest{Reason: "unsafe"}),
	); !signal.Stopped {
		t.Errorf("it fell back to %+v", signal.Fallback)
	}
}

func TestRevokingNamesTheToolsThatItBreaks(t *testing.T) {
	r := start(t)
	must(r.Client.SetPolicy(t.Context(), "", contracts.PolicySpec{Rule: contracts.RuleSuite, SafetySignals: true}))
	leaf := r.shipChain()
	qilbeetest.Ship(t, r.Client, "top", calling("middle"), two)
	qilbeetest.Ship(t, r.Client, "leaf", square, two)
	qilbeetest.Ship(t, r.Client, "newer", calling("leaf"), two)

	if breaks := r.revoke(leaf).Breaks; !slices.Equal(breaks, []string{"middle", "top"}) {
		t.Errorf("the revocation breaks %v", breaks)
	}
	if breaks := must(
		r.Client.Signal(t.Context(), "leaf", "s", contracts.SignalRequest{Reason: "unsafe"}),
	).Breaks; !slices.Equal(breaks, []string{"newer"}) {
		t.Errorf("the signal breaks %v", breaks)
	}
}
