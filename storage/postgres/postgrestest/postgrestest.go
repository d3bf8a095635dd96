// Package postgrestest gives each test a schema of its own on a real PostgreSQL.
package postgrestest

import (
	"context"
	"crypto/rand"
	"database/sql"
	"net/url"
	"os"
	"strings"
	"testing"

	_ "github.com/lib/pq" // the driver
)

// Variable names the environment variable that holds the server's URL.
const Variable = "QILBEE_TEST_POSTGRES"

// URL returns the address of a new, empty schema that is dropped after the
// test. With no server it skips the test, except under CI, where it fails it.
func URL(tb testing.TB) string {
	tb.Helper()
	server := os.Getenv(Variable)
	if server == "" {
		missing(tb, Variable+" is not set")
	}
	address, err := url.Parse(server)
	check(tb, err)
	schema := "test_" + strings.ToLower(rand.Text())
	execute(tb, server, "CREATE SCHEMA "+schema)
	tb.Cleanup(func() { execute(tb, server, "DROP SCHEMA "+schema+" CASCADE") })

	query := address.Query()
	query.Set("search_path", schema)
	address.RawQuery = query.Encode()
	return address.String()
}

func execute(tb testing.TB, server, statement string) {
	tb.Helper()
	db, err := sql.Open("postgres", server)
	check(tb, err)
	defer db.Close()
	_, err = db.ExecContext(context.Background(), statement)
	check(tb, err)
}

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func missing(tb testing.TB, what string) {
	tb.Helper()
	if os.Getenv("CI") != "" {
		tb.Fatal(what)
	}
	tb.Skip(what + "; make test sees to that")
}
