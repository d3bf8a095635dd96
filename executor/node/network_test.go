package node_test

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/executor/worker"
)

func TestFetchGoesThroughTheProxy(t *testing.T) {
	r := values(t)
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.Header.Get("Authorization") == "Bearer the-real-token")
	}))
	defer server.Close()
	caFile := filepath.Join(t.TempDir(), "ca.pem")
	check(
		os.WriteFile(
			caFile,
			pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}),
			0o600,
		),
	)
	w := must(worker.Open(t.Context(), worker.Config{Dir: t.TempDir(), Runner: r.runner, CAFile: caFile}))
	defer w.Close()

	fetch := func(id, host string, d executor.Dispatch) contracts.Result {
		d.Input = must(json.Marshal(map[string]string{"url": "https://" + host + "/"}))
		d.Artifact, d.Profile, d.Wait = r.artifact, r.profile, 60_000
		d.Profile.Hosts = must(contracts.CleanHosts([]string{host}))
		d.Artifact.Signature = contracts.Signature{Function: "fetched", OutputSchema: []byte(`{}`)}
		d.Artifact.Kind, d.Artifact.Profile, d.Artifact.Runtime = contracts.KindTool, must(
			digest.Of(d.Profile),
		), d.Profile.Runtime
		d.Ticket = contracts.Ticket{
			Operation: "tenant/scope/" + id, Epoch: must(w.Info(t.Context())).Epoch, DispatchByMS: 1,
			Artifact: must(digest.Of(d.Artifact)), Input: must(digest.Of(d.Input)), Profile: d.Artifact.Profile,
		}
		report := must(w.Dispatch(t.Context(), d))
		for report.Evidence.Outcome == contracts.OutcomeRunning {
			report = must(w.Status(t.Context(), executor.Query{Ticket: d.Ticket, Wait: d.Wait}))
		}
		return report.Result
	}

	host := server.Listener.Addr().String()
	binding := contracts.SecretBinding{Hosts: []string{host}}
	bound := map[string]executor.BoundSecret{"TOKEN": {SecretBinding: binding, Value: "the-real-token"}}
	r.wantOutput(fetch("bound", host, executor.Dispatch{Bound: bound}), `"true"`)

	// In playback nothing leaves the sandbox.
	var played executor.Dispatch
	const exchanges = `{"http": [{"request": {"method": "GET", "url": "https://api.test/"},
		"response": {"status": 200, "text": "recorded"}}]}`
	check(json.Unmarshal([]byte(exchanges), &played.Conditions))
	r.wantOutput(fetch("played", "api.test", played), `"recorded"`)
}
