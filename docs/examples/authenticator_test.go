package examples_test

import (
	"context"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/refserver"
	"github.com/qilbee-tools/platform/storage/secretfile"
	"github.com/qilbee-tools/platform/storage/sqlite"
)

// sessions stands for a host's own sign-in: it maps a session to a team.
type sessions map[string]string

func (s sessions) Authenticate(_ context.Context, token string) (contracts.Principal, error) {
	team, ok := s[token]
	if !ok {
		return contracts.Principal{}, contracts.Unauthenticated.Errorf("please sign in")
	}
	return contracts.Principal{Tenant: team, Grant: contracts.Grant{
		Subject:      "assistant",
		Scopes:       []string{"default"},
		Capabilities: []contracts.Capability{contracts.CanRead, contracts.CanInvoke},
	}}, nil
}

// An authenticator says who the caller is. The platform still checks and audits what they do.
func Example_authenticator() {
	ctx, dir := context.Background(), must(os.MkdirTemp("", "host"))
	defer os.RemoveAll(dir)
	store := must(sqlite.Open(ctx, filepath.Join(dir, "qilbee.db")))
	defer store.Close()
	platform := must(refserver.New(refserver.Config{
		Store:         store,
		Secrets:       secretfile.Dir(dir),
		Authenticator: sessions{"session-1": "billing"},
	}))
	defer platform.Shutdown(ctx)
	server := httptest.NewServer(platform)
	defer server.Close()

	for _, token := range []string{"session-1", "session-2"} {
		_, err := must(
			client.New(client.Config{URL: server.URL, Token: token}),
		).Publish(
			ctx,
			"report",
			contracts.PublishRequest{Decision: "decision-1"},
		)
		fmt.Println(err)
	}
	// Output:
	// tool.publish needs the publish capability, which this key lacks
	// please sign in
}
