package kubernetes

import (
	"crypto/rand"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/vault/api"

	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/storage/postgres/postgrestest"
	"github.com/qilbee-tools/platform/storage/vault/vaulttest"
)

const (
	chart = "../../refserver/deploy/helm/qilbee"
	// The namespaces.
	servers, executors = "qilbee", "qilbee-executors"
)

// platform is a release of the chart, set up as docs/guides/run-on-kubernetes.md says.
type platform struct {
	*cluster
	// node is nil on a real kubelet.
	node *node
	// settings are helm's --set, oldest first.
	settings []string
	operator *client.Client
}

func install(t *testing.T, c *cluster, settings ...string) *platform {
	c.createNamespace(t, servers, "restricted")
	c.createNamespace(t, executors, "privileged")
	c.createSecret(t, servers, "qilbee-tls", c.issue("qilbee-api.qilbee.svc", "qilbee-gateway.qilbee.svc"))
	c.createSecret(t, executors, "qilbee-tls", c.issue("*.qilbee-executor.qilbee-executors.svc"))
	database := expose(t, postgrestest.NewServer(t, 5432).URL+"&connect_timeout=300", nil)
	c.createSecret(t, servers, "qilbee-database", map[string]string{"url": database})
	c.createSecret(t, servers, "on-call", map[string]string{"secret": strings.Repeat(rand.Text(), 2)})
	defineMonitoringKinds(t, c)

	p := &platform{cluster: c, settings: append(settings, "config.vault.address="+startVault(t, c))}
	p.upgrade(t)
	p.awaitReady(t, "api", 1)
	p.awaitReady(t, "gateway", 1)
	p.awaitReady(t, "worker", 1)
	return p
}

// bootstrap is the command that prints the first key, in a server's container.
var bootstrap = []string{"qilbeed", "bootstrap", "--config", "/etc/qilbee/qilbee.toml"}

func (p *platform) logIn(t *testing.T, key string) {
	p.operator = must(client.New(client.Config{
		URL: startIngress(t, p.cluster, servers), Token: strings.TrimSpace(key), Patience: patience,
	}))
}

func startVault(t *testing.T, c *cluster) string {
	vault := vaulttest.Start(t)
	check(t, vault.Root.Sys().EnableAuthWithOptions("kubernetes", &api.EnableAuthOptions{Type: "kubernetes"}))
	must(vault.Root.Logical().Write("auth/kubernetes/config", object{
		"kubernetes_host": "https://" + nodeAddress, "kubernetes_ca_cert": c.pem, "token_reviewer_jwt": c.token,
	}))
	must(vault.Root.Logical().Write("auth/kubernetes/role/qilbee", object{
		"bound_service_account_names": "qilbee-server", "bound_service_account_namespaces": servers,
		"audience": "vault", "token_policies": "qilbee", "token_ttl": "1h",
	}))
	return expose(t, vault.Address, c.server(nodeAddress))
}

// defineMonitoringKinds stands in for the Prometheus Operator's definitions, without their schemas.
func defineMonitoringKinds(t *testing.T, c *cluster) {
	for _, kind := range []string{"PodMonitor", "PrometheusRule"} {
		const group = "monitoring.coreos.com"
		plural := strings.ToLower(kind) + "s"
		schema := object{"openAPIV3Schema": object{"type": "object", "x-kubernetes-preserve-unknown-fields": true}}
		c.create(t, "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", plural+"."+group, object{"spec": object{
			"group": group, "scope": "Namespaced", "names": object{"kind": kind, "plural": plural},
			"versions": []object{{"name": "v1", "served": true, "storage": true, "schema": schema}},
		}})
		eventually(t, kind+" is served", func() bool {
			return c.do(t.Context(), http.MethodGet, "/apis/"+group+"/v1/"+plural, nil, nil) == nil
		})
	}
}

func (p *platform) helm(t *testing.T, args ...string) {
	t.Helper()
	// Helm gives a TLS handshake 10 s, and may not find a kind that has just been defined.
	for range tries {
		_, err := run(t.Context(), append([]string{
			"env", "HOME=" + t.TempDir(), "helm", "--kubeconfig", p.kubeconfig, "--namespace", servers,
		}, args...)...)
		if err == nil {
			return
		}
		t.Log(err)
	}
	t.Fatal("helm failed each time")
}

// upgrade installs or upgrades the release, with further settings that later upgrades keep.
func (p *platform) upgrade(t *testing.T, settings ...string) {
	t.Helper()
	p.settings = append(p.settings, settings...)
	p.helm(t, "upgrade", "--install", "qilbee", chart,
		"--values", "testdata/values.yaml", "--set", strings.Join(p.settings, ","))
}

// awaitReady waits until a component has that many pods, all ready.
func (p *platform) awaitReady(t *testing.T, component string, count int) {
	t.Helper()
	eventually(t, "the pods of "+component+" are as asked", func() bool {
		pods := list[pod](t, p.cluster, "/api/v1/pods?labelSelector=app.kubernetes.io/component="+component)
		return len(pods) == count && !slices.ContainsFunc(pods, func(p pod) bool { return !p.ready() })
	})
}
