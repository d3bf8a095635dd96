package python_test

import (
	"crypto/rand"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/executor/worker"
	"github.com/qilbee-tools/platform/storage/postgres/postgrestest"
)

// proxied is a tool that runs under a worker, and so behind a proxy.
type proxied struct {
	pushed
	worker *worker.Worker
}

func (p pushed) behindProxy(caFile string) proxied {
	w, err := worker.Open(p.Context(), worker.Config{Dir: p.TempDir(), Runner: p.python, CAFile: caFile})
	if err != nil {
		p.Fatal(err)
	}
	p.Cleanup(func() { w.Close() })
	return proxied{p, w}
}

// dispatch completes d, and runs it.
func (p proxied) dispatch(d executor.Dispatch, input map[string]string, hosts ...string) contracts.Result {
	p.Helper()
	check := func(err error) {
		if err != nil {
			p.Fatal(err)
		}
	}
	of := func(content any) digest.Digest {
		sum, err := digest.Of(content)
		check(err)
		return sum
	}
	info, err := p.worker.Info(p.Context())
	check(err)
	d.Input, err = json.Marshal(input)
	check(err)
	d.Artifact, d.Profile, d.Wait = p.artifact, p.profile, 60_000
	d.Profile.Hosts, err = contracts.CleanHosts(hosts)
	check(err)
	d.Artifact.Kind, d.Artifact.Profile, d.Artifact.Runtime = contracts.KindTool, of(d.Profile), d.Profile.Runtime
	d.Ticket = contracts.Ticket{
		Operation: "tenant/scope/" + rand.Text(), Epoch: info.Epoch, DispatchByMS: 1,
		Artifact: of(d.Artifact), Input: of(d.Input), Profile: d.Artifact.Profile,
	}
	report, err := p.worker.Dispatch(p.Context(), d)
	for err == nil && report.Evidence.Outcome == contracts.OutcomeRunning {
		report, err = p.worker.Status(p.Context(), executor.Query{Ticket: d.Ticket, Wait: d.Wait})
	}
	check(err)
	check(report.Verify(info.PublicKey, d.Ticket))
	return report.Result
}

const clientsSource = `
import json, os, urllib.request
async def run(client: str, url: str):
    body = {"title": "No toner", "key": os.environ["QILBEE_INVOCATION_ID"]}
    headers = {"Authorization": "Bearer " + os.environ["TOKEN"]}
    print(os.environ["TOKEN"])
    if client == "aiohttp":
        import aiohttp
        async with aiohttp.ClientSession() as session, session.post(url, json=body, headers=headers) as reply:
            return await reply.json()
    if client == "urllib":
        request = urllib.request.Request(url, json.dumps(body).encode(), headers | {"Content-Type": "application/json"})
        return json.load(urllib.request.urlopen(request))
    return __import__(client).post(url, json=body, headers=headers).json()
`

func TestHTTPClientsBehindTheProxy(t *testing.T) {
	r := withPyPI(t)
	const token, output = "sk-quartz-vortex", `{"id":7,"by":"Bearer ****************"}`
	var posts atomic.Int32
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		io.Copy(io.Discard, r.Body)
		posts.Add(1)
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"id":7,"by":%q}`, r.Header.Get("Authorization"))
	}))
	defer server.Close()
	caFile := filepath.Join(t.TempDir(), "ca.pem")
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	if err := os.WriteFile(caFile, authority, 0o600); err != nil {
		t.Fatal(err)
	}
	tool, host := r.push(
		clientsSource,
		"requests",
		"httpx",
		"aiohttp",
	).behindProxy(
		caFile,
	), server.Listener.Addr().String()
	bound := func(host, value string) map[string]executor.BoundSecret {
		binding := contracts.SecretBinding{Hosts: []string{host}}
		return map[string]executor.BoundSecret{"TOKEN": {SecretBinding: binding, Value: value}}
	}

	for _, client := range []string{"requests", "httpx", "aiohttp", "urllib"} {
		input := map[string]string{"client": client, "url": server.URL + "/tickets"}
		live := tool.dispatch(executor.Dispatch{Bound: bound(host, token)}, input, host)
		r.expectOutput(executor.Execution{Result: live}, output)
		if posts.Swap(0) != 1 || live.Logs != contracts.SecretPlaceholder("TOKEN")+"\n" || live.Hosts.Hints != nil {
			t.Errorf("%s: the live call gave %+v and %+v", client, live, live.Hosts)
		}

		now := contracts.Conditions{Now: time.Date(2001, time.February, 3, 0, 0, 0, 0, time.UTC)}
		recorded := tool.dispatch(
			executor.Dispatch{Bound: bound(host, token), Conditions: now, Record: true},
			input,
			host,
		)
		if posts.Swap(0) != 1 || recorded.Recording == nil || len(recorded.Recording.HTTP) != 1 {
			t.Fatalf("%s: recording gave %+v and %+v", client, recorded, recorded.Hosts)
		}

		// The case can name a host that does not exist.
		conditions := *recorded.Recording
		input["url"] = "https://desk.test/tickets"
		conditions.HTTP[0].Request.URL = input["url"]
		played := tool.dispatch(
			executor.Dispatch{Bound: bound("desk.test:443", ""), Conditions: conditions},
			input,
			"desk.test",
		)
		r.expectOutput(executor.Execution{Result: played}, output)
		want, _ := conditions.Digest()
		if got := played.Playback; got.Conditions != want || !slices.Equal(got.Answered, []int{0}) ||
			got.Unexpected != nil {
			t.Errorf("%s: the playback is %+v", client, got)
		}
	}

	input := map[string]string{"client": "aiohttp", "url": server.URL}
	none := executor.Dispatch{Bound: bound(host, ""), Conditions: contracts.Conditions{HTTP: []contracts.Exchange{}}}
	if got := tool.dispatch(none, input, host); posts.Load() != 0 || len(got.Playback.Unexpected) != 1 {
		t.Errorf("a case with no exchanges gave %+v, and %d posts", got.Playback, posts.Load())
	}
	input["url"] = "https://other.test/"
	if got := tool.dispatch(none, input, host); !slices.Equal(got.Hosts.Refused, []string{"other.test"}) {
		t.Errorf("a name that is not granted gave %+v and %+v", got.Error, got.Hosts)
	}
}

func TestPsycopgReachesOnlyAGrantedDatabase(t *testing.T) {
	address, err := url.Parse(postgrestest.URL(t))
	if err != nil {
		t.Fatal(err)
	}
	if !contracts.IsLoopback(address.Hostname()) {
		t.Skip("the database is not on this machine")
	}
	r := withPyPI(t)
	tool := r.push(`
import psycopg
def run(url: str):
    with psycopg.connect(url) as connection:
        return connection.execute("select 6 * 7").fetchone()[0]
`, "psycopg[binary]").behindProxy("")
	byAddress, byName := "127.0.0.1:"+address.Port(), "localhost:"+address.Port()
	query := func(d executor.Dispatch, host string, granted ...string) contracts.Result {
		to := url.URL{Scheme: "postgres", User: address.User, Host: host, Path: address.Path}
		return tool.dispatch(d, map[string]string{"url": to.String()}, granted...)
	}
	for _, host := range []string{byAddress, byName} {
		got := query(executor.Dispatch{}, host, byAddress, host)
		if r.expectOutput(executor.Execution{Result: got}, "42"); len(got.Hosts.Reached) != 1 {
			t.Errorf("the hosts are %+v", got.Hosts)
		}
	}
	for _, granted := range []string{"127.0.0.1:1", byName} { // a name alone may not lead to a private address
		got := query(executor.Dispatch{}, byName, granted)
		if got.Error == nil || len(got.Hosts.Reached) > 0 {
			t.Errorf("with %s granted, it gave %s and %+v", granted, got.Output, got.Hosts)
		}
	}
	got := query(
		executor.Dispatch{Conditions: contracts.Conditions{HTTP: []contracts.Exchange{}}},
		byAddress,
		byAddress,
	)
	if got.Error == nil || len(got.Playback.Unexpected) == 0 || !strings.Contains(got.Hosts.Hints[0], "--live-eval") {
		t.Errorf("in playback it gave %s, %+v and %+v", got.Output, got.Playback, got.Hosts)
	}
}
