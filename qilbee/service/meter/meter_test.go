package meter

import (
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/invocation"
	"github.com/qilbee-tools/platform/qilbee/service/callstore"
	"github.com/qilbee-tools/platform/qilbee/service/feed"
	"github.com/qilbee-tools/platform/storage"
	"github.com/qilbee-tools/platform/storage/sqlite"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestAMonthIsBackfilledClosedAndRevised(t *testing.T) {
	ctx, in := t.Context(), contracts.Namespace{Tenant: access.OperatorTenant, Scope: "s"}
	store := must(sqlite.Open(ctx, filepath.Join(t.TempDir(), "q.db")))
	defer store.Close()
	s, then := Service{access.NewGate(store, slog.Default())}, time.Date(2020, 3, 9, 0, 0, 0, 0, time.UTC)
	commit := func(stage func(*storage.Tx)) {
		must(0, storage.Transact(ctx, store, func(tx *storage.Tx) error { stage(tx); return nil }))
	}
	publish := func(tx *storage.Tx, e feed.Entry) {
		feed.Entries.New(in, feed.ListPrefix(e.Adds.Hidden)+storage.Rank(then), e).Put(tx)
	}
	count := func() (more bool) {
		commit(func(tx *storage.Tx) {
			err := s.Count(ctx, tx, in, nil)
			more = errors.Is(err, feed.ErrUnfinished)
			if !more {
				must(0, err)
			}
		})
		return more
	}
	erase := func(id string) {
		commit(func(tx *storage.Tx) {
			must(
				0,
				NoteErasure(ctx, store, tx, invocation.Reserve(invocation.Reservation{Namespace: in, ID: id}, then)),
			)
			must(0, callstore.Inputs.Blank(ctx, store, tx, in, id))
		})
	}
	operator := access.Operator("test")
	expect := func(caller contracts.Principal, want string) {
		t.Helper()
		u := must(s.Month(ctx, caller, in.Tenant, "2020-03"))
		got := fmt.Sprintf("%s r%d calls=%d cpu=%d tokens=%d/%t stored=%d", u.Status, u.Revision, u.Total.Succeeded,
			u.Total.CPUMS, u.Total.Tokens, u.Total.TokensLowerBound,
			must(UsedIn(ctx, store, in.Tenant, contracts.PerDay, then)).StoredBytes)
		if !strings.HasPrefix(got, want) {
			t.Fatalf("got %s, want %s", got, want)
		}
	}
	d := contracts.Development{Namespace: in, ID: "d", Attempts: []contracts.DevelopmentAttempt{
		{Tokens: new(int64(7)), StartedAt: then}, {StartedAt: then},
	}}
	commit(func(tx *storage.Tx) {
		must(0, access.NoteScope(ctx, store, tx, in)) // with no record of its tenant, as under a host's sign-in
		storage.Table[string]("feed_watermark").New(everywhere, "", storage.Rank(tx.Now)).Put(tx)
		Put(tx, storage.Table[string]("artifact").New(in, "noted and surveyed", "abc"))
		developments.New(in, d.ID, d).Put(tx)
		for i := range 300 {
			call := contracts.CallSummary{ID: fmt.Sprint(i), State: contracts.StateSucceeded, SettledAt: then}
			callstore.Inputs.New(in, call.ID, json.RawMessage(`{"a":1234}`)).Put(tx)
			publish(tx, feed.Entry{Adds: contracts.UsageTotal{Calls: 1, CPUMS: 2, Hidden: i == 299}, Call: &call})
		}
	})
	must(0, s.start(ctx))
	erase("0") // before it is counted
	count()
	expect(operator, "incomplete")
	for more := true; more; {
		more = count()
	}
	expect(operator, "closed r0 calls=300 cpu=600 tokens=7/true stored=2985")

	erase("1")
	commit(func(tx *storage.Tx) {
		publish(tx, feed.Entry{Adds: contracts.UsageTotal{CPUMS: 5, Hidden: true}, BelongsAt: then})
		row := must(developments.Get(ctx, store, in, d.ID))
		row.Value.Attempts[1].Tokens = new(int64(3))
		row.Put(tx)
		NoteTokens(tx, d, row.Value)
	})
	count()
	expect(operator, "closed r2 calls=300 cpu=605 tokens=10/false stored=2975")
	reader := operator
	reader.Capabilities = []contracts.Capability{contracts.CanRead}
	expect(reader, "closed r1 calls=299 cpu=598")
	reader.Scopes = []string{"other"}
	expect(reader, "closed r0 calls=0")
}
