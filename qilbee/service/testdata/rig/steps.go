package rig

import (
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
)

// ProfileLike copies a profile, with a change.
func (r *Rig) ProfileLike(model, name string, change func(*contracts.ProfileSpec)) {
	for profile := range r.Client.Profiles(r.Context()) {
		if profile.Name == model {
			change(&profile.Spec)
			Must(r.Client.CreateProfile(r.Context(), name, contracts.ProfileRequest{Spec: profile.Spec}))
		}
	}
}

// StartMove retires one profile for another.
func (r *Rig) StartMove(from, to string) contracts.Move {
	return Must(r.Client.Move(
		r.Context(), client.NewID(), contracts.MoveRequest{Profiles: []contracts.Replacement{{From: from, To: to}}},
	))
}

// StartMoveTo moves from a profile to its copy in a city of Asia.
func (r *Rig) StartMoveTo(from, city string) contracts.Move {
	r.ProfileLike(from, city, func(spec *contracts.ProfileSpec) { spec.TimeZone = "Asia/" + city })
	return r.StartMove(from, city)
}

// Outcomes waits for a move, and gives what became of each tool by its name.
func (r *Rig) Outcomes(move contracts.Move) map[string]contracts.MoveOutcome {
	for move.FinishedAt.IsZero() {
		move = Must(r.Client.MoveStatus(r.Context(), move.ID, time.Minute))
	}
	found := map[string]contracts.MoveOutcome{}
	for _, outcome := range Must(client.Collect(r.Client.MoveOutcomes(r.Context(), move.ID))) {
		found[outcome.Tool] = outcome
	}
	if move.Moved+move.LeftBehind != len(found) {
		r.Errorf("the move is %+v, with %d outcomes", move, len(found))
	}
	return found
}

// ShipChain releases leaf, and middle, which pins it. It returns the leaf's release.
func (r *Rig) ShipChain() contracts.Release {
	leaf := qilbeetest.Ship(r, r.Client, "leaf", Double, Two)
	qilbeetest.Ship(r, r.Client, "middle", Calling("leaf"), Two)
	return leaf
}

// Revoke revokes a release's artifact.
func (r *Rig) Revoke(entry contracts.Release) contracts.RevokeResult {
	return Must(r.Client.Revoke(
		r.Context(), entry.Tool, contracts.RevokeRequest{Artifact: string(entry.Artifact), Reason: "unsafe"},
	))
}

// Publish publishes an evaluation's decision.
func (r *Rig) Publish(e contracts.Evaluation) (contracts.Release, error) {
	return r.Client.Publish(r.Context(), e.Tool, contracts.PublishRequest{Decision: e.ID})
}

// Rollback rolls f back to a release, or with 0, to the revision before.
func (r *Rig) Rollback(to int) (contracts.Release, error) {
	return r.Client.Rollback(r.Context(), "f", client.NewID(), contracts.RollbackRequest{To: to})
}
