// Package upgrade_test keeps databases that earlier builds made, and holds this one to opening them whole.
package upgrade_test

import (
	"bytes"
	"compress/gzip"
	"database/sql"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/jmoiron/sqlx"

	"github.com/qilbee-tools/platform/qilbee/integrity"
	"github.com/qilbee-tools/platform/qilbee/trials"
	"github.com/qilbee-tools/platform/refserver"
	"github.com/qilbee-tools/platform/storage"
	"github.com/qilbee-tools/platform/storage/postgres"
	"github.com/qilbee-tools/platform/storage/postgres/postgrestest"
	"github.com/qilbee-tools/platform/storage/sqlite"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// A backEnd's address is a file's path, or a schema's URL.
type backEnd struct {
	name, extension string
	newAddress      func(t *testing.T) string
	open            func(t *testing.T, address string) (closingStore, error)
	connect         func(address string) (*sqlx.DB, error)
	dump            func(t *testing.T, address string) []byte
	load            func(address string, dump []byte)
}

type closingStore interface {
	storage.Walker
	io.Closer
}

var backEnds = []backEnd{{
	name: "sqlite", extension: ".db.gz",
	newAddress: func(t *testing.T) string { return filepath.Join(t.TempDir(), "qilbee.db") },
	open:       func(t *testing.T, path string) (closingStore, error) { return sqlite.Open(t.Context(), path) },
	connect:    func(path string) (*sqlx.DB, error) { return sqlite.Connect(path, 1) },
	dump:       dumpSQLite,
	load:       func(path string, dump []byte) { must(0, os.WriteFile(path, dump, 0o600)) },
}, {
	name: "postgres", extension: ".sql.gz",
	newAddress: func(t *testing.T) string { return postgrestest.URL(t) },
	open:       func(t *testing.T, url string) (closingStore, error) { return postgres.Open(t.Context(), url) },
	connect:    func(url string) (*sqlx.DB, error) { return sqlx.Open("postgres", url) },
	dump:       dumpPostgres,
	load: func(url string, dump []byte) {
		db := must(sql.Open("postgres", url))
		defer db.Close()
		must(db.Exec(string(dump)))
	},
}}

func dumpSQLite(t *testing.T, path string) []byte {
	db, compact := must(sqlite.Connect(path, 1)), filepath.Join(t.TempDir(), "compact.db")
	defer db.Close()
	must(db.Exec(`VACUUM INTO ?`, compact))
	return must(os.ReadFile(compact))
}

// dumpPostgres gives plain statements that name no schema, so that loading them takes only a connection.
func dumpPostgres(t *testing.T, url string) []byte {
	parameter := regexp.MustCompile(`search_path=(\w+)&?`)
	schema := parameter.FindStringSubmatch(url)[1]
	dump := exec.Command(
		"pg_dump", "--no-owner", "--no-privileges", "--rows-per-insert=100", "--schema", schema,
		parameter.ReplaceAllString(url, ""),
	)
	dump.Stderr = t.Output()
	ofTheSession := regexp.MustCompile(`(?m)^(--|\\|SET \w+ = .*;$|SELECT pg_catalog\.set_config|CREATE SCHEMA).*\n`)
	return []byte(strings.ReplaceAll(ofTheSession.ReplaceAllString(string(must(dump.Output())), ""), schema+".", ""))
}

// store opens a database through the migrations, until the test ends.
func (b backEnd) store(t *testing.T, address string) storage.Walker {
	store := must(b.open(t, address))
	t.Cleanup(func() { store.Close() })
	return store
}

// A fixture is a folder with a database for each back end, and the journal of that database's executor.
type fixture string

func fixtures() (all []fixture) {
	for _, dir := range must(filepath.Glob("testdata/*")) {
		all = append(all, fixture(dir))
	}
	return all
}

func newest() fixture { return slices.Max(fixtures()) }

func (f fixture) database(b backEnd) string { return filepath.Join(string(f), b.name+b.extension) }
func (f fixture) journal(b backEnd) string  { return filepath.Join(string(f), b.name+"-journal.db.gz") }

// load returns the address of a new copy.
func (f fixture) load(t *testing.T, b backEnd) string {
	address := b.newAddress(t)
	b.load(address, unpack(f.database(b)))
	return address
}

func unpack(path string) []byte {
	return must(io.ReadAll(must(gzip.NewReader(bytes.NewReader(must(os.ReadFile(path)))))))
}

func pack(path string, content []byte) {
	var packed bytes.Buffer
	w := must(gzip.NewWriterLevel(&packed, gzip.BestCompression))
	must(w.Write(content))
	must(0, w.Close())
	must(0, os.WriteFile(path, packed.Bytes(), 0o644))
}

func onEachBackEnd(t *testing.T, test func(t *testing.T, b backEnd)) {
	for _, b := range backEnds {
		t.Run(b.name, func(t *testing.T) {
			t.Parallel()
			test(t, b)
		})
	}
}

func check(t *testing.T, store storage.Walker) (summary integrity.Summary, found []integrity.Damage) {
	kinds := append(refserver.RecordKinds(), trials.RecordKinds()...)
	summary = must(integrity.Check(t.Context(), store, kinds, func(d integrity.Damage) { found = append(found, d) }))
	return summary, found
}

func wantWhole(t *testing.T, store storage.Walker) integrity.Summary {
	t.Helper()
	summary, found := check(t, store)
	for _, damage := range found {
		t.Errorf("%+v", damage)
	}
	return summary
}
