package python

import (
	"context"
	"net"
	"os"
	"strconv"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor/egress"
)

const (
	proxyPort       = 3128
	authoritiesPath = "/etc/ssl/cert.pem"
)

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

// openProxy lets a job reach its profile's hosts. The traffic is filled in when the job has ended.
func (p *Python) openProxy(j *job) *contracts.Traffic {
	traffic := new(contracts.Traffic)
	j.Services[proxyPort] = func(ctx context.Context, listener net.Listener) {
		*traffic = egress.Serve(ctx, listener, j.Profile.Hosts)
	}
	for _, name := range []string{"http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"} {
		j.request.Environment[name] = "http://127.0.0.1:" + strconv.Itoa(proxyPort)
	}
	if p.authorities != nil {
		j.Files = map[string][]byte{authoritiesPath: p.authorities}
		for _, name := range []string{"SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"} {
			j.request.Environment[name] = authoritiesPath
		}
	}
	return traffic
}
