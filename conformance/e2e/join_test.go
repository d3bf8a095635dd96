package e2e_test

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/qilbee-tools/platform/conformance/internal/cluster"
	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/internal/wait"
)

// podClaims are what the test's Kubernetes knows of a token.
type podClaims struct {
	Account, Audience, Pod string
	Forged                 bool
	IssuedAt               int `json:"iat"`
	Expiry                 int `json:"exp"`
}

func podToken(pod string, edit func(*podClaims)) string {
	claims := podClaims{Account: "qilbee:executor", Audience: "join", Pod: pod, IssuedAt: 1, Expiry: 601}
	if edit != nil {
		edit(&claims)
	}
	return "header." + base64.RawURLEncoding.EncodeToString(must(json.Marshal(claims))) + "." + rand.Text()
}

// startKubernetes serves TokenReview, and returns the settings for it. A pod's name is its executor's port.
func startKubernetes(t *testing.T) (settings string) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review struct{ Spec struct{ Token string } }
		if r.Header.Get("Authorization") != "Bearer own" || json.NewDecoder(r.Body).Decode(&review) != nil ||
			r.URL.Path != "/apis/authentication.k8s.io/v1/tokenreviews" {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		var claims podClaims
		if parts := strings.Split(review.Spec.Token, "."); len(parts) == 3 {
			must(0, json.Unmarshal(must(base64.RawURLEncoding.DecodeString(parts[1])), &claims))
		}
		w.WriteHeader(http.StatusCreated)
		must(0, json.NewEncoder(w).Encode(map[string]any{"status": map[string]any{
			"authenticated": !claims.Forged, "audiences": []string{claims.Audience},
			"user": map[string]any{
				"username": "system:serviceaccount:" + claims.Account,
				"extra":    map[string][]string{"authentication.kubernetes.io/pod-name": strings.Fields(claims.Pod)},
			},
		}}))
	}))
	t.Cleanup(server.Close)
	ca, token := filepath.Join(t.TempDir(), "ca.crt"), filepath.Join(t.TempDir(), "token")
	must(
		0,
		os.WriteFile(ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600),
	)
	must(0, os.WriteFile(token, []byte("own\n"), 0o600))
	const format = "[executors.join]\nservice_account = 'qilbee:executor'\naudience = 'join'\n" +
		"url = 'http://127.0.0.1:{pod}'\napi_server = %q\nca_file = %q\ntoken_file = %q\n"
	return fmt.Sprintf(format, server.URL, ca, token)
}

type pod struct {
	*cluster.Node
	name, volume, tokenFile string
}

// startPod starts an executor that is to join, and has no token yet.
func startPod(t *testing.T, c *cluster.Cluster, api *cluster.Server) pod {
	p := pod{
		name:      strconv.Itoa(cluster.FreePort()),
		volume:    t.TempDir(),
		tokenFile: filepath.Join(t.TempDir(), "token"),
	}
	p.Node = cluster.StartNode(t, bin, nil, slices.Concat([]string{
		"executor", "--data", p.volume, "--listen", "127.0.0.1:" + p.name, "--grace", "5m",
		"--join", api.URL, "--join-token-file", p.tokenFile,
	}, c.ExecutorFlags)...)
	return p
}

func (p pod) giveToken(edit func(*podClaims)) {
	must(0, os.WriteFile(p.tokenFile, []byte(podToken(p.name, edit)), 0o600))
}

func (p pod) ready() bool {
	response, err := http.Get(p.URL + "/readyz")
	return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
}

// executorOf is the executor that joined last from a pod.
func executorOf(t *testing.T, api *cluster.Server, p pod) (last contracts.ExecutorStatus) {
	for _, e := range must(client.Collect(api.Client.Executors(t.Context()))) {
		if e.Pod == p.name && e.RegisteredAt.After(last.RegisteredAt) {
			last = e
		}
	}
	return last
}

func TestExecutorsJoinAndLeave(t *testing.T) {
	t.Parallel()
	c := cluster.New(t, bin, startKubernetes(t))
	api, gateway := c.Serve("QILBEED_ROLES=api,gateway"), c.Serve("QILBEED_ROLES=gateway,worker")
	checkTokensThatMayNotJoin(t, api)
	awaitJoin := func(p pod) contracts.ExecutorStatus {
		sandboxtest.Eventually(t, "the pod is ready", p.ready)
		joined := executorOf(t, api, p)
		for _, server := range []*cluster.Server{api, gateway} {
			up := `qilbee_executor_up{executor="` + joined.Name + `"}`
			sandboxtest.Eventually(t, "it is healthy", func() bool { return server.Metric(up) == 1 })
		}
		return joined
	}

	first := startPod(t, c, api)
	first.giveToken(func(c *podClaims) { c.Audience = "vault" })
	sandboxtest.Eventually(t, "it logs the cause", func() bool { return strings.Contains(first.Log(), "audience") })
	if first.ready() {
		t.Error("it is ready before it has joined")
	}
	first.giveToken(nil)
	joined := awaitJoin(first)
	shipScript(t, api.Client)
	marker, held := holdCall(t, gateway.Client, "held")

	// Add one executor and remove the other, under load from both gateways.
	calls, stopLoad := startCalling(t, api, gateway)
	second := startPod(t, c, api)
	second.giveToken(nil)
	replaced := awaitJoin(second)
	stopped := make(chan error)
	go func() { stopped <- first.Stop(syscall.SIGTERM) }()
	sandboxtest.Eventually(t, "it is leaving", func() bool { return executorOf(t, api, first).HasLeft() })
	if leaving := executorOf(t, api, first); first.ready() || leaving.Collected || *leaving.OpenCalls == 0 {
		t.Errorf("with a call running, it is ready, or is %+v", leaving)
	}
	before := calls.Load()
	sandboxtest.Eventually(t, "calls go on", func() bool { return calls.Load() > before+4 })
	stopLoad()
	// Leaving needs no server with the api role.
	must(0, api.Stop(syscall.SIGTERM))
	marker.Lower()
	must(0, <-stopped)
	if receipt := must(gateway.Client.Call(t.Context(), "held", held)); receipt.State != contracts.StateSucceeded {
		t.Errorf("the call that ran through the stop is %+v", receipt)
	}
	must(0, api.Start(t.Context()))
	if left := executorOf(t, api, first); !left.Collected || *left.OpenCalls != 0 ||
		strings.Contains(gateway.Metrics(), `up{executor="`+left.Name) ||
		!strings.Contains(c.Qilbee(api, "", "executor", "list"), "no open call: keep its volume until") {
		t.Errorf("after its stop, it is %+v", left)
	}
	qilbeed(t, true, "ok    joining", "doctor", "--config", c.ConfigFile)
	qilbeed(t, true, "", "check", "--config", c.ConfigFile)

	// A new journal on a pod is a new executor, which does not answer for the old one's call.
	holdCall(t, gateway.Client, "orphan")
	second.Kill(t.Context())
	must(0, os.Rename(second.volume, filepath.Join(t.TempDir(), "old")))
	must(0, second.Start(t.Context()))
	if successor := awaitJoin(second); successor.Name == replaced.Name {
		t.Errorf("the new journal is also %s", successor.Name)
	}
	if receipt := must(gateway.Client.Cancel(t.Context(), "orphan")); receipt.State != contracts.StateUnknown {
		t.Errorf("the old journal's call is %+v", receipt)
	}
	qilbeed(t, true, "warn  executor "+replaced.Name+" left", "doctor", "--config", c.ConfigFile)

	must(0, first.Start(t.Context()))
	if back := awaitJoin(first); back.Name != joined.Name || back.HasLeft() {
		t.Errorf("on the same volume, %s came back as %+v", joined.Name, back)
	}
	before = executorOf(t, api, first).RegisteredAt.UnixNano()
	qilbeed(t, true, "", "identity", "--data", first.volume, "--rotate")
	sandboxtest.Eventually(t, "the new credential is registered", func() bool {
		return executorOf(t, api, first).RegisteredAt.UnixNano() > before
	})
}

func checkTokensThatMayNotJoin(t *testing.T, api *cluster.Server) {
	for says, token := range map[string]string{
		"not a Kubernetes": api.Config.Token,
		"not valid":        podToken("1", func(c *podClaims) { c.Forged = true }),
		"audience":         podToken("1", func(c *podClaims) { c.Audience = "vault" }),
		"service account":  podToken("1", func(c *podClaims) { c.Account = "other:executor" }),
		"bound to a pod":   podToken("", nil),
		"long-lived":       podToken("1", func(c *podClaims) { c.Expiry = 0 }),
		"at most 3600":     podToken("1", func(c *podClaims) { c.Expiry = 3602 }),
		"DNS label":        podToken("1/path", nil),
	} {
		_, err := api.Client.JoinExecutor(t.Context(), token, contracts.JoinRequest{})
		if !errors.Is(err, contracts.Unauthenticated) || !strings.Contains(err.Error(), says) {
			t.Errorf("want %q, and got %v", says, err)
		}
	}
	asPod := must(client.New(client.Config{URL: api.URL, Token: podToken("1", nil)}))
	if _, err := client.Collect(asPod.Executors(t.Context())); !errors.Is(err, contracts.Unauthenticated) {
		t.Errorf("on another route, a pod's token gave %v", err)
	}
}

// startCalling calls through each server until stopped, and fails the test unless every call succeeds.
func startCalling(t *testing.T, servers ...*cluster.Server) (calls *atomic.Int64, stop func()) {
	calls = new(atomic.Int64)
	var stopping atomic.Bool
	var callers sync.WaitGroup
	for _, server := range slices.Concat(servers, servers) {
		config := server.Config
		config.Patience = long
		caller := must(client.New(config))
		callers.Go(func() {
			for !stopping.Load() && wait.Sleep(t.Context(), 10*time.Millisecond) {
				receipt, err := caller.Call(t.Context(), client.NewID(), running("import time; time.sleep(0.1)", long))
				if err != nil || receipt.State != contracts.StateSucceeded {
					t.Errorf("a call gave %+v, %v", receipt, err)
					return
				}
				calls.Add(1)
			}
		})
	}
	stop = func() {
		stopping.Store(true)
		callers.Wait()
	}
	t.Cleanup(stop)
	return calls, stop
}
