package autorepair_test

import (
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
	"github.com/qilbee-tools/platform/storage"
)

func TestARepairWaitsForRoomInAQuota(t *testing.T) {
	r, ctx := newRig(t, &contracts.RepairBudget{}), t.Context()
	r.fail("bad", "")
	r.await(1, opened)
	must(r.Client.SetLimits(ctx, scope.Tenant, contracts.LimitsRequest{Calls: new(int64)}))
	r.startWorker(saying(fixed))
	r.await(1, ended)

	job := func() storage.Record {
		return must(r.store.Scan(ctx, storage.Query{Kind: "auto_repair", Tenant: scope.Tenant, Scope: scope.Scope, Limit: 1}))[0]
	}
	before := job().Version
	sandboxtest.Eventually(t, "the repair has met the quota", func() bool {
		now := job()
		return now.Due.IsZero() || now.Version >= before+3 // a whole turn is a claim and a postponement
	})
	must(r.Client.SetLimits(ctx, scope.Tenant, contracts.LimitsRequest{Remove: contracts.Resources()}))
	if d := r.await(1, decided); d.Decision == nil || d.Decision.Verdict != contracts.VerdictAccepted {
		t.Errorf("the repair is %s, with the decision %+v", d.State, d.Decision)
	}
}
