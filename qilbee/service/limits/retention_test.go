package limits_test

import (
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/qilbee/service/testdata/rig"
	"github.com/qilbee-tools/platform/refserver"
	"github.com/qilbee-tools/platform/storage"
)

func TestTheOperatorsRetentionIsACeiling(t *testing.T) {
	const hour = 3_600_000
	w, ctx := start(t, refserver.Config{}), t.Context()
	keep := func(c *client.Client, hours int64) (contracts.Retention, error) {
		return c.SetRetention(ctx, "acme", contracts.Retention{KeepMS: hours * hour, CeilingMS: 99 * hour})
	}
	expect := func(hours, ceiling int64) {
		t.Helper()
		if got := rig.Must(w.acme.Retention(ctx, "acme")); got.KeepMS != hours*hour || got.CeilingMS != ceiling*hour {
			t.Errorf("got %+v, want %d hours under %d", got, hours, ceiling)
		}
	}
	// storeOld writes the record as a version with no ceiling did.
	storeOld := func(hours int64) {
		rig.Must(0, storage.Transact(ctx, w.store, func(tx *storage.Tx) error {
			row, err := storage.Table[map[string]int64](
				"retention",
			).SalvageOne(
				ctx,
				w.store,
				contracts.Namespace{Tenant: "acme"},
				"",
			)
			row.Value = map[string]int64{"keep_ms": hours * hour}
			row.Put(tx)
			return err
		}))
	}
	rig.Must(keep(w.Client, 5))
	w.ExpectRefusal(contracts.Forbidden)(keep(w.acme, 0))
	w.ExpectRefusal(contracts.Forbidden)(keep(w.acme, 6))
	rig.Must(keep(w.acme, 1))
	rig.Must(keep(w.acme, 2))
	expect(2, 5)

	storeOld(6) // the tenant had undone the operator's
	expect(6, 0)
	storeOld(2)
	expect(2, 5)
	w.ExpectRefusal(contracts.Forbidden)(keep(w.acme, 0))

	rig.Must(keep(w.Client, 0))
	rig.Must(keep(w.acme, 9))
	expect(9, 0)
}
