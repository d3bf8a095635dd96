package vault_test

import (
	"strings"
	"testing"

	"github.com/qilbee-tools/platform/storage/vault"
	"github.com/qilbee-tools/platform/storage/vault/vaulttest"
)

func TestAPolicyWithoutDestroyWorksAndIsNamed(t *testing.T) {
	t.Parallel()
	server := vaulttest.Start(t)
	secrets := open(t, vault.Config{Address: server.Address, Login: server.AppRole("1h")})
	must(0, secrets.CheckDestroy(t.Context(), "a"))

	must(0, server.Root.Sys().PutPolicy("qilbee", vaulttest.PolicyWithoutDestroy))
	must(0, secrets.Check(t.Context(), "a"))
	must(0, secrets.Put(t.Context(), "a", "old"))
	must(0, secrets.Put(t.Context(), "a", "new"))
	missing := strings.TrimPrefix(vaulttest.Policy, vaulttest.PolicyWithoutDestroy+"\n")
	for _, err := range []error{secrets.CheckDestroy(t.Context(), "a"), secrets.DestroyOlderVersions(t.Context(), "a")} {
		if err == nil || !strings.Contains(err.Error(), missing) {
			t.Errorf("got %v, want it to quote %s", err, missing)
		}
	}
}
