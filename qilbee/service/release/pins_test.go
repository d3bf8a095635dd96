package release_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/service/testdata/rig"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
)

func expectNamed(r *rig.Rig, child contracts.Release) func(any, error) {
	return func(_ any, err error) {
		r.Helper()
		if !errors.Is(err, contracts.ArtifactRevoked) ||
			!strings.Contains(err.Error(), child.Artifact.Short()+" of "+child.Tool) {
			r.Errorf("got %v, want a refusal that names %s", err, child.Tool)
		}
	}
}

func TestARevisionThatPinsARevokedChildIsNotReleased(t *testing.T) {
	r := rig.Start(t)
	leaf := r.ShipChain()
	qilbeetest.Ship(t, r.Client, "f", rig.Calling("middle"), rig.Two)
	qilbeetest.Ship(t, r.Client, "f", rig.Double, rig.Two)
	accepted := r.Decide(rig.Proposal(rig.Calling("middle")+"# again", ""), contracts.VerdictAccepted)
	r.Revoke(leaf)

	expectNamed(r, leaf)(r.Publish(accepted))
	expectNamed(r, leaf)(r.Rollback(1))
	expectNamed(r, leaf)(r.Rollback(0))
	if outcome := r.Outcomes(r.StartMoveTo("patient", "Tokyo"))["middle"]; !strings.Contains(
		outcome.Reason, "of leaf",
	) {
		t.Errorf("the move gave %+v", outcome)
	}
}

func TestARollbackSkipsAReleaseThatPinsARevokedChild(t *testing.T) {
	r := rig.Start(t)
	leaf := r.ShipChain()
	for _, source := range []string{rig.Double, rig.Calling("middle"), rig.Square} {
		qilbeetest.Ship(t, r.Client, "f", source, rig.Two)
	}
	r.Revoke(leaf)
	if restored := rig.Must(r.Rollback(0)); restored.Restores != 1 {
		t.Errorf("rolling back gave %+v", restored)
	}
}

func TestAChildsRevocationWinsItsRaceWithARelease(t *testing.T) {
	// Each starts with f at release 4, after release 3 pinned the leaf, and has the leaf revoked just before it commits.
	for name, change := range map[string]func(r *rig.Rig, leaf contracts.Release){
		"publish": func(r *rig.Rig, leaf contracts.Release) {
			expectNamed(r, leaf)(r.Publish(r.Decide(rig.Proposal(rig.Calling("middle"), ""), contracts.VerdictAccepted)))
		},
		"rollback": func(r *rig.Rig, leaf contracts.Release) { expectNamed(r, leaf)(r.Rollback(3)) },
		"fallback": func(r *rig.Rig, _ contracts.Release) {
			rig.Must(r.Client.SetPolicy(r.Context(), "f", contracts.PolicySpec{Rule: contracts.RuleSuite, SafetySignals: true}))
			if to := rig.Must(r.Client.Signal(r.Context(), "f", "s", contracts.SignalRequest{Reason: "unsafe"})).Fallback.Fallback.To; to != 2 {
				r.Errorf("it fell back to release %d", to)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			r, store := rig.StartInterposed(t, "release")
			leaf := r.ShipChain()
			qilbeetest.Ship(t, r.Client, "f", rig.Calling("middle"), rig.Two)
			qilbeetest.Ship(t, r.Client, "f", rig.Double+"# newest", rig.Two)
			store.Step.Store(new(func() { r.Revoke(leaf) }))
			change(r, leaf)
		})
	}
}

func TestAFallbackSkipsAReleaseThatPinsWhatTheSignalRevokes(t *testing.T) {
	r := rig.Start(t)
	rig.Must(r.Client.SetPolicy(t.Context(), "f", contracts.PolicySpec{Rule: contracts.RuleSuite, SafetySignals: true}))
	qilbeetest.Ship(t, r.Client, "f", rig.Double, rig.Two)
	qilbeetest.Ship(t, r.Client, "middle", rig.Calling("f"), rig.Two)
	qilbeetest.Ship(t, r.Client, "f", rig.Calling("middle"), rig.Two)
	rig.Must(r.Rollback(1))
	if signal := rig.Must(
		r.Client.Signal(t.Context(), "f", "s", contracts.SignalRequest{Reason: "unsafe"}),
	); !signal.Stopped {
		t.Errorf("it fell back to %+v", signal.Fallback)
	}
}

func TestRevokingNamesTheToolsThatItBreaks(t *testing.T) {
	r := rig.Start(t)
	rig.Must(r.Client.SetPolicy(t.Context(), "", contracts.PolicySpec{Rule: contracts.RuleSuite, SafetySignals: true}))
	leaf := r.ShipChain()
	qilbeetest.Ship(t, r.Client, "top", rig.Calling("middle"), rig.Two)
	qilbeetest.Ship(t, r.Client, "leaf", rig.Square, rig.Two)
	qilbeetest.Ship(t, r.Client, "newer", rig.Calling("leaf"), rig.Two)

	if breaks := r.Revoke(leaf).Breaks; !slices.Equal(breaks, []string{"middle", "top"}) {
		t.Errorf("the revocation breaks %v", breaks)
	}
	if breaks := rig.Must(
		r.Client.Signal(t.Context(), "leaf", "s", contracts.SignalRequest{Reason: "unsafe"}),
	).Breaks; !slices.Equal(breaks, []string{"newer"}) {
		t.Errorf("the signal breaks %v", breaks)
	}
}
