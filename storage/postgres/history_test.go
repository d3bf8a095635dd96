package postgres_test

import (
	"bytes"
	"context"
	"crypto/sha512"
	"encoding/base64"
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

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

func walk(ctx context.Context, store storage.Walker) (all []storage.Record) {
	for page := must(store.Walk(ctx, storage.Key{})); len(page) > 0; page = must(store.Walk(ctx, all[len(all)-1].Key)) {
		all = append(all, page...)
	}
	return all
}

func differ(want, got any) string {
	return cmp.Diff(want, got, cmp.Comparer(bytes.Equal))
}

// compactUntilStopped keeps two workers compacting, and returns what stops them.
func compactUntilStopped(t *testing.T, store *postgres.Store) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var workers sync.WaitGroup
	for range 2 {
		workers.Go(func() {
			for ctx.Err() == nil {
				if _, err := store.Compact(context.WithoutCancel(ctx)); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	return func() { cancel(); workers.Wait() }
}

// settled is the records of some calls, as they are once nothing is due.
func settled(calls int) (change storage.Change) {
	for i := range calls {
		for _, kind := range []string{"invocation", "input", "result", "usage_entry"} {
			key := storage.Key{Kind: kind, Tenant: "acme", Scope: strconv.Itoa(i % 3), ID: strconv.Itoa(i)}
			change.Writes = append(change.Writes, storage.Record{Key: key, Value: fmt.Appendf(nil, `{"id":"%d"}`, i)})
		}
	}
	return change
}

// SQLite has no history, and so says what each answer must be.
func TestNoReaderOrWriterCanTellWhatIsInTheHistory(t *testing.T) {
	ctx, address, random := t.Context(), postgrestest.URL(t), rand.New(rand.NewPCG(28, 1))
	store, plain := open(t, address), must(sqlite.Open(ctx, filepath.Join(t.TempDir(), "plain.db")))
	defer plain.Close()
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	anyKey := func() storage.Key {
		kind := pick("invocation", "invocation", "input", "result", "usage_entry", "key")
		return storage.Key{Kind: kind, Tenant: "acme", Scope: pick("", "é"), ID: pick("", "a", "a/1", "b")}
	}
	for step := range 400 {
		current, _ := plain.Get(ctx, anyKey())
		noise := sha512.Sum512([]byte{byte(step)})
		next := storage.Record{Key: anyKey(), Value: []byte(pick(
			"", "\x00\xff", strings.Repeat("large ", 3000), strings.Repeat("too large ", 7000),
			fmt.Sprintf(`{"state":"succeeded","input":"sha256:%x","again":"%[1]x","scope":"é"}`, noise[:32]),
			fmt.Sprintf(`{"signature":"%s"}`, base64.StdEncoding.EncodeToString(noise[:])),
		))}
		if before, _ := plain.Get(ctx, next.Key); random.IntN(8) > 0 {
			next.Version = before.Version
		}
		if random.IntN(4) == 0 {
			next.Rank = fmt.Sprint(pick("a", "b"), step)
		}
		if random.IntN(6) == 0 {
			next.Due = time.UnixMicro(int64(step + 1))
		}
		change := storage.Change{Writes: []storage.Record{next}}
		if current.Version > 0 && current.Key != next.Key {
			change.Guards = []storage.Guard{{Key: current.Key, Version: current.Version - int64(random.IntN(8)/7)}}
		}
		if want, got := plain.Commit(ctx, change), store.Commit(ctx, change); !errors.Is(got, want) {
			t.Fatalf("step %d: the commit gave %v, want %v", step, got, want)
		}
		if step%3 == 0 {
			must(store.Compact(ctx))
		}

		key := anyKey()
		query := storage.Query{
			Index: storage.Index(
				random.IntN(3),
			),
			Kind:    key.Kind,
			Tenant:  key.Tenant,
			Scope:   key.Scope,
			Limit:   1 + step%4,
			Prefix:  pick("", "", "a"),
			After:   pick("", "", "a", "b"),
			Reverse: step%2 == 0,
			DueBy:   time.Now(),
		}
		read := func(from storage.Walker) []any {
			record, err := from.Get(ctx, key)
			answers := []any{record, fmt.Sprint(err), must(from.Scan(ctx, query))}
			if step%5 == 0 { // it reads each large value by itself
				answers = append(answers, must(from.Walk(ctx, key)))
			}
			return answers
		}
		if diff := differ(read(plain), read(store)); diff != "" {
			t.Fatalf("step %d, %+v (-want +got):\n%.3000s", step, query, diff)
		}
	}

	var shown []struct {
		Value []byte
	}
	db, want := connect(t, address), walk(ctx, plain)
	must(0, db.Select(&shown, `SELECT value FROM records ORDER BY kind, tenant, scope, id`))
	for i, record := range want {
		if len(shown) != len(want) || string(shown[i].Value) != string(record.Value) {
			t.Fatalf("the view has %d records of %d, or another value for %v", len(shown), len(want), record.Key)
		}
	}
	var packed, payloads int
	must(0, db.QueryRow(`SELECT count(value), count(input) + count(result) FROM history`).Scan(&packed, &payloads))
	if packed == 0 || payloads == 0 {
		t.Errorf("the history has %d packed records and %d payloads", packed, payloads)
	}
}

func TestCompactionLosesNoWriteAndHidesNoRecord(t *testing.T) {
	ctx, store := t.Context(), open(t, postgrestest.URL(t))
	records := settled(2).Writes
	must(0, store.Commit(ctx, storage.Change{Writes: records}))
	defer compactUntilStopped(t, store)()
	const rounds = 60
	var writers sync.WaitGroup
	for _, record := range records {
		writers.Go(func() {
			for record.Version = 1; record.Version <= rounds; record.Version++ {
				record.Value = fmt.Append(nil, record.Version)
				if err := storage.Apply(ctx, store, storage.Change{Writes: []storage.Record{record}}); err != nil {
					t.Errorf("%v, at version %d: %v", record.Key, record.Version, err)
					return
				}
				got := must(
					store.Scan(ctx, storage.Query{Kind: record.Kind, Tenant: "acme", Scope: record.Scope, Limit: 9}),
				)
				if len(got) != 1 || got[0].Version != record.Version+1 || string(got[0].Value) != string(record.Value) {
					t.Errorf("after version %d of %v was replaced, a scan gave %+v", record.Version, record.Key, got)
					return
				}
			}
		})
	}
	writers.Wait()
}

func TestCompactionGoesPastABadRecordAndComesBackToIt(t *testing.T) {
	ctx, address := t.Context(), postgrestest.URL(t)
	store, db := open(t, address), connect(t, address)
	const calls = 700
	must(0, store.Commit(ctx, settled(calls)))
	before := walk(ctx, store)

	db.MustExec(`ALTER TABLE history ADD CONSTRAINT stop CHECK (id <> '500')`)
	first, err := store.Compact(ctx)
	if !strings.Contains(fmt.Sprint(err), `invocation "acme/2/500"`) || first != 2*calls-2 {
		t.Fatalf("the first run moved %d records, and gave %v", first, err)
	}
	if diff := differ(before, walk(ctx, store)); diff != "" || len(before) != 4*calls {
		t.Fatalf("after the first run, the records are not as they were:\n%.3000s", diff)
	}

	db.MustExec(`ALTER TABLE history DROP CONSTRAINT stop`)
	second, left := must(open(t, address).Compact(ctx)), -1
	if must(0, db.Get(&left, `SELECT count(*) FROM recent_records`)); first+second != 2*calls || left != 0 {
		t.Errorf("the runs moved %d and %d records, and left %d", first, second, left)
	}
	if diff := differ(before, walk(ctx, store)); diff != "" {
		t.Errorf("the records are not as they were:\n%.3000s", diff)
	}
}

func TestTheHistoryAtAPrompt(t *testing.T) {
	ctx, address := t.Context(), postgrestest.URL(t)
	store, db := open(t, address), connect(t, address)
	must(0, store.Commit(ctx, settled(1)))
	must(store.Compact(ctx))

	var ids []string
	if must(0, db.Select(&ids, `SELECT body->>'id' FROM documents`)); strings.Join(ids, "") != "0000" {
		t.Errorf("the documents have the IDs %q", ids)
	}
	for _, statement := range []string{
		`DELETE FROM records`, `DELETE FROM recent_records`, `DELETE FROM history`, `TRUNCATE history`, `DELETE FROM keyspaces`,
	} {
		if _, err := db.Exec(statement); err == nil || !strings.Contains(err.Error(), "never deleted") {
			t.Errorf("%s gave %v", statement, err)
		}
	}

	db.MustExec(`UPDATE history SET value = '\x80ffff' WHERE input IS NOT NULL`)
	damaged := must(store.Get(ctx, storage.Key{Kind: "invocation", Tenant: "acme", Scope: "0", ID: "0"}))
	if string(damaged.Value) != "\x80\xff\xff" {
		t.Errorf("a damaged value was read as %q", damaged.Value)
	}

	if _, err := db.Exec(`UPDATE records SET value = NULL WHERE kind = 'input'`); err == nil {
		t.Error("an input was left with no value")
	}
	repaired := must(db.MustExec(`UPDATE records SET value = 'repaired' WHERE version = 1`).RowsAffected())
	for _, record := range walk(ctx, store) {
		if string(record.Value) != "repaired" || record.Version != 1 || repaired != 4 {
			t.Errorf("after %d repairs, there is %+v", repaired, record)
		}
	}
}

func TestARepairLosesNoWrite(t *testing.T) {
	ctx, address := t.Context(), postgrestest.URL(t)
	store, db := open(t, address), connect(t, address)
	change := settled(1)
	must(0, store.Commit(ctx, change))
	must(store.Compact(ctx))
	// The repair ends just after the commit has looked for the record among the recent ones.
	db.MustExec(`CREATE SEQUENCE updates; CREATE FUNCTION repair_once() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
			IF nextval('updates') = 1 THEN UPDATE records SET value = 'repaired' WHERE kind = 'invocation'; END IF;
			RETURN NULL;
		END $$;
		CREATE TRIGGER repair_once AFTER UPDATE ON recent_records EXECUTE FUNCTION repair_once()`)
	next := storage.Record{Key: change.Writes[0].Key, Version: 1, Value: []byte("written")}
	err := store.Commit(ctx, storage.Change{Writes: []storage.Record{next}})
	if got := must(
		store.Get(ctx, next.Key),
	); (err == nil) != (got.Version == 2) ||
		errors.Is(err, storage.ErrConflict) {
		t.Errorf("the commit gave %v, and left %+v", err, got)
	}
}

func TestScansAndWalksCrossCallsThatLackAResult(t *testing.T) {
	ctx, address := t.Context(), postgrestest.URL(t)
	store := open(t, address)
	connect(t, address).MustExec(`INSERT INTO keyspaces VALUES ('result', 'acme', '', 1);
		INSERT INTO history (keyspace, id) SELECT 1, n FROM generate_series(1000, 3999) n;
		UPDATE history SET result_version = 1, result = 'x' WHERE id IN ('1700', '3000');
		INSERT INTO recent_records SELECT 'result', 'acme', '', n, 1, NULL, NULL, 'x' FROM generate_series(2000, 2599) n`)
	want := walk(ctx, store)
	if len(want) != 602 || want[0].ID != "1700" || want[601].ID != "3000" {
		t.Fatalf("a walk met %d records", len(want))
	}
	for _, reverse := range []bool{false, true} {
		for _, limit := range []int{1, 7, 601, 602, 700} {
			got := must(store.Scan(ctx, storage.Query{Kind: "result", Tenant: "acme", Limit: limit, Reverse: reverse}))
			if diff := differ(want[:min(limit, len(want))], got); diff != "" {
				t.Errorf("limit %d, reverse %v (-want +got):\n%.1000s", limit, reverse, diff)
			}
		}
		slices.Reverse(want)
	}
}

func TestAPlanForAnEmptyHistorySuitsAFullOne(t *testing.T) {
	address := postgrestest.URL(t)
	open(t, address)
	db := connect(t, address+"&enable_seqscan=off&enable_bitmapscan=off&enable_hashjoin=off&enable_mergejoin=off")
	db.MustExec(`VACUUM ANALYZE history, keyspaces`)
	var plan []string
	must(
		0,
		db.Select(&plan, `EXPLAIN SELECT * FROM stored_records WHERE (kind, tenant, scope, id) = ('a', 'b', 'c', 'd')`),
	)
	if text := strings.Join(plan, "\n"); !strings.Contains(text, "Index Cond: ((keyspace = k.keyspace) AND (id = ") {
		t.Errorf("a read does not use the history's whole key:\n%s", text)
	}
}

func TestPruningEndsWhileCommitsGoOn(t *testing.T) {
	ctx, address := t.Context(), postgrestest.URL(t)
	store, db := open(t, address), connect(t, address)
	// A new token follows each step, for long enough to tell.
	db.MustExec(`INSERT INTO commit_tokens SELECT n, now() - interval '1 day' FROM generate_series(1, 10001) n;
		CREATE SEQUENCE steps MAXVALUE 9; CREATE FUNCTION add_token() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
			INSERT INTO commit_tokens VALUES ('new' || nextval('steps'));
			RETURN NULL;
		END $$;
		CREATE TRIGGER add_token AFTER DELETE ON commit_tokens EXECUTE FUNCTION add_token()`)
	err, left := store.ForgetTokens(ctx, time.Now().Add(-time.Hour)), 0
	if must(0, db.Get(&left, `SELECT count(*) FROM commit_tokens`)); err != nil || left != 2 {
		t.Errorf("pruning gave %v, and left %d tokens", err, left)
	}
}
