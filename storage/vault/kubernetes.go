package vault

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"

	"github.com/hashicorp/vault/api"
)

const podTokenFile = "/var/run/secrets/kubernetes.io/serviceaccount/token"

// Vault gives one answer when Kubernetes rejects a token and when it cannot ask Kubernetes. So that
// an outage of the API server keeps no server from starting, both count as something that may pass.
var errNotReviewed = errors.New("either Kubernetes rejected the pod's token, or Vault could not ask it: " +
	"check the auth method's kubernetes_host, and that its reviewer has the role system:auth-delegator")

func (s *Secrets) loginKubernetes(ctx context.Context) (*api.Secret, error) {
	how := s.config.Login
	// Not secretfile.Read: the kubelet makes the file 0644 in a pod that names no user or group, and
	// mounts it read-only, where only that pod sees it.
	token, err := os.ReadFile(cmp.Or(how.KubernetesTokenFile, podTokenFile))
	if err != nil {
		return nil, fmt.Errorf("read the pod's service account token: %w", err)
	}
	mount := "auth/" + cmp.Or(how.KubernetesMount, "kubernetes")
	lease, err := s.client.Logical().WriteWithContext(
		ctx, mount+"/login", map[string]any{"role": how.KubernetesRole, "jwt": strings.TrimSpace(string(token))},
	)
	err = s.failed(err)
	switch status := statusOf(err); {
	case status != http.StatusBadRequest && status != http.StatusForbidden:
		return lease, err
	case !strings.HasSuffix(err.Error(), "permission denied"):
		return nil, fmt.Errorf("%w; check that %s/role/%s exists, and names this pod's service account, "+
			"namespace and token audience", err, mount, how.KubernetesRole)
	case s.lacksAuthMethod(ctx, mount):
		return nil, fmt.Errorf("%w; check that the Kubernetes auth method is enabled at %s", err, mount)
	}
	return nil, fmt.Errorf("%w; %w", err, errNotReviewed)
}
