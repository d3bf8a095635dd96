package budget_test

import (
	"strconv"
	"testing"

	"github.com/qilbee-tools/platform/qilbee/service/testdata/rig"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
	"github.com/qilbee-tools/platform/storage"
)

func TestDamagedPlacesRefuseNoEvaluation(t *testing.T) {
	r := rig.Start(t)
	r.Damage("evaluation", qilbeetest.Ship(t, r.Client, "damaged", rig.Double, rig.Two).Decision, `[]`)
	// Every place is damaged, or names that evaluation.
	held := rig.Must(r.Config.Store.Scan(t.Context(), storage.Query{Kind: "evaluation_place", Tenant: "operator", Limit: 1}))[0]
	var change storage.Change
	for number := range 32 {
		if key := (storage.Key{Kind: held.Kind, Tenant: held.Tenant, ID: strconv.Itoa(number)}); key != held.Key {
			change.Writes = append(change.Writes, storage.Record{Key: key, Value: []byte(`[]`)})
		}
	}
	rig.Must(0, r.Config.Store.Commit(t.Context(), change))
	qilbeetest.Ship(t, r.Client, "f", rig.Double, rig.Two)
}
