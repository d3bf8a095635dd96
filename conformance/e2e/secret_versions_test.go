package e2e_test

import (
	"strings"
	"testing"

	"github.com/qilbee-tools/platform/conformance/internal/cluster"
	"github.com/qilbee-tools/platform/qilbee/service/executorstore"
	"github.com/qilbee-tools/platform/storage/vault/vaulttest"
)

// readableVersions are the values, other than a blank, that Vault still gives for a secret.
func readableVersions(t *testing.T, server *vaulttest.Server, name string) (values []string) {
	engine := server.Root.KVv2("secret")
	for _, version := range must(engine.GetVersionsAsList(t.Context(), "qilbee/"+name)) {
		must(0, engine.Undelete(t.Context(), "qilbee/"+name, []int{version.Version}))
		if value, _ := must(engine.GetVersion(t.Context(), "qilbee/"+name, version.Version)).Data["value"].(string); value != "" {
			values = append(values, value)
		}
	}
	return values
}

func TestRemovingASecretDestroysItsVersions(t *testing.T) {
	t.Parallel()
	c := cluster.New(t, bin, "")
	server := c.Serve()
	server.Config.Token = strings.TrimSpace(c.Qilbee(server, "", "tenant", "create", "acme"))
	const name = "tools/acme/default/TOKEN"
	remove := func() (warning string) {
		t.Helper()
		result := must(bin.Qilbee(t.Context(), server.Config, nil, "secret", "remove", "TOKEN"))
		if result.Status != 0 || !strings.Contains(string(result.Stdout), "removed secret TOKEN") {
			t.Fatalf("status %d: %s", result.Status, result.Stderr)
		}
		return string(result.Stderr)
	}

	must(0, c.Vault.Root.Sys().PutPolicy("qilbee", vaulttest.PolicyWithoutDestroy))
	c.Qilbee(server, "first", "secret", "set", "TOKEN")
	c.Qilbee(server, "second", "secret", "set", "TOKEN")
	if warning, left := remove(), readableVersions(
		t, c.Vault, name,
	); !strings.Contains(warning, "could not be destroyed") ||
		len(left) != 2 {
		t.Errorf("with no right to destroy, Vault has %q, and the command warns %q", left, warning)
	}

	must(0, c.Vault.Root.Sys().PutPolicy("qilbee", vaulttest.Policy))
	must(0, c.Vault.Root.KVv2("secret").DeleteVersions(t.Context(), "qilbee/"+name, []int{1}))
	if warning, left := remove(), readableVersions(t, c.Vault, name); warning != "" || len(left) != 0 {
		t.Errorf("Vault still has %q, and the command warns %q", left, warning)
	}
	c.Qilbee(server, "third", "secret", "set", "TOKEN")
	if left := readableVersions(t, c.Vault, name); len(left) != 1 {
		t.Errorf("once the secret is set again, Vault has %q", left)
	}
}

func TestRetiringDestroysTheCredential(t *testing.T) {
	t.Parallel()
	c := cluster.New(t, bin, "")
	server := c.Serve()
	c.AddExecutor("one", []*cluster.Server{server})
	c.Qilbee(server, "", "executor", "retire", "one", "--force")
	if left := readableVersions(t, c.Vault, executorstore.CredentialName("one")); len(left) != 0 {
		t.Errorf("Vault still has %d credentials", len(left))
	}
	must(0, c.Vault.Root.Sys().PutPolicy("qilbee", vaulttest.PolicyWithoutDestroy))
	if report, _ := c.Qilbeed("doctor", "--config", c.ConfigFile); !strings.Contains(report, "ok    Vault") ||
		!strings.Contains(report, "secret/destroy/qilbee/*") {
		t.Errorf("doctor does not warn of the policy:\n%s", report)
	}
}
