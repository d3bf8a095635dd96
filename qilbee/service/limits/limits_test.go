package limits_test

import (
	"bytes"
	"strings"
	"testing"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
	"github.com/qilbee-tools/platform/qilbee/quota"
	"github.com/qilbee-tools/platform/qilbee/service/testdata/rig"
	"github.com/qilbee-tools/platform/refserver"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
	"github.com/qilbee-tools/platform/storage"
)

func calls(limit int64) contracts.LimitsRequest { return contracts.LimitsRequest{Calls: &limit} }

func storedBytes(limit int64) contracts.LimitsRequest {
	return contracts.LimitsRequest{StoredBytes: &limit}
}

func TestOnlyTheOperatorLoosens(t *testing.T) {
	w, ctx := start(t, refserver.Config{}), t.Context()
	w.limit(calls(10))
	w.limit(calls(10))
	w.ExpectRefusal(contracts.Forbidden)(w.acme.SetLimits(ctx, "acme", calls(11)))
	w.ExpectRefusal(contracts.Forbidden)(w.acme.SetLimits(ctx, "operator", calls(0)))
	got := rig.Must(w.acme.SetLimits(ctx, "acme", calls(0))).Quotas
	if len(got) != 2 || got[0].SetBy != "operator/admin" || !got[0].ByOperator || got[1].ByOperator {
		t.Errorf("the quotas are %+v", got)
	}
	w.ExpectRefusal(contracts.QuotaExceeded)(w.call(w.acme, "a", "absent"))
	w.ExpectRefusal(contracts.NotFound)(w.call(w.Client, "a", "absent"))
	if own, its := w.audited(w.Client, "limits.set"), w.audited(w.acme, "limits.set"); own != [2]int{1, 0} ||
		its != [2]int{4, 2} {
		t.Errorf("the operator's log has %v, and the tenant's %v", own, its)
	}
	if hosted := rig.Must(w.Client.SetLimits(ctx, "hosted", calls(1))); !hosted.Unseen || len(hosted.Quotas) != 1 {
		t.Errorf("a tenant that has yet to sign in has %+v", hosted)
	}

	record := rig.Must(w.store.Get(ctx, storage.Key{Kind: "quota", ID: "acme"}))
	record.Value = []byte("{")
	rig.Must(0, w.store.Commit(ctx, storage.Change{Writes: []storage.Record{record}}))
	w.ExpectRefusal(contracts.Forbidden)(w.acme.SetLimits(ctx, "acme", calls(99)))
	w.limit(calls(10))
	w.ExpectRefusal(contracts.NotFound)(w.call(w.acme, "a", "absent"))
}

func TestAQuotaHoldsAtEveryGateway(t *testing.T) {
	w, ctx := start(t, refserver.Config{}), t.Context()
	release := qilbeetest.Ship(t, w.acme, "f", rig.Double, rig.Two) // which is one call
	other := w.anotherGateway()
	ends := w.limit(calls(3)).Quotas[0].ResetsAt
	rig.Must(w.call(w.acme, "a", "f"))
	rig.Must(w.call(other, "b", "f"))
	w.awaitUse(3)
	w.await(other, contracts.QuotaExceeded)
	w.await(w.acme, contracts.QuotaExceeded)

	_, err := w.call(w.anotherGateway(), "c", "f")
	w.ExpectRefusal(contracts.QuotaExceeded)(nil, err)
	if want := "with 3 used: it resets at " + ends.Format(time.RFC3339); !strings.Contains(err.Error(), want) {
		t.Errorf("a server that has just started says %v", err)
	}
	w.ExpectRefusal(contracts.NotFound)(w.acme.Status(ctx, "c", 0))
	w.ExpectRefusal(contracts.QuotaExceeded)(w.acme.Push(ctx, "f", contracts.PushRequest{Source: rig.Square}))
	w.ExpectRefusal(contracts.QuotaExceeded)(w.acme.DryRun(ctx, "d", rig.Proposal(rig.Square, rig.Two), nil))
	w.ExpectRefusal(contracts.QuotaExceeded)(
		w.acme.Develop(ctx, "d", contracts.DevelopmentRequest{Tool: "g", Objective: "double n"}),
	)
	if repeat := rig.Must(w.call(other, "a", "f")); string(repeat.Output) != "4" {
		t.Errorf("a repeat gave %+v", repeat)
	}
	rig.Must(w.acme.Revoke(ctx, "f", contracts.RevokeRequest{Artifact: string(release.Artifact), Reason: "unsafe"}))
	rig.Must(w.acme.Erase(ctx, "acme", "e", contracts.ErasureRequest{Scope: "default", Invocation: "a"}))

	w.store.unreadable.Store(true)
	sandboxtest.Eventually(t, "refreshes fail", func() bool { return w.store.failedReads.Load() >= 6 })
	w.ExpectRefusal(contracts.QuotaExceeded)(w.call(other, "c", "f"))
	w.store.unreadable.Store(false)

	w.store.ahead.Store(int64(time.Until(ends)))
	w.await(other, contracts.NotFound)
}

func TestWorkUnderWayGoesOn(t *testing.T) {
	w, ctx, marker := start(t, refserver.Config{}), t.Context(), sandboxtest.NewMarker()
	qilbeetest.Ship(t, w.acme, "leaf", rig.Double, rig.Two)
	source := strings.Replace(
		rig.Calling("leaf"),
		"): return",
		"):\n    if n == 3: "+marker.Raise()+".wait()\n    return",
		1,
	)
	e := rig.Must(w.acme.Evaluate(ctx, "e", rig.Proposal(source, rig.Two+rig.Three)))
	sandboxtest.Eventually(t, "the case runs", marker.Raised)
	w.limit(contracts.LimitsRequest{Calls: new(int64), CPUMS: new(int64), StoredBytes: new(int64)})
	marker.Lower()
	if decided := rig.Must(w.acme.Decide(ctx, e, nil)).Decision; decided.Verdict != contracts.VerdictAccepted {
		t.Errorf("the decision is %+v", decided)
	}
	rig.Must(w.acme.Publish(ctx, "f", contracts.PublishRequest{Decision: e.ID}))
}

func TestStorageReplacesTheQuotaOnFiles(t *testing.T) {
	w := start(t, refserver.Config{Limits: quota.Limits{StoredBytes: 1000}})
	upload := func(size int) (contracts.File, error) {
		return w.acme.Upload(t.Context(), "zeros", bytes.NewReader(make([]byte, size)))
	}
	rig.Must(w.acme.SetLimits(t.Context(), "acme", storedBytes(1<<30)))
	w.ExpectRefusal(contracts.LimitExceeded)(upload(2000))
	w.limit(storedBytes(3000))
	rig.Must(upload(2000))
	w.ExpectRefusal(contracts.QuotaExceeded)(upload(1001))
	rig.Must(upload(1000))
	w.await(w.acme, contracts.QuotaExceeded)
	w.limit(contracts.LimitsRequest{Remove: contracts.Resources()})
	w.ExpectRefusal(contracts.LimitExceeded)(upload(1))
}
