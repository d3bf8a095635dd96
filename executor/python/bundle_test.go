package python_test

import (
	"context"
	"encoding/pem"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor"
)

func TestUsualClientsTrustTheCallsBundle(t *testing.T) {
	r := withPyPI(t)
	tool := r.push(`import aiohttp, asyncio, certifi, httpx, requests, ssl, subprocess, sys, urllib.request, urllib3
URL = "https://example.com/"
async def with_aiohttp():
    async with aiohttp.ClientSession() as session, session.get(URL) as response:
        return await response.text()
def run():
    child = [sys.executable, "-c", "import certifi; print(certifi.where(), end='')"]
    assert subprocess.check_output(child, text=True) == certifi.where()
    context = ssl.create_default_context(cadata=certifi.contents())
    return "".join([
        asyncio.run(with_aiohttp()), requests.get(URL).text, requests.get(URL, verify=certifi.where()).text,
        httpx.get(URL).text, httpx.get(URL, trust_env=False).text, urllib3.request("GET", URL).data.decode(),
        urllib.request.urlopen(URL).read().decode(), urllib.request.urlopen(URL, context=context).read().decode()])
`, "aiohttp", "certifi", "httpx", "requests", "urllib3")

	// Its certificate is for example.com, which the sandbox resolves to its own loopback.
	issuer := httptest.NewTLSServer(nil)
	issuer.Close()
	serve := func(ctx context.Context, listener net.Listener, _ executor.Pause) {
		answer := func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "+") }
		server := &http.Server{Handler: http.HandlerFunc(answer), TLSConfig: issuer.TLS}
		context.AfterFunc(ctx, func() { server.Close() })
		_ = server.ServeTLS(listener, "", "")
	}
	const bundle = "/etc/ssl/cert.pem"
	call := executor.Call{
		Environment: map[string]string{"SSL_CERT_FILE": bundle, "REQUESTS_CA_BUNDLE": bundle},
		Services:    map[netip.AddrPort]executor.Service{netip.MustParseAddrPort("127.77.0.3:443"): {Serve: serve}},
		Files: map[string][]byte{
			bundle:       pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: issuer.Certificate().Raw}),
			"/etc/hosts": []byte("127.77.0.3 example.com\n"),
		},
	}
	r.expectOutput(tool.callWith(call), `"++++++++"`)
	call.Files["/etc/hosts"] = []byte("127.77.0.4 example.com\n")
	r.expectFailure(tool.callWith(call), contracts.FailException, "127.77.0.4")
}
