package evaluation_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/qilbee/service/testdata/rig"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
)

func TestListedEvaluationsAreNewestFirstAndSayNoMoreThanEachAlone(t *testing.T) {
	r := rig.Start(t)
	qilbeetest.Ship(t, r.Client, "f2", rig.Double, rig.Two)
	older := r.Decide(rig.Proposal(rig.Square, rig.Two+rig.Three), contracts.VerdictRejected)
	newer := r.Decide(
		rig.Proposal(rig.Double, rig.Two+`{"input": {"n": 4}, "expected": 8, "hidden": true}`),
		contracts.VerdictAccepted,
	)
	grant := contracts.Grant{
		Subject:      "reader",
		Scopes:       []string{contracts.AllScopes},
		Capabilities: []contracts.Capability{contracts.CanRead},
	}
	reader := r.Connect(t, rig.Must(r.Client.CreateKey(t.Context(), "reader", grant)).Token, "")

	for c, audits := range map[*client.Client]bool{r.Client: true, reader: false} {
		listed := rig.Must(client.Collect(c.Evaluations(t.Context(), "f")))
		alone := []contracts.Evaluation{
			rig.Must(c.Evaluation(t.Context(), newer.ID, 0)),
			rig.Must(c.Evaluation(t.Context(), older.ID, 0)),
		}
		if diff := cmp.Diff(alone, listed); diff != "" {
			t.Fatal(diff)
		}
		if (listed[0].Hidden != nil) != audits {
			t.Errorf("with audit %t, the hidden part is %+v", audits, listed[0].Hidden)
		}
	}
	r.ExpectRefusal(contracts.NotFound)(client.Collect(r.Client.Evaluations(t.Context(), "absent")))
}
