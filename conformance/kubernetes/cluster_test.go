package kubernetes

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
)

// object is a piece of JSON.
type object = map[string]any

// cluster is a control plane: etcd, the API server and the controllers.
type cluster struct {
	*authority
	// token is an administrator's.
	token, kubeconfig, logs string
	// hosts is the file of its Services' names.
	hosts  string
	client *http.Client
}

func startCluster(t *testing.T) *cluster {
	startNetwork(t)
	dir := t.TempDir()
	c := &cluster{authority: newAuthority(), token: rand.Text(), kubeconfig: dir + "/kubeconfig", logs: logFolder(t)}
	c.client = &http.Client{Transport: c.transport()}
	files := c.issue(nodeAddress, "kubernetes.default.svc")
	files["tokens.csv"] = c.token + ",admin,admin,system:masters"
	files["kubeconfig"] = fmt.Sprintf(`
clusters: [{name: test, cluster: {server: "https://%s", certificate-authority: ca.crt}}]
users: [{name: test, user: {token: %s}}]
contexts: [{name: test, context: {cluster: test, user: test}}]
current-context: test`, nodeAddress, c.token)
	for name, content := range files {
		check(t, writeFile(filepath.Join(dir, name), content, 0o600))
	}

	// etcd lets a request take twice its election timeout, and this is the longest.
	c.start(t, dir, "etcd", "--data-dir=etcd", "--unsafe-no-fsync", "--election-timeout=50000")
	c.start(t, dir, "kube-apiserver", "--etcd-servers=http://127.0.0.1:2379", "--advertise-address="+nodeAddress,
		"--secure-port=443", "--tls-cert-file=tls.crt", "--tls-private-key-file=tls.key",
		"--token-auth-file=tokens.csv", "--authorization-mode=RBAC", "--service-cluster-ip-range=10.96.0.0/24",
		"--service-account-issuer=https://kubernetes.default.svc",
		"--service-account-key-file=tls.crt", "--service-account-signing-key-file=tls.key",
		"--disable-admission-plugins=TaintNodesByCondition", "--request-timeout="+patience.String(),
		// This etcd is too old to keep the cache fresh.
		"--watch-cache=false")
	eventually(t, "the API server is ready", func() bool {
		return c.do(t.Context(), http.MethodGet, "/readyz", nil, nil) == nil
	})
	c.start(t, dir, "kube-controller-manager", "--kubeconfig=kubeconfig", "--root-ca-file=ca.crt",
		"--leader-elect=false", "--secure-port=0", "--controllers=deployment,replicaset,statefulset,daemonset,job,"+
			"endpointslice,disruption,garbagecollector,serviceaccount,root-ca-cert-publisher,pvc-protection,"+
			"persistentvolume-binder")

	c.hosts = filepath.Join(dir, "dns", "hosts")
	check(t, writeFile(c.hosts, "", 0o644))
	var keeping sync.WaitGroup
	t.Cleanup(keeping.Wait)
	keeping.Go(func() { c.keepHosts(t.Context()) })
	return c
}

// start runs a program until the test ends. It starts it again if it gives up, as it may on a slow machine.
func (c *cluster) start(t *testing.T, dir, program string, args ...string) {
	_, err := exec.LookPath(program)
	check(t, err)
	log := must(os.Create(filepath.Join(c.logs, program)))
	done := make(chan struct{})
	t.Cleanup(func() { <-done })
	go func() {
		defer close(done)
		defer log.Close()
		for again := true; again; again = pause(t.Context()) {
			cmd := exec.CommandContext(t.Context(), program, args...)
			cmd.Dir, cmd.Stdout, cmd.Stderr = dir, log, log
			_ = cmd.Run()
		}
	}()
}

func (c *cluster) send(ctx context.Context, method, path string, body any) (io.ReadCloser, error) {
	var content []byte
	if body != nil {
		content = must(json.Marshal(body))
	}
	request := must(http.NewRequestWithContext(ctx, method, "https://"+nodeAddress+path, bytes.NewReader(content)))
	request.Header.Set("Authorization", "Bearer "+c.token)
	if method == http.MethodPatch {
		request.Header.Set("Content-Type", "application/merge-patch+json")
	}
	response, err := c.client.Do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode >= http.StatusMultipleChoices {
		defer response.Body.Close()
		reason, _ := io.ReadAll(response.Body)
		return nil, fmt.Errorf("%s %s: %s", method, path, reason)
	}
	return response.Body, nil
}

// do sends a request as the administrator, and decodes the answer into reply unless that is nil.
func (c *cluster) do(ctx context.Context, method, path string, body, reply any) error {
	answer, err := c.send(ctx, method, path, body)
	if err != nil {
		return err
	}
	defer answer.Close()
	content, err := io.ReadAll(answer)
	if err != nil || reply == nil {
		return err
	}
	return json.Unmarshal(content, reply)
}

func (c *cluster) create(t *testing.T, path, name string, fields object) {
	t.Helper()
	fields["metadata"] = object{"name": name}
	check(t, c.do(t.Context(), http.MethodPost, path, fields, nil))
}

func (c *cluster) createSecret(t *testing.T, namespace, name string, keys map[string]string) {
	t.Helper()
	c.create(t, core(namespace, "secrets"), name, object{"stringData": keys})
}

// createNamespace makes one that enforces a Pod Security level.
func (c *cluster) createNamespace(t *testing.T, name, level string) {
	t.Helper()
	metadata := object{"name": name, "labels": object{"pod-security.kubernetes.io/enforce": level}}
	check(t, c.do(t.Context(), http.MethodPost, "/api/v1/namespaces", object{"metadata": metadata}, nil))
	eventually(t, name+" has its service account", func() bool {
		return c.do(t.Context(), http.MethodGet, core(name, "serviceaccounts/default"), nil, nil) == nil
	})
}

func list[T any](t *testing.T, c *cluster, path string) []T {
	t.Helper()
	var reply struct{ Items []T }
	check(t, c.do(t.Context(), http.MethodGet, path, nil, &reply))
	return reply.Items
}

// watch calls see with each object of a collection, and again at each change, until ctx ends.
func watch[T any](ctx context.Context, c *cluster, path string, see func(item T, deleted bool)) {
	for again := true; again; again = pause(ctx) {
		stream, err := c.send(ctx, http.MethodGet, path+"?watch=true", nil)
		if err != nil {
			continue
		}
		for events := json.NewDecoder(stream); ; {
			var event struct {
				Type   string
				Object T
			}
			if events.Decode(&event) != nil || event.Type == "ERROR" {
				break
			}
			see(event.Object, event.Type == "DELETED")
		}
		_ = stream.Close()
	}
}

func core(namespace, resource string) string {
	return "/api/v1/namespaces/" + namespace + "/" + resource
}
