package release_test

import (
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/qilbee/service/testdata/rig"
	"github.com/qilbee-tools/platform/refserver"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
	"github.com/qilbee-tools/platform/storage/postgres"
	"github.com/qilbee-tools/platform/storage/postgres/postgrestest"
)

func TestEachStepTakesItsOwnCapability(t *testing.T) {
	r := rig.Start(t)
	evaluator, publisher := r.KeyWith(contracts.CanEvaluate), r.KeyWith(contracts.CanPublish)
	request := rig.Proposal(rig.Double, rig.Two)
	r.ExpectRefusal(contracts.Forbidden)(evaluator.Evaluate(t.Context(), "e", request))
	rig.Must(r.KeyWith(contracts.CanDevelop).Push(t.Context(), "f", *request.Push))
	request.Push = nil
	rig.Must(evaluator.Decide(t.Context(), rig.Must(evaluator.Evaluate(t.Context(), "e", request)), nil))
	r.ExpectRefusal(contracts.Forbidden)(evaluator.Publish(t.Context(), "f", contracts.PublishRequest{Decision: "e"}))
	if released := rig.Must(
		publisher.Publish(t.Context(), "f", contracts.PublishRequest{Decision: "e"}),
	); released.Number != 1 {
		t.Errorf("the release is %+v", released)
	}
}

func TestWritesAreSafeToRepeat(t *testing.T) {
	r := rig.Start(t)
	first := qilbeetest.Ship(t, r.Client, "f", rig.Square, rig.Two)
	qilbeetest.Ship(t, r.Client, "f", rig.Double, rig.Two)
	for range 2 {
		if again := qilbeetest.Ship(t, r.Client, "f", rig.Double+"#", rig.Two); again.Number != 3 {
			t.Errorf("shipping gave release %d", again.Number)
		}
	}
	for range 2 {
		if restored := rig.Must(
			r.Client.Rollback(t.Context(), "f", "undo", contracts.RollbackRequest{}),
		); restored.Number != 4 ||
			restored.Restores != 2 {
			t.Errorf("rolling back gave %+v", restored)
		}
	}
	r.ExpectRefusal(contracts.AlreadyPublished)(
		r.Client.Publish(t.Context(), "f", contracts.PublishRequest{Decision: first.Decision}),
	)

	rig.Must(
		r.Client.Revoke(t.Context(), "f", contracts.RevokeRequest{Artifact: first.Artifact.Short(), Reason: "unsafe"}),
	)
	r.ExpectRefusal(contracts.ArtifactRevoked)(
		r.Client.Rollback(t.Context(), "f", "far", contracts.RollbackRequest{To: 1}),
	)
	r.ExpectRefusal(contracts.ArtifactRevoked)(r.Begin(rig.Proposal(rig.Square, rig.Two)))
}

func TestOfRacingChangesOneWins(t *testing.T) {
	t.Parallel()
	store := rig.Must(postgres.Open(t.Context(), postgrestest.URL(t)))
	t.Cleanup(func() { store.Close() })
	r := rig.New(t, refserver.Config{Store: store})
	qilbeetest.Ship(t, r.Client, "f", rig.Square, rig.Two)
	qilbeetest.Ship(t, r.Client, "f", rig.Double, rig.Two)

	var changes []func() (contracts.Release, error)
	for i := range 4 {
		accepted := r.Decide(rig.Proposal(fmt.Sprint(rig.Double, "#", i), ""), contracts.VerdictAccepted)
		changes = append(changes,
			func() (contracts.Release, error) {
				return r.Client.Publish(t.Context(), "f", contracts.PublishRequest{Decision: accepted.ID})
			},
			func() (contracts.Release, error) {
				return r.Client.Rollback(
					t.Context(), "f", client.NewID(), contracts.RollbackRequest{ExpectedRelease: 2},
				)
			})
	}
	var wins atomic.Int64
	var group sync.WaitGroup
	for _, change := range changes {
		group.Go(func() {
			if _, err := change(); err == nil {
				wins.Add(1)
			} else if !contracts.IsAny(err, contracts.DecisionStale, contracts.ReleaseMismatch) {
				t.Error(err)
			}
		})
	}
	group.Wait()
	if history := rig.Must(client.Collect(r.Client.Releases(t.Context(), "f"))); wins.Load() != 1 || len(history) != 3 {
		t.Errorf("%d changes won, and the history is %+v", wins.Load(), history)
	}
}
