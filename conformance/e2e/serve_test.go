package e2e_test

import (
	"crypto/x509"
	"encoding/hex"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/jmoiron/sqlx"
	collector "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/qilbee-tools/platform/conformance/internal/cluster"
	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor/identity"
	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
	"github.com/qilbee-tools/platform/gateway/client"
)

func TestEachRoleAlone(t *testing.T) {
	t.Parallel()
	c := cluster.New(t, bin, "")
	api, gateway := c.Serve("QILBEED_ROLES=api"), c.Serve("QILBEED_ROLES=gateway")
	sandboxtest.Eventually(
		t, "it is ready with no executor, so that one can be registered",
		func() bool { return statusOf(api.URL+"/readyz") == http.StatusOK },
	)
	worker := c.Serve("QILBEED_ROLES=worker")
	c.AddExecutor("one", []*cluster.Server{api, gateway, worker})
	shipScript(t, api.Client)
	worker.Kill(t.Context())
	must(succeeds(t, gateway.Client))

	_, errCall := api.Client.Call(t.Context(), "a", running("", 0))
	_, errRead := gateway.Client.Tool(t.Context(), "script")
	if !errors.Is(errCall, contracts.Misdirected) || !errors.Is(errRead, contracts.Misdirected) {
		t.Errorf("outside their roles, the servers gave %v and %v", errCall, errRead)
	}
	must(0, worker.Start(t.Context()))
	sandboxtest.Eventually(
		t, "the worker totals the call",
		func() bool { return regexp.MustCompile(`script +admin +1 `).MatchString(c.Qilbee(api, "", "usage")) },
	)
	if settled := gateway.Metric(`qilbee_calls_settled_total{state="succeeded",tenant="operator"}`); settled != 1 {
		t.Errorf("the gateway settled %v calls", settled)
	}
}

func TestBootstrapAndDoctor(t *testing.T) {
	t.Parallel()
	c := cluster.New(t, bin, "")
	if token, err := c.Qilbeed("bootstrap", "--config", c.ConfigFile); token != "" || err == nil ||
		!strings.Contains(err.Error(), "--recover") {
		t.Errorf("a second bootstrap gave %q, %v", token, err)
	}
	doctor := func(healthy bool, says string, args ...string) {
		t.Helper()
		if report, err := c.Qilbeed(append([]string{"doctor"}, args...)...); (err == nil) != healthy ||
			!strings.Contains(report, says) {
			t.Errorf("doctor gave %v, want %q in:\n%s", err, says, report)
		}
	}
	doctor(true, "ok    sandbox: cpython")
	doctor(false, "--python", "--python", "/no/such/python")
	doctor(false, "qilbee executor register", "--config", c.ConfigFile)

	c.Token = strings.TrimSpace(must(c.Qilbeed("bootstrap", "--config", c.ConfigFile, "--recover", "operator")))
	server := c.Serve()
	executor := c.AddExecutor("one", []*cluster.Server{server})
	doctor(false, "qilbee profile create", "--config", c.ConfigFile)
	c.Qilbee(server, "", "profile", "create", "standard", "--default")
	doctor(true, "ok    executor one and its sandbox", "--config", c.ConfigFile)
	executor.Kill(t.Context())
	doctor(false, "check that it is running at", "--config", c.ConfigFile)
	must(0, c.Database.Crash(t.Context()))
	doctor(false, "check that PostgreSQL is running", "--config", c.ConfigFile)
	if status := statusOf(server.URL + "/readyz"); status != http.StatusServiceUnavailable ||
		server.Metric("qilbee_database_up") != 0 {
		t.Errorf("with no database, /readyz is %d", status)
	}
}

// certificate writes httptest's certificate for 127.0.0.1, which is its own authority.
func certificate(t *testing.T) (certFile, keyFile string) {
	source := httptest.NewTLSServer(nil)
	source.Close()
	certFile, keyFile = filepath.Join(t.TempDir(), "cert.pem"), filepath.Join(t.TempDir(), "key.pem")
	key := must(x509.MarshalPKCS8PrivateKey(source.TLS.Certificates[0].PrivateKey))
	must(0, os.WriteFile(
		certFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: source.Certificate().Raw}), 0o644,
	))
	must(0, os.WriteFile(keyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600))
	return certFile, keyFile
}

func TestTLSFromClientToExecutor(t *testing.T) {
	t.Parallel()
	c := cluster.New(t, bin, "")
	cert, key := certificate(t)
	trusting := c.Serve("QILBEED_TLS_CERT_FILE="+cert, "QILBEED_TLS_KEY_FILE="+key, "QILBEED_EXECUTORS_CA_FILE="+cert)
	executor := c.StartExecutor("one", "--tls-cert", cert, "--tls-key", key)
	if _, err := trusting.Client.Me(t.Context()); !errors.Is(err, contracts.Unavailable) ||
		!strings.HasPrefix(executor.URL, "https://") {
		t.Errorf("a client that does not trust the certificate got %v", err)
	}
	trusting.Config.CAFile = cert
	c.Register(executor, trusting)
	secure := must(client.New(trusting.Config))
	shipScript(t, secure)
	must(succeeds(t, secure))

	wary := c.Serve()
	sandboxtest.Eventually(
		t, "a server that does not trust it says so",
		func() bool { return strings.Contains(c.Qilbee(wary, "", "executor", "list"), "certificate") },
	)

	// These stop before they listen.
	must(0, os.Chmod(key, 0o644))
	for says, args := range map[string][]string{
		"would expose credentials": {"executor", "--data", t.TempDir(), "--listen", "0.0.0.0:0"},
		"chmod 600":                {"executor", "--data", t.TempDir(), "--listen", "127.0.0.1:0", "--tls-cert", cert, "--tls-key", key},
		"roles must be":            {"serve", "--config", c.ConfigFile, "--roles", "gatewy"},
	} {
		if _, err := c.Qilbeed(args...); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("qilbeed %v gave %v", args, err)
		}
	}
}

func TestTelemetryFollowsACallAndHoldsNoSecret(t *testing.T) {
	t.Parallel()
	var mu sync.Mutex
	var exported []byte
	sink := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		exported = append(exported, must(io.ReadAll(r.Body))...) // messages that follow each other merge
	}))
	defer sink.Close()
	c := cluster.New(t, bin, "[telemetry]\nlog_level = \"debug\"\notlp_endpoint = \""+sink.URL+"\"")
	server := c.Serve()
	executor := c.AddExecutor("one", []*cluster.Server{server}, "--otlp-endpoint", sink.URL)
	shipScript(t, server.Client)
	agent := must(server.Client.CreateKey(
		t.Context(), "agent",
		contracts.Grant{Subject: "agent", Scopes: []string{"*"}, Capabilities: []contracts.Capability{"invoke"}},
	))

	const traceID, payload = "0123456789abcdef0123456789abcdef", "planted-payload"
	call := exec.Command(
		filepath.Join(string(bin), "qilbee"), "call", "script",
		`{"code": "print('`+payload+`'); value = '`+payload+`'"}`,
	)
	call.Env = []string{
		"QILBEE_URL=" + server.URL,
		"QILBEE_TOKEN=" + agent.Token,
		"TRACEPARENT=00-" + traceID + "-0123456789abcdef-01",
	}
	must(call.Output())

	// Things go wrong with the credentials in hand, since that is when they get printed.
	credential := must(identity.Dir(executor.Dir).Credential())
	var responses string
	note := func(answer any, err error) { responses += fmt.Sprintf("%+v %v\n", answer, err) }
	for _, url := range []string{executor.Front, "http://127.0.0.1:" + strconv.Itoa(cluster.FreePort()), "http://x:" + credential + "@127.0.0.1", server.URL} {
		note(server.Client.RegisterExecutor(
			t.Context(), "two", contracts.ExecutorRequest{URL: url, Credential: credential, PublicKey: "wrong"},
		))
	}
	note(
		server.Client.Call(
			t.Context(), "bad", contracts.CallRequest{Tool: "script", Input: []byte(`{"` + payload + `": 1}`)},
		),
	)
	note(once(server, agent.Token).Tool(t.Context(), "script"))
	note(once(server, agent.Token+"x").Me(t.Context()))
	note(client.Collect(server.Client.Executors(t.Context())))
	note(client.Collect(server.Client.Keys(t.Context())))
	note(client.Collect(server.Client.Audit(t.Context())))
	note(c.Qilbeed("doctor", "--config", c.ConfigFile))
	metrics := server.Metrics()
	must(0, errors.Join(server.Stop(syscall.SIGTERM), executor.Stop(syscall.SIGTERM)))

	db := sqlx.MustOpen("postgres", c.Database.URL)
	defer db.Close()
	var tables string
	must(
		0,
		db.Get(
			&tables,
			`SELECT string_agg(concat(id, encode(value, 'escape')), ' ') || (SELECT string_agg(token, ' ') FROM commit_tokens) FROM records`,
		),
	)
	journal := string(must(os.ReadFile(filepath.Join(executor.Dir, "journal.db"))))
	password, _ := must(url.Parse(c.Database.URL)).User.Password()
	secrets := []string{
		credential,
		c.Token,
		agent.Token,
		password,
		strings.TrimSpace(string(must(os.ReadFile(c.Login.SecretIDFile)))),
	}

	mu.Lock()
	defer mu.Unlock()
	for place, found := range map[string]struct {
		text, proof   string
		holdsPayloads bool
	}{
		"responses": {responses, "failed its probe", true}, "tables": {tables, payload, true}, "journal": {journal, "operator/default", true},
		"logs": {server.Log() + executor.Log(), traceID, false}, "metrics": {metrics, `operation="call"`, false}, "traces": {string(exported), "qilbee.tenant", false},
	} {
		if !strings.Contains(found.text, found.proof) ||
			(!found.holdsPayloads && strings.Contains(found.text, payload)) {
			t.Errorf("the %s lack %q, or hold a payload", place, found.proof)
		}
		for i, secret := range secrets {
			if strings.Contains(found.text, secret) {
				t.Errorf("the %s hold secret %d", place, i)
			}
		}
	}

	var request collector.ExportTraceServiceRequest
	must(0, proto.Unmarshal(exported, &request))
	names, parents := map[string]string{}, map[string]string{}
	var id string
	for _, resource := range request.GetResourceSpans() {
		for _, span := range resource.GetScopeSpans()[0].GetSpans() {
			if self := hex.EncodeToString(span.GetSpanId()); hex.EncodeToString(span.GetTraceId()) == traceID {
				if names[self], parents[self] = span.GetName(), hex.EncodeToString(
					span.GetParentSpanId(),
				); span.GetName() == "run" {
					id = self
				}
			}
		}
	}
	var chain []string
	for ; names[id] != ""; id = parents[id] {
		chain = append(chain, names[id])
	}
	if got := strings.Join(
		append(chain, id), " < ",
	); got != "run < serve /v1/dispatch < executor /v1/dispatch < call < 0123456789abcdef" {
		t.Errorf("the trace is %s", got)
	}
}
