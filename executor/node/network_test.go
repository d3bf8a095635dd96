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
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/executor/worker"
)

func TestFetchAndHTTPSGoThroughTheProxy(t *testing.T) {
	r := values(t)
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.Header.Get("Authorization") == "Bearer the-real-token")
	}))
	defer server.Close()
	caFile := filepath.Join(t.TempDir(), "ca.pem")
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	check(os.WriteFile(caFile, authority, 0o600))
	w := must(worker.Open(t.Context(), worker.Config{Dir: t.TempDir(), Runner: r.runner, CAFile: caFile}))
	defer w.Close()

	fetch := func(id, host string, d executor.Dispatch) contracts.Result {
		d.Input = must(json.Marshal(map[string]string{"url": "https://" + host + "/"}))
		r.profile.Hosts = must(contracts.CleanHosts([]string{host}))
		return r.dispatch(w, id, "fetched", d).Result
	}

	host := server.Listener.Addr().String()
	binding := contracts.SecretBinding{Hosts: []string{host}}
	bound := map[string]executor.BoundSecret{"TOKEN": {SecretBinding: binding, Value: "the-real-token"}}
	r.wantOutput(fetch("bound", host, executor.Dispatch{Bound: bound}), `"true true"`)

	// In playback nothing leaves the sandbox.
	var played executor.Dispatch
	const exchanges = `{"http": [
		{"request": {"method": "GET", "url": "https://api.test/"}, "response": {"status": 200, "text": "older"}},
		{"request": {"method": "GET", "url": "https://api.test/"}, "response": {"status": 200, "text": "recorded"}}]}`
	check(json.Unmarshal([]byte(exchanges), &played.Conditions))
	r.wantOutput(fetch("played", "api.test", played), `"older recorded"`)
}
