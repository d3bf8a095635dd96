package worker_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/executor/worker"
)

// throughProxy is a client that goes through a call's proxy, until stop.
func throughProxy(ctx context.Context, call executor.Call) (_ *http.Client, stop func()) {
	address, stop := serveOnLoopback(ctx, call.Services[executor.Loopback(executor.ProxyPort)])
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(call.Files[call.Environment["SSL_CERT_FILE"]])
	return &http.Client{Transport: &http.Transport{
		Proxy: http.ProxyURL(&url.URL{Host: address}), TLSClientConfig: &tls.Config{RootCAs: roots},
	}}, stop
}

func TestALostCallReportsItsRequests(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(nil)
	defer server.Close()
	w := openWith(t, func(ctx context.Context, call executor.Call) executor.Execution {
		client, stop := throughProxy(ctx, call)
		defer stop()
		must(client.Post(server.URL+"/hooks/"+call.Secrets["KEY"]+"?a=1", "", nil))
		return executor.Execution{Lost: true}
	})
	host := server.Listener.Addr().String()
	d := dispatch(w, "call", "", func(d *executor.Dispatch) {
		d.Profile.Hosts, d.Secrets = []string{host}, map[string]string{"KEY": "sk-quartz-vortex"}
	})
	got := must(w.Dispatch(t.Context(), d)).Result.Hosts
	want := []contracts.SentRequest{{Method: "POST", Host: host, Path: "/hooks/[secret KEY]"}}
	if got == nil || !slices.Equal(got.Requests, want) {
		t.Errorf("got %+v", got)
	}
}

func TestARunnerCannotClaimAPlayback(t *testing.T) {
	t.Parallel()
	conditions := contracts.Conditions{HTTP: []contracts.Exchange{}}
	w := openWith(t, func(context.Context, executor.Call) executor.Execution {
		playback := &contracts.Playback{Conditions: must(conditions.Digest())}
		return executor.Execution{
			Result: contracts.Result{Output: []byte(`1`), Playback: playback, Recording: &conditions},
		}
	})
	d := dispatch(w, "call", "", func(d *executor.Dispatch) {
		d.Profile.Hosts, d.Conditions = []string{"desk.test:443"}, conditions
	})
	if got := must(
		w.Dispatch(t.Context(), d),
	).Result; got.Output == nil || got.Playback != nil ||
		got.Recording != nil {
		t.Errorf("a runner that did not use the proxy got %+v signed", got)
	}
}

// BenchmarkRequest posts to an HTTPS server on a kept connection: directly, and through the proxy with a bound
// secret. The difference in processor time is what the proxy and the journal add. Each call makes few enough
// requests that all are journalled, so a share of its handshakes and its own entries is counted too.
func BenchmarkRequest(b *testing.B) {
	const perCall = 200
	body := strings.Repeat(`{"id":12345,"name":"customer"},`, 32)
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Write(must(io.ReadAll(r.Body)))
	}))
	defer server.Close()
	post := func(client *http.Client) {
		for range perCall {
			request := must(http.NewRequest(http.MethodPost, server.URL+"/tickets", strings.NewReader(body)))
			request.Header.Set("Authorization", "Bearer "+contracts.SecretPlaceholder("KEY"))
			reply := must(client.Do(request))
			if got := must(io.ReadAll(reply.Body)); string(got) != body {
				b.Errorf("got %s", got)
			}
			reply.Body.Close()
		}
	}
	caFile := filepath.Join(b.TempDir(), "ca.pem")
	must(
		0,
		os.WriteFile(
			caFile,
			pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}),
			0o600,
		),
	)
	runner := runnerFunc(func(ctx context.Context, call executor.Call) executor.Execution {
		client, stop := throughProxy(ctx, call)
		defer stop()
		post(client)
		return executor.Execution{Result: contracts.Result{Output: []byte(`1`)}}
	})
	w := openConfig(b, worker.Config{Dir: b.TempDir(), Runner: runner, CAFile: caFile})
	binding := contracts.SecretBinding{Hosts: []string{server.Listener.Addr().String()}}
	calls := 0
	for name, call := range map[string]func(){
		"direct": func() { post(server.Client()) },
		"proxied": func() {
			calls++
			d := dispatch(w, strconv.Itoa(calls), "", func(d *executor.Dispatch) {
				d.Profile.Hosts = binding.Hosts
				d.Bound = map[string]executor.BoundSecret{"KEY": {SecretBinding: binding, Value: "sk-quartz-vortex"}}
			})
			if got := must(w.Dispatch(b.Context(), d)); got.Result.Output == nil {
				b.Errorf("%+v", got)
			}
		},
	} {
		b.Run(name, func(b *testing.B) {
			began := processorTime()
			for b.Loop() {
				call()
			}
			b.ReportMetric(float64(processorTime()-began)/float64(b.N*perCall), "cpu-ns/request")
		})
	}
}
