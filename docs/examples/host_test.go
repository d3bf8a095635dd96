package examples_test

import (
	"context"
	"fmt"
	"log"
	"net/http/httptest"
	"os"
	"path/filepath"

	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/refserver"
	"github.com/qilbee-tools/platform/storage/secretfile"
	"github.com/qilbee-tools/platform/storage/sqlite"
)

// A host links only the back ends that it picks: here SQLite and private files,
// where production would take storage/postgres and storage/vault.
func Example_host() {
	ctx, dir := context.Background(), must(os.MkdirTemp("", "host"))
	defer os.RemoveAll(dir)

	store := must(sqlite.Open(ctx, filepath.Join(dir, "qilbee.db")))
	defer store.Close()
	platform := must(refserver.New(refserver.Config{Store: store, Secrets: secretfile.Dir(dir)}))
	defer platform.Shutdown(ctx)

	token := access.NewToken()
	check(platform.TrustOperatorToken(ctx, token))

	server := httptest.NewServer(platform) // any http.Server will do
	defer server.Close()

	me := must(must(client.New(client.Config{URL: server.URL, Token: token})).Me(ctx))
	fmt.Println(me.Subject, "of", me.Tenant)
	// Output: admin of operator
}

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
