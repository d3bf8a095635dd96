package journal

import (
	"bytes"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor"
)

func TestALostOperationReportsItsRequests(t *testing.T) {
	ctx, path := t.Context(), filepath.Join(t.TempDir(), "journal.db")
	j, tickets := must(Open(ctx, path, key)), map[string]contracts.Ticket{}
	sent := contracts.SentRequest{Method: "POST", Host: "api.example:443", Path: "/private-path"}
	for _, name := range []string{"crashed", "vanished", "succeeded"} {
		tickets[name] = contracts.Ticket{Operation: name, Epoch: j.Epoch(), DispatchByMS: 1}
		must(j.Admit(ctx, tickets[name], ""))
		must(0, j.NoteRequest(name, sent))
	}
	for i := range maxRequests {
		long := contracts.SentRequest{Method: "GET", Path: "/" + strconv.Itoa(i) + strings.Repeat("é", 300)}
		must(0, j.NoteRequest("crashed", long))
	}
	must(j.End(ctx, tickets["vanished"], Ending{Outcome: contracts.OutcomeLost}))
	must(j.End(ctx, tickets["succeeded"], success("1")))
	if j.NoteRequest("succeeded", sent) == nil || j.NoteRequest("absent", sent) == nil {
		t.Error("an operation that is not running may send a request")
	}
	must(0, j.Close())
	j = must(Open(ctx, path, key))
	defer j.Close()

	for name, want := range map[string]int{"crashed": maxRequests, "vanished": 1} {
		report := must(j.Report(ctx, tickets[name]))
		must(0, report.Verify(contracts.PublicKey(key), tickets[name]))
		got := report.Result.Hosts.Requests
		if len(got) != want || got[0] != sent || len(got[want-1].Path) > maxRequestFieldBytes {
			t.Errorf("%s has %d requests, from %v", name, len(got), got[0])
		}
	}
	if hosts := must(j.Report(ctx, tickets["succeeded"])).Result.Hosts; hosts != nil {
		t.Errorf("an operation that succeeded has %+v", hosts)
	}
	must(0, j.Acknowledge(ctx, executor.Acknowledgement{Operations: []string{"crashed", "vanished"}}, time.Now()))
	for _, file := range must(filepath.Glob(path + "*")) {
		if bytes.Contains(must(os.ReadFile(file)), []byte(sent.Path)) {
			t.Errorf("%s still has a request", file)
		}
	}
}
