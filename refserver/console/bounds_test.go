package console_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/service/callstore"
	"github.com/qilbee-tools/platform/qilbee/service/toolstore"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
	"github.com/qilbee-tools/platform/storage"
)

func TestPagesLookPastWhatTheyLeaveOutButNotForEver(t *testing.T) {
	r, ctx := start(t), t.Context()
	qilbeetest.Ship(t, r.Client, "z", "def run(): return 1", `{"input": {}, "expected": 1}`)
	r.leaveUnknown(r.Client, "lost", "z", `{}`)
	in, store := contracts.Namespace{Tenant: must(r.Client.Me(ctx)).Tenant, Scope: "default"}, r.Config.Store
	lost := must(callstore.Invocations.Find(ctx, store, in, "lost"))
	err := storage.Transact(ctx, store, func(tx *storage.Tx) error {
		for i := range 510 {
			tool := contracts.Tool{Name: fmt.Sprintf("a%03d", i), Archived: &contracts.Archival{}}
			toolstore.Tools.New(in, tool.Name, tool).Put(tx)
		}
		for i := range 60 {
			v := lost.Value
			v.ID, v.State, v.ReservedAt = fmt.Sprint("running", i), contracts.StateRunning, v.ReservedAt.Add(-time.Hour)
			callstore.NewRow(v, time.Time{}).Put(tx)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}

	v := signedIn(t, r.Server, r.key("ada", "default", contracts.CanRead, contracts.CanAudit))
	v.get("/scopes/default").expect(http.StatusOK, "Unknown calls", "lost")
	v.get("/scopes/default/tools").expect(http.StatusOK, "No tools on this page", "Next page")
	v.get("/scopes/default/tools?cursor=a499").expect(http.StatusOK, "Release 1").lacks("Next page")
}
