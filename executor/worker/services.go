package worker

import (
	"context"
	"io"
	"net"
	"os"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/strictjson"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/executor/egress"
)

const authoritiesPath = "/etc/ssl/cert.pem"

// systemAuthorities are where Debian's and Fedora's families keep their bundles.
var systemAuthorities = []string{"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt"}

// readAuthorities gives nothing on a system that has no bundle.
func readAuthorities(path string) ([]byte, error) {
	if path != "" {
		return os.ReadFile(path)
	}
	for _, path := range systemAuthorities {
		if bundle, err := os.ReadFile(path); err == nil {
			return bundle, nil
		}
	}
	return nil, nil
}

// traffic is where a tool asked to connect. It holds nil unless the call's proxy has been served.
type traffic = atomic.Pointer[contracts.Traffic]

// addProxy lets a call reach its profile's hosts.
func (w *Worker) addProxy(call *executor.Call, seen *traffic) {
	hosts := call.Profile.Hosts
	serve := func(ctx context.Context, listener net.Listener, _ executor.Pause) {
		seen.Store(new(egress.Serve(ctx, listener, hosts)))
	}
	call.Services[executor.Loopback(executor.ProxyPort)] = executor.Service{Serve: serve}
	for _, name := range []string{"http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"} {
		call.Environment[name] = "http://127.0.0.1:" + strconv.Itoa(executor.ProxyPort)
	}
	if w.authorities != nil {
		call.Files = map[string][]byte{authoritiesPath: w.authorities}
		for _, name := range []string{"SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"} {
			call.Environment[name] = authoritiesPath
		}
	}
}

// childrenAtOnce is how many of one tool's requests are taken together. The rest wait their turn.
const childrenAtOnce = 8

// childrenService offers call.Child to a harness. Each request is a connection
// of its own, so that a tool's threads and processes need share nothing.
func (w *Worker) childrenService(call executor.Call) executor.Service {
	serve := func(ctx context.Context, listener net.Listener, pause executor.Pause) {
		context.AfterFunc(ctx, func() { listener.Close() })
		var servers sync.WaitGroup
		for range childrenAtOnce {
			servers.Go(func() {
				for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
					claimed, release := w.answers.Open(ctx, call.Artifact.Tenant)
					serveChild(claimed, conn, call, pause)
					release()
				}
			})
		}
		servers.Wait()
	}
	return executor.Service{Serve: serve, Pauses: true}
}

func serveChild(ctx context.Context, conn net.Conn, call executor.Call, pause executor.Pause) {
	const roomForName = 1 << 10
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()

	var request contracts.ChildRequest
	rest, _ := readFrames(conn, call.WriteFile) // call.Child refuses an input that names a file which was not taken
	message, err := io.ReadAll(io.LimitReader(rest, int64(call.Profile.Limits.OutputBytes+roomForName)))
	if err != nil || strictjson.UnmarshalInPlace(message, &request) != nil {
		return
	}
	resume := pause()
	answer, err := call.Child(ctx, request.Tool, request.Input)
	resume()
	if reply, errEncode := strictjson.MarshalParts(answer); err == nil && errEncode == nil {
		_, _ = (*net.Buffers)(&reply).WriteTo(conn)
	}
}
