//go:build docker

package dockerstack

import (
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/ory/dockertest/v3"
	"github.com/ory/dockertest/v3/docker"
)

// stack is a platform that dockertest has started, with a registered executor and a default profile.
type stack struct {
	engine
	// servers is the network of all but the executor.
	servers            *dockertest.Network
	postgres, executor *dockertest.Resource
	gateways           []*dockertest.Resource
	operatorHome       string

	urls      []string
	token     string
	transport *http.Transport
	// hostAddress is where the gateways reach this process, and hostTLS is a certificate that they trust there.
	hostAddress string
	hostTLS     *tls.Config
}

func startStack(t *testing.T) *stack {
	s := &stack{engine: newEngine(t)}
	images := map[string]string{}
	for _, target := range []string{"setup", "postgres", "vault", "seaweedfs", "executor", "server"} {
		images[target] = s.image(t, target)
	}
	s.servers = s.network(t, "servers", false)
	servers, execution := []*dockertest.Network{s.servers}, s.network(t, "execution", true)
	executorData := s.volume(t, "executor-data") + ":/var/lib/qilbee"
	s.operatorHome = s.volume(t, "operator-home") + ":/home/qilbee"
	secrets := s.makeSecrets(t, images["setup"])

	s.postgres = s.start(t, dockertest.RunOptions{
		Repository: images["postgres"],
		Hostname:   "postgres",
		Networks:   servers,
		Mounts:     []string{secrets["postgres"]},
	})
	vault := s.start(t, dockertest.RunOptions{
		Repository: images["vault"],
		Hostname:   "vault",
		Networks:   servers,
		Mounts:     []string{secrets["vault"]},
		CapAdd:     []string{"IPC_LOCK"},
	})
	seaweedfs := s.start(t, dockertest.RunOptions{
		Repository: images["seaweedfs"],
		Hostname:   "seaweedfs",
		Networks:   servers,
		Mounts:     []string{secrets["seaweedfs"]},
	})
	// The engine takes a profile's text. It is the docker command that reads a file.
	profile, err := os.ReadFile(repository + "/refserver/deploy/helm/qilbee/files/executor-seccomp.json")
	check(t, err)
	s.executor = s.start(t, dockertest.RunOptions{
		Repository:  images["executor"],
		Hostname:    "executor",
		Networks:    []*dockertest.Network{execution},
		Mounts:      []string{secrets["executor"], executorData},
		SecurityOpt: []string{"seccomp=" + string(profile), "apparmor=unconfined", "systempaths=unconfined"},
	})
	s.await(t, s.postgres, "pg_isready", "--host", "127.0.0.1", "--username", "qilbee")
	s.await(t, vault, "test", "-e", "/tmp/ready")
	s.await(t, seaweedfs, "test", "-e", "/tmp/ready")
	s.awaitHTTPS(t, s.executor, "localhost:7471/healthz")
	s.finish(t, s.start(t, dockertest.RunOptions{
		Repository: images["server"],
		Networks:   servers,
		Mounts:     []string{secrets["gateway"]},
		Cmd:        []string{"migrate", "--config", "/secrets/qilbeed.toml"},
	}))

	for _, name := range []string{"gateway-1", "gateway-2"} {
		port := freePort(t)
		gateway := s.start(t, dockertest.RunOptions{
			Repository: images["server"],
			Hostname:   name,
			Networks:   servers,
			Mounts:     []string{secrets["gateway"]},
			Cmd: []string{
				"serve",
				"--config",
				"/secrets/qilbeed.toml",
			},
			Env: []string{"QILBEED_EXECUTORS_CA_FILE=/secrets/executors.pem"},
			ExposedPorts: []string{
				"7470/tcp",
			},
			PortBindings: map[docker.Port][]docker.PortBinding{"7470/tcp": {{HostIP: "127.0.0.1", HostPort: port}}},
		})
		check(t, gateway.ConnectToNetwork(execution))
		s.awaitHTTPS(t, gateway, "localhost:7470/readyz")
		s.gateways, s.urls = append(s.gateways, gateway), append(s.urls, "https://127.0.0.1:"+port)
	}

	s.finish(t, s.start(t, dockertest.RunOptions{
		Repository: images["setup"],
		Cmd:        []string{"bootstrap-platform"},
		Networks:   servers,
		Mounts:     []string{secrets["gateway"], executorData, s.operatorHome},
	}))
	s.token = s.finish(t, s.start(t, dockertest.RunOptions{
		Repository: images["setup"], Cmd: []string{"cat", "/home/qilbee/first-key"}, Mounts: []string{s.operatorHome},
	}))
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(s.await(t, s.gateways[0], "cat", "/secrets/ca.pem")))
	s.transport = &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, MaxIdleConnsPerHost: 64}
	t.Cleanup(s.transport.CloseIdleConnections)
	return s
}

// makeSecrets returns each service's mount. Beside the real executor, the gateways trust one in this process.
func (s *stack) makeSecrets(t *testing.T, setupImage string) map[string]string {
	mounts, all := map[string]string{}, []string{}
	for _, service := range []string{"postgres", "vault", "seaweedfs", "executor", "gateway"} {
		volume := s.volume(t, service+"-secrets")
		mounts[service], all = volume+":/secrets:ro", append(all, volume+":/secrets/"+service)
	}
	var certificate string
	s.hostAddress, _, _ = strings.Cut(s.servers.Network.IPAM.Config[0].Gateway, "/")
	s.hostTLS, certificate = selfSigned(t, s.hostAddress)
	s.finish(t, s.start(t, dockertest.RunOptions{
		Repository: setupImage,
		User:       "0:10001",
		Mounts:     all,
		Env:        []string{"HOST_CERTIFICATE=" + certificate},
		Cmd: []string{
			"sh",
			"-c",
			`make-secrets && cd /secrets/gateway && echo "$HOST_CERTIFICATE" | cat ca.pem - >executors.pem`,
		},
	}))
	return mounts
}

func (s *stack) awaitHTTPS(t *testing.T, container *dockertest.Resource, address string) {
	t.Helper()
	s.await(
		t, container, "curl", "--fail", "--silent", "--show-error", "--cacert", "/secrets/ca.pem", "https://"+address,
	)
}
