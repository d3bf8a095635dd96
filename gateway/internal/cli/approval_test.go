package cli_test

import (
	"strings"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
)

func TestAWaitingRevisionIsListedAndDeclined(t *testing.T) {
	r := startRig(t, qilbeetest.Options{})
	write(t, "one.py", "def one():\n    return 1\n")
	write(t, "cases.jsonl", `{"input": {}, "expected": 1}`)
	exits(t, 0, "push one.py")
	exits(t, 0, "eval one --cases cases.jsonl --reason wanted")
	_, row, _ := strings.Cut(exits(t, 0, "waiting").says("PROPOSER").stdout, "\n")
	id := strings.Fields(row)[1]
	exits(t, 0, "waiting one --json").says(id, `"state":"waiting"`)
	exits(t, 0, "decision show "+id).says("it awaits review", "because: wanted")

	exits(t, 0, "decline "+id+" --reason needless").says("is declined")
	exits(t, 0, "decline "+id+" --reason needless --json").says(`"state":"declined"`)
	exits(t, 0, "decision show "+id).says("declined by", ": needless")
	exits(t, 1, "eval one --cases cases.jsonl").says("declined by", ": needless")
	exits(t, 0, "waiting --json").says(`"items":[]`)

	can := []contracts.Capability{contracts.CanDevelop, contracts.CanEvaluate}
	grant := contracts.Grant{Subject: "agent", Scopes: []string{"*"}, Capabilities: can}
	key, err := r.Client.CreateKey(t.Context(), client.NewID(), grant)
	if err != nil {
		t.Fatal(err)
	}
	t.Setenv("QILBEE_TOKEN", key.Token)
	write(t, "one.py", "def one():\n    return 2 - 1\n")
	exits(t, 2, "ship one.py --cases cases.jsonl --json").
		says(`"code":"forbidden"`, "awaits review", "/scopes/default/decisions/", "publish one --decision")
	refused, err := r.Client.SearchAuditPage(t.Context(), contracts.AuditFilter{Refused: true}, contracts.PageRequest{})
	if err != nil || len(refused.Items) > 0 {
		t.Errorf("the audit log has %+v: %v", refused.Items, err)
	}
}
