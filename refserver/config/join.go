package config

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/refserver"
	"github.com/qilbee-tools/platform/refserver/kubernetes"
)

// podFiles is where Kubernetes puts a pod's own token, and the API server's authority.
const podFiles = "/var/run/secrets/kubernetes.io/serviceaccount/"

var isServiceAccount = regexp.MustCompile(`^[a-z0-9-]+:[a-z0-9.-]+$`).MatchString

// Join says which pods may join as executors.
type Join struct {
	ServiceAccount string `toml:"service_account"`
	Audience       string `toml:"audience"`
	URL            string `toml:"url"`
	APIServer      string `toml:"api_server"`
	CAFile         string `toml:"ca_file"`
	TokenFile      string `toml:"token_file"`
}

func (j Join) check() error {
	switch {
	case j == Join{}:
		return nil
	case !isServiceAccount(j.ServiceAccount):
		return errors.New("executors.join.service_account must look like NAMESPACE:NAME")
	case j.Audience == "":
		return errors.New("executors.join.audience is not set")
	case !strings.Contains(j.URL, "{pod}"):
		return errors.New("executors.join.url must look like https://{pod}.SERVICE.NAMESPACE.svc:7471")
	case j.APIServer != "":
		return CheckSecureURL("executors.join.api_server", j.APIServer)
	}
	return nil
}

// Joining returns nil if no executor may join.
func (j Join) Joining() (*refserver.Joining, error) {
	if j == (Join{}) {
		return nil, nil //nolint:nilnil // joining is off
	}
	roots, err := Roots(cmp.Or(j.CAFile, podFiles+"ca.crt"))
	if err != nil {
		return nil, fmt.Errorf("executors.join.ca_file: %w", err)
	}
	return &refserver.Joining{URL: j.URL, Verifier: kubernetes.Verifier{
		ServiceAccount: j.ServiceAccount, Audience: j.Audience,
		APIServer: cmp.Or(j.APIServer, "https://kubernetes.default.svc"),
		Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, IdleConnTimeout: time.Minute},
		TokenFile: cmp.Or(j.TokenFile, podFiles+"token"),
	}}, nil
}

// CheckSecureURL refuses a URL that would carry a token in the clear off this machine.
func CheckSecureURL(setting, address string) error {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Host == "" || !contracts.IsSecureURL(parsed) {
		return fmt.Errorf("%s must look like https://HOST:PORT, since a token is sent to it", setting)
	}
	return nil
}
