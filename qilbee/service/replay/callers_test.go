package replay

import (
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/service/feed"
	"github.com/qilbee-tools/platform/storage"
	"github.com/qilbee-tools/platform/storage/sqlite"
)

func TestABusyCallerHidesNoOther(t *testing.T) {
	store, err := sqlite.Open(t.Context(), t.TempDir()+"/q.db")
	if err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	plan := Plan{Namespace: contracts.Namespace{Tenant: "t", Scope: "s"}, Tool: "f", Baseline: "old", Candidate: "new"}
	began := time.Now()
	settle := func(caller string, from, to int) {
		err := storage.Transact(t.Context(), store, func(tx *storage.Tx) error {
			for i := from; i < to; i++ {
				id := strconv.Itoa(i)
				call := contracts.CallSummary{ID: id, Tool: "f", Release: new(1), Caller: caller}
				call.State, tx.Now = contracts.StateSucceeded, began.Add(time.Duration(i)*time.Second)
				entry := feed.Entry{Adds: contracts.UsageTotal{Tool: "f", Caller: caller}, Call: &call, Input: id}
				feed.Schedule(tx, plan.Namespace, entry, tx.Now)
			}
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	settle("rare", 0, 1)
	for i := 1; i < 1500; i += 250 {
		settle("busy", i, i+250)
	}
	chosen, err := (&Service{store: store}).choose(t.Context(), plan)
	if err != nil || len(chosen) != contracts.MaxReplayInputs || !slices.Contains(chosen, "0") {
		t.Errorf("it chose %v: %v", chosen, err)
	}
}
