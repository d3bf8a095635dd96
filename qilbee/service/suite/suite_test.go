package suite_test

import (
	"slices"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/qilbee/service/testdata/rig"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
)

func TestADamagedSaltStopsNoToolThatHasItsHiddenCases(t *testing.T) {
	r := rig.Start(t)
	qilbeetest.Ship(t, r.Client, "f", rig.Double, rig.Two+rig.HiddenThree)
	r.Damage("suite_salt", "", `[]`)
	r.Decide(rig.Proposal(rig.Square, ""), contracts.VerdictRejected)
}

func TestCasesAccumulateAcrossRollbacks(t *testing.T) {
	r := rig.Start(t)
	qilbeetest.Ship(t, r.Client, "f", rig.Square, rig.Two)
	qilbeetest.Ship(t, r.Client, "f", rig.Double, rig.Three)
	rig.Must(r.Client.Rollback(t.Context(), "f", "undo", contracts.RollbackRequest{}))
	if e := r.Decide(rig.Proposal(rig.Square+"# again", rig.Two), contracts.VerdictRejected); e.Cases != 2 {
		t.Errorf("the suite has %d cases", e.Cases)
	}
	r.Decide(rig.Proposal("def run(renamed): return 2 * renamed", rig.Two), contracts.VerdictRejected)

	change := rig.Proposal(rig.Square, rig.Squared)
	r.ExpectRefusal(contracts.CasesChanged)(r.Begin(change))
	change.ReplaceCases = true
	r.ExpectRefusal(contracts.Forbidden)(
		r.KeyWith(contracts.CanDevelop, contracts.CanEvaluate).Evaluate(t.Context(), "x", change),
	)
	rig.Must(r.Client.Publish(
		t.Context(), "f", contracts.PublishRequest{Decision: r.Decide(change, contracts.VerdictAccepted).ID},
	))

	log := rig.Must(client.Collect(r.Client.Audit(t.Context())))
	if tool := rig.Must(r.Client.Tool(t.Context(), "f")); tool.Cases != 1 || log[0].Detail["replaced_suite"] == "" ||
		!slices.ContainsFunc(
			log,
			func(e contracts.AuditEntry) bool { return e.Action == "evaluation.replace_cases" && e.Actor == "admin" },
		) {
		t.Errorf("the tool is %+v, and the log %+v", tool, log)
	}
}
