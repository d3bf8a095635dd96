package postgres_test

import (
	"context"
	"fmt"
	"net"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
	"github.com/qilbee-tools/platform/storage"
	"github.com/qilbee-tools/platform/storage/postgres"
	"github.com/qilbee-tools/platform/storage/postgres/postgrestest"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func freePort(t *testing.T) int {
	free, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	check(t, err)
	defer free.Close()
	return free.Addr().(*net.TCPAddr).Port
}

// both is a URL with the hosts of two servers, in that order.
func both(t *testing.T, first, second *postgrestest.Server) string {
	other, err := url.Parse(second.URL)
	check(t, err)
	return strings.Replace(first.URL, "/postgres?", ","+other.Host+"/postgres?", 1)
}

func holds(t *testing.T, store storage.Store, id string) bool {
	_, err := store.Get(t.Context(), storage.Key{Kind: "thing", ID: id})
	return err == nil
}

func expectRefusal(t *testing.T, address, says string) {
	t.Helper()
	store, err := postgres.OpenCurrent(t.Context(), address)
	if err == nil {
		store.Close()
	}
	if err == nil || !strings.Contains(err.Error(), says) {
		t.Errorf("OpenCurrent = %v, want %q", err, says)
	}
}

func TestOnlyAPrimaryIsUsed(t *testing.T) {
	t.Parallel()
	first := postgrestest.NewServer(t, freePort(t))
	direct := open(t, first.URL)
	second := first.Standby(t, freePort(t))
	connect(t, second.URL).MustExecContext(t.Context(), `SELECT pg_wal_replay_pause()`)
	check(t, direct.Commit(t.Context(), create("early", "x")))

	expectRefusal(t, second.URL, "needs the primary")
	reader, err := postgres.OpenToRead(t.Context(), second.URL)
	check(t, err)
	check(t, reader.Close())
	var stores []*postgres.Store
	for _, address := range []string{both(t, first, second), both(t, second, first), both(t, second, first) + "&target_session_attrs=any"} {
		store, err := postgres.OpenCurrent(t.Context(), address)
		check(t, err)
		defer store.Close()
		if stores = append(stores, store); !holds(t, store, "early") {
			t.Errorf("store %d read from the standby", len(stores))
		}
	}

	// The old primary is made read-only, and keeps its connections.
	old := connect(t, first.URL)
	old.MustExecContext(t.Context(), `ALTER SYSTEM SET default_transaction_read_only = on`)
	check(t, second.Promote(t.Context()))
	holds(t, stores[0], "early")
	old.MustExecContext(t.Context(), `SELECT pg_reload_conf()`)
	sandboxtest.Eventually(t, "it is read-only", func() (readOnly bool) {
		check(t, old.GetContext(t.Context(), &readOnly, `SELECT current_setting('transaction_read_only')::bool`))
		return readOnly
	})
	if err := stores[0].Commit(t.Context(), create("late", "x")); err != nil {
		t.Fatalf("the first commit after the failover gave %v", err)
	}
	sandboxtest.Eventually(t, "a store that only reads follows", func() bool { return holds(t, stores[1], "late") })
	expectRefusal(t, first.URL, "needs the primary")

	// It comes back as a standby, at the head of the URL.
	check(t, first.WriteFile("standby.signal", nil))
	check(t, first.Restart(t.Context()))
	if !holds(t, open(t, both(t, first, second)), "late") || !holds(t, stores[2], "late") {
		t.Error("the demoted server was read")
	}
}

func TestAURLWithSeveralHosts(t *testing.T) {
	t.Parallel()
	for address, want := range map[string]string{
		"postgres://u:p%40@a:1,b:2/d?sslmode=verify-full": "a:1 b:2",
		"postgres://u:p%40@a,b:2/d":                       "a:5432 b:2",
		"postgres://u:p%40@[::1]:1,[::2]:2/d":             "::1:1 ::2:2",
		"postgres://u:p%40@a:1,b/d":                       "a:1 b:5432",
		"postgres://u:p%40@a,b:2/d?port=7":                "a:7 b:2",
		"postgres://u:p%40@a,b/d?port=7":                  "a:7 b:7",
		"postgres://u:p%40@/d?host=::1,::2&port=1,2":      "::1:1 ::2:2",
	} {
		config, err := postgres.ParseURL(address)
		got := fmt.Sprint(config.Host, ":", config.Port)
		for _, other := range config.Multi {
			got += fmt.Sprint(" ", other.Host, ":", other.Port)
		}
		if err != nil || got != want || config.Password != "p@" || config.Database != "d" {
			t.Errorf("%s names %s, %v; want %s", address, got, err, want)
		}
	}
}

func TestASilentFirstHostLeavesTimeToRepeatACommit(t *testing.T) {
	t.Parallel()
	// It accepts connections into its backlog, and never answers.
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer silent.Close()
	address := strings.Replace(postgrestest.URL(t), "@", "@"+silent.Addr().String()+",", 1)
	// With the usual timeout, the two connections that opening makes would take 30 s.
	ctx, cancel := context.WithTimeout(t.Context(), 25*time.Second)
	defer cancel()
	store, err := postgres.Open(ctx, address)
	if err != nil {
		t.Fatal(err)
	}
	store.Close()
}
