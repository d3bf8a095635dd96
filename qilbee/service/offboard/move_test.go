package offboard_test

import (
	"testing"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
)

func TestAMovePassesOverSuspendedAndDeletedTenants(t *testing.T) {
	t.Parallel()
	ctx, s := t.Context(), qilbeetest.Start(t, qilbeetest.Options{})
	tenants := map[string]*client.Client{}
	for _, name := range []string{"suspended", "deleted"} {
		tenants[name] = s.Connect(t, must(s.Client.CreateTenant(ctx, name)).Token, "")
		qilbeetest.Ship(t, tenants[name], "one", "def one(): return 1", `{"input": {}, "expected": 1}`)
	}
	must(s.Client.DeleteTenant(ctx, "deleted"))
	must(s.Client.SuspendTenant(ctx, "suspended"))
	must(s.Client.TenantDeletion(ctx, "deleted", time.Minute))

	old := must(client.Collect(s.Client.Profiles(ctx)))[0]
	old.Spec.HashSeed++
	must(s.Client.CreateProfile(ctx, "new", contracts.ProfileRequest{Spec: old.Spec}))
	must(
		s.Client.Move(
			ctx,
			"move",
			contracts.MoveRequest{Profiles: []contracts.Replacement{{From: old.Name, To: "new"}}},
		),
	)
	if m := must(
		s.Client.MoveStatus(ctx, "move", time.Minute),
	); m.FinishedAt.IsZero() || m.Moved > 0 ||
		m.LeftBehind != 1 {
		t.Errorf("the move is %+v", m)
	}

	must(s.Client.ResumeTenant(ctx, "suspended"))
	sandboxtest.Eventually(t, "the resumed tenant's tool has moved", func() bool {
		return must(tenants["suspended"].Tool(ctx, "one")).Release.MovedFrom > 0
	})
	checkIntegrity(t, s)
}
