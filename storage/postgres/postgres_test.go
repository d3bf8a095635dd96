package postgres_test

import (
	"bytes"
	"errors"
	"io"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"
	"github.com/lib/pq/pqerror"

	"github.com/qilbee-tools/platform/storage"
	"github.com/qilbee-tools/platform/storage/postgres"
	"github.com/qilbee-tools/platform/storage/postgres/postgrestest"
	"github.com/qilbee-tools/platform/storage/storagetest"
)

func open(tb testing.TB, address string) *postgres.Store {
	tb.Helper()
	store, err := postgres.Open(tb.Context(), address)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { store.Close() })
	return store
}

func connect(tb testing.TB, address string) *sqlx.DB {
	db := sqlx.MustOpen("postgres", address)
	tb.Cleanup(func() { db.Close() })
	return db
}

func create(id, value string) storage.Change {
	return storage.Change{Writes: []storage.Record{{Key: storage.Key{Kind: "thing", ID: id}, Value: []byte(value)}}}
}

func TestContract(t *testing.T) {
	storagetest.Store(t, func(t *testing.T) func() storage.Store {
		address := postgrestest.URL(t)
		return func() storage.Store { return open(t, address) }
	})
}

func TestServersCanMigrateAtOnce(t *testing.T) {
	address := postgrestest.URL(t)
	var group sync.WaitGroup
	for range 3 {
		group.Go(func() {
			store, err := postgres.Open(t.Context(), address)
			if err != nil {
				t.Error(err)
				return
			}
			store.Close()
		})
	}
	group.Wait()
}

func TestLostReply(t *testing.T) {
	address, loseNext := lossyProxy(t, postgrestest.URL(t))
	store := open(t, address)

	loseNext.Store(true)
	if err := storage.Apply(t.Context(), store, create("lose-this-1", "x")); err != nil {
		t.Errorf("Apply = %v, want it to learn that it committed", err)
	}
	if loseNext.Swap(true) {
		t.Fatal("the proxy lost nothing")
	}
	if err := store.Commit(t.Context(), create("lose-this-2", "x")); err == nil || errors.Is(err, storage.ErrConflict) {
		t.Errorf("Commit with no token = %v, want an unknown outcome", err)
	}
	records, err := store.Scan(t.Context(), storage.Query{Kind: "thing", Limit: 5})
	if err != nil || len(records) != 2 || records[0].Version != 1 || records[1].Version != 1 {
		t.Errorf("stored %v, %v; want each record written once", records, err)
	}
}

// lossyProxy forwards to PostgreSQL. While armed, it lets one statement that
// mentions "lose-this" commit, then hangs up in place of the reply.
func lossyProxy(t *testing.T, address string) (string, *atomic.Bool) {
	target, err := url.Parse(address)
	if err != nil {
		t.Fatal(err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	armed, backend := new(atomic.Bool), target.Host
	forward := func(client net.Conn) {
		defer client.Close()
		server, err := net.Dial("tcp", backend)
		if err != nil {
			return
		}
		var losing atomic.Bool
		go func() {
			defer server.Close()
			io.Copy(writerFunc(func(p []byte) (int, error) {
				if bytes.Contains(p, []byte("lose-this")) && armed.Swap(false) {
					losing.Store(true)
				}
				return server.Write(p)
			}), client)
		}()
		io.Copy(writerFunc(func(p []byte) (int, error) {
			if losing.Load() {
				return 0, io.EOF
			}
			return client.Write(p)
		}), server)
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go forward(client)
		}
	}()
	target.Host = listener.Addr().String()
	return target.String(), armed
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

func TestCommitsAreSynchronousWhateverTheSettings(t *testing.T) {
	address := postgrestest.URL(t)
	store := open(t, address+"&synchronous_commit=off")
	db := connect(t, address)
	db.MustExecContext(
		t.Context(), `ALTER TABLE recent_records ADD setting text DEFAULT current_setting('synchronous_commit')`,
	)
	if err := store.Commit(t.Context(), create("a", "x")); err != nil {
		t.Fatal(err)
	}
	var setting string
	if err := db.GetContext(
		t.Context(),
		&setting,
		`SELECT setting FROM recent_records`,
	); err != nil ||
		setting != "on" {
		t.Errorf("committed with synchronous_commit = %q, %v", setting, err)
	}
}

func TestDocumentsViewSurvivesNUL(t *testing.T) {
	address := postgrestest.URL(t)
	if err := open(t, address).Commit(t.Context(), create("a", `{"reason":"a\u0000b"}`)); err != nil {
		t.Fatal(err)
	}
	var reason string
	if err := connect(t, address).GetContext(
		t.Context(), &reason, `SELECT body->>'reason' FROM documents`,
	); err != nil ||
		reason != "a\ufffdb" {
		t.Errorf("the view gave %q, %v", reason, err)
	}
}

func TestOpenRefusals(t *testing.T) {
	if _, err := postgres.Open(t.Context(), "postgres://me:hunter2@%zz/db"); err == nil ||
		strings.Contains(err.Error(), "hunter2") {
		t.Errorf("a malformed URL gave %v", err)
	}
	_, err := postgres.Open(t.Context(), postgrestest.URL(t)+"&default_transaction_isolation=serializable")
	if err == nil || !strings.Contains(err.Error(), "read committed") {
		t.Errorf("another isolation level gave %v", err)
	}
}

func TestSchemaVersions(t *testing.T) {
	address := postgrestest.URL(t)
	db := connect(t, address)
	var tables int
	_, err := postgres.OpenCurrent(t.Context(), address)
	if db.Get(&tables, `SELECT count(*) FROM pg_tables WHERE schemaname = current_schema()`); err == nil || tables > 0 {
		t.Errorf("OpenCurrent on an empty database gave %v, and left %d tables", err, tables)
	}
	open(t, address)
	db.MustExec(`INSERT INTO qilbee_migrations (version_id, is_applied) VALUES (999, true)`)
	if _, err := postgres.Open(t.Context(), address); err == nil ||
		!strings.Contains(err.Error(), "schema version 999") {
		t.Errorf("Open on a newer database = %v", err)
	}
}

func TestTheAuditLogIsAppendOnly(t *testing.T) {
	address := postgrestest.URL(t)
	if err := open(t, address).Commit(
		t.Context(), storage.Change{Writes: []storage.Record{{Key: storage.Key{Kind: "audit"}}}},
	); err != nil {
		t.Fatal(err)
	}
	for _, statement := range []string{`UPDATE records SET value = ''`, `DELETE FROM records`, `TRUNCATE recent_records`} {
		if _, err := connect(t, address).Exec(statement); err == nil || !strings.Contains(err.Error(), "append-only") {
			t.Errorf("%s gave %v", statement, err)
		}
	}
}

func TestAChangeThatTheServerRefusesFailsAlone(t *testing.T) {
	store := open(t, postgrestest.URL(t))
	var group sync.WaitGroup
	for i := range 200 {
		group.Go(func() {
			id, bad := strconv.Itoa(i), i%10 == 0
			if bad {
				id += "\xff"
			}
			if err := store.Commit(t.Context(), create(id, id)); (err != nil) != bad ||
				errors.Is(err, storage.ErrConflict) {
				t.Errorf("%q: %v", id, err)
			}
		})
	}
	group.Wait()
	records, err := store.Scan(t.Context(), storage.Query{Kind: "thing", Limit: 200})
	if err != nil || len(records) != 180 ||
		slices.ContainsFunc(records, func(r storage.Record) bool { return string(r.Value) != r.ID }) {
		t.Errorf("stored %v, %v", records, err)
	}
}

func TestReadersOfOneRecordEachOwnItsValue(t *testing.T) {
	store := open(t, postgrestest.URL(t))
	var keys []storage.Key
	for _, id := range []string{"a", `b", {\`, "é"} {
		change := create(id, id)
		if err := store.Commit(t.Context(), change); err != nil {
			t.Fatal(err)
		}
		keys = append(keys, change.Writes[0].Key)
	}
	var readers sync.WaitGroup
	records := make([]storage.Record, 300)
	for i := range records {
		readers.Go(func() { records[i], _ = store.Get(t.Context(), keys[i%len(keys)]) })
	}
	readers.Wait()
	for i, record := range records {
		if record.Key != keys[i%len(keys)] || string(record.Value) != record.ID {
			t.Fatalf("reader %d got %+v", i, record)
		}
		clear(record.Value)
	}
}

func TestALargeValueIsCompressedQuickly(t *testing.T) {
	address := postgrestest.URL(t)
	if err := open(t, address).Commit(t.Context(), create("a", strings.Repeat("a row, ", 10_000))); err != nil {
		t.Fatal(err)
	}
	var got, want string
	const query = `SELECT pg_column_compression(value), CASE WHEN 'lz4' = ANY (enumvals) THEN 'lz4' ELSE 'pglz' END
		FROM recent_records, pg_settings WHERE name = 'default_toast_compression'`
	err := connect(t, address).QueryRowContext(t.Context(), query).Scan(&got, &want)
	if pq.As(err, pqerror.UndefinedFunction) != nil {
		t.Skip("PostgreSQL has a choice of compression from version 14")
	}
	if err != nil || got != want {
		t.Errorf("it was compressed with %q, want %q: %v", got, want, err)
	}
}

func TestLargeAndSmallValuesInOneChange(t *testing.T) {
	store := open(t, postgrestest.URL(t))
	var change storage.Change
	for i, size := range []int{3, 40_000, 0, 90_000, 7, 90_000} {
		id := strconv.Itoa(i)
		change.Writes = append(change.Writes, create(id, strings.Repeat(id, size)).Writes...)
	}
	if err := store.Commit(t.Context(), change); err != nil {
		t.Fatal(err)
	}
	for _, want := range change.Writes {
		if got, err := store.Get(t.Context(), want.Key); err != nil || string(got.Value) != string(want.Value) {
			t.Errorf("record %s has %d bytes, starting %.8q: %v", want.ID, len(got.Value), got.Value, err)
		}
	}
}
