package cluster

import (
	"crypto/x509"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
)

// Proxy is HAProxy with the configuration that Qilbee ships, at URL.
type Proxy struct {
	URL string
	// Transport trusts its certificate.
	Transport http.RoundTripper
}

// StartProxy runs a configuration file until the test ends, with servers in place of its example hosts.
// Without HAProxy it skips the test, except under CI, where it fails it.
func (c *Cluster) StartProxy(configFile string, servers map[string]*Server) Proxy {
	c.tb.Helper()
	program, err := exec.LookPath("haproxy")
	if err != nil {
		program, err = exec.LookPath("/usr/sbin/haproxy")
	}
	if err != nil && os.Getenv("CI") == "" {
		c.tb.Skip("HAProxy is not installed")
	}
	check(c.tb, err)

	dir, address := c.tb.TempDir(), freeAddress()
	certificate := filepath.Join(dir, "proxy.pem")
	proxy := Proxy{URL: "https://" + address, Transport: c.writeCertificate(certificate)}
	changes := []string{"bind :443", "bind " + address, "/etc/qilbee/proxy.pem", certificate}
	for name, server := range servers {
		changes = append(changes, name+".example.com:7470", strings.TrimPrefix(server.URL, "http://"))
	}
	shipped, err := os.ReadFile(configFile)
	check(c.tb, err)
	adapted := strings.NewReplacer(changes...).Replace(string(shipped))
	if strings.Contains(adapted, "example.com") {
		c.tb.Fatalf("a host of %s has no server", configFile)
	}
	check(c.tb, os.WriteFile(filepath.Join(dir, "haproxy.cfg"), []byte(adapted), 0o600))

	haproxy := exec.CommandContext(c.tb.Context(), program, "-db", "-f", filepath.Join(dir, "haproxy.cfg"))
	haproxy.Stderr = c.tb.Output()
	check(c.tb, haproxy.Start())
	c.tb.Cleanup(func() { _ = haproxy.Wait() })
	sandboxtest.Eventually(c.tb, "the proxy is ready", proxy.Ready)
	return proxy
}

// writeCertificate stores net/http's test certificate with its key, and returns a transport that trusts it.
func (c *Cluster) writeCertificate(path string) http.RoundTripper {
	source := httptest.NewTLSServer(nil)
	defer source.Close()
	key, err := x509.MarshalPKCS8PrivateKey(source.TLS.Certificates[0].PrivateKey)
	check(c.tb, err)
	content := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: source.Certificate().Raw})
	content = append(content, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...)
	check(c.tb, os.WriteFile(path, content, 0o600))
	return source.Client().Transport
}

// Ready reports whether the proxy has a server for each role that it routes to.
func (p Proxy) Ready() bool {
	response, err := (&http.Client{Transport: p.Transport}).Get(p.URL + "/readyz") //nolint:noctx // on loopback
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return response.StatusCode == http.StatusOK
}
