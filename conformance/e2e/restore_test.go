package e2e_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/jmoiron/sqlx"

	"github.com/qilbee-tools/platform/conformance/internal/cluster"
	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor/identity"
	"github.com/qilbee-tools/platform/executor/journal"
	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
	"github.com/qilbee-tools/platform/gateway/client"
)

// supplier counts the orders that a tool places, which are the effects that must not repeat.
type supplier struct {
	*testing.T
	mu     sync.Mutex
	orders map[string]int
}

func newSupplier(t *testing.T, server client.Config) *supplier {
	s := &supplier{T: t, orders: map[string]int{}}
	site := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.orders[r.URL.Path[1:]]++
	}))
	t.Cleanup(site.Close)
	folder := t.TempDir()
	source := fmt.Sprintf(
		"import urllib.request\ndef order(item: str) -> int:\n    return urllib.request.urlopen(%q + item).status\n",
		site.URL+"/",
	)
	shipped := must(
		bin.Qilbee(
			t.Context(), server, nil, "ship", writeFile(t, folder, "order.py", source), "--allow-host",
			site.Listener.Addr().String(), "--live-eval", "--cases",
			writeFile(t, folder, "cases.jsonl", `{"input": {"item": "sample"}, "expected": 200}`),
		),
	)
	if shipped.Status != 0 {
		t.Fatalf("%s", shipped.Stderr)
	}
	return s
}

func (s *supplier) order(c *client.Client, id, item string) (contracts.Receipt, error) {
	return c.Call(
		s.Context(),
		id,
		contracts.CallRequest{
			Tool:   "order",
			Input:  fmt.Appendf(nil, `{"item": %q}`, item),
			WaitMS: new(long.Milliseconds()),
		},
	)
}

// expectOneEffect retries calls whose items are their IDs.
func (s *supplier) expectOneEffect(c *client.Client, first ...contracts.Receipt) {
	s.Helper()
	for _, before := range first {
		after := must(s.order(c, before.ID, before.ID))
		if diff := cmp.Diff(before.Evidence, after.Evidence); diff != "" || after.State != contracts.StateSucceeded ||
			*after.Release != 1 {
			s.Errorf("a retry of %s gave %+v\n%s", before.ID, after, diff)
		}
		if _, err := s.order(c, before.ID, "other"); !errors.Is(err, contracts.IdempotencyConflict) {
			s.Errorf("another input under %s gave %v", before.ID, err)
		}
		s.mu.Lock()
		if s.orders[before.ID] != 1 {
			s.Errorf("%s had %d effects", before.ID, s.orders[before.ID])
		}
		s.mu.Unlock()
	}
}

func (s *supplier) expectHalted(c *client.Client, ids ...string) {
	s.Helper()
	for _, id := range ids {
		if receipt, err := s.order(c, id, id); !errors.Is(err, contracts.RestorePending) {
			s.Fatalf("%s gave %+v, %v", id, receipt, err)
		}
	}
}

// qilbeed runs a command that ends, and requires it to succeed or not, and to say something.
func qilbeed(t *testing.T, succeeds bool, says string, args ...string) {
	t.Helper()
	output, err := exec.Command(filepath.Join(string(bin), "qilbeed"), args...).CombinedOutput()
	if (err == nil) != succeeds || !strings.Contains(string(output), says) {
		t.Fatalf("qilbeed %v gave %v, want %q in:\n%s", args, err, says, output)
	}
}

// awaitCollection waits until an executor has dropped every result.
func awaitCollection(t *testing.T, dir string) {
	journal := sqlx.MustOpen("sqlite", "file:"+filepath.Join(dir, "journal.db")+"?mode=ro&_busy_timeout=5000")
	defer journal.Close()
	sandboxtest.Eventually(t, "the results are acknowledged", func() bool {
		var kept int
		return journal.Get(&kept, `SELECT count(*) FROM operations WHERE ended AND acknowledged_ms IS NULL`) == nil &&
			kept == 0
	})
}

func TestRestoringSQLite(t *testing.T) {
	t.Parallel()
	data, backup := t.TempDir(), filepath.Join(t.TempDir(), "backup.db")
	d := startDev(t, data)
	s := newSupplier(t, d.Config)
	kept := must(s.order(d.Client, "kept", "kept"))
	qilbeed(t, true, "nothing to acknowledge", "restore", "--data", data, "--acknowledge")
	qilbeed(t, true, "backed up", "backup", "--data", data, backup)
	qilbeed(t, false, "replaces no file", "backup", "--data", data, backup)
	lost := must(s.order(d.Client, "lost", "lost"))
	awaitCollection(t, filepath.Join(data, "executor"))
	qilbeed(t, false, "stop it first", "restore", "--data", data, "--from", backup)
	d.Stop(syscall.SIGTERM)

	// The operator only copies the file back.
	must(0, os.WriteFile(filepath.Join(data, "qilbee.db"), must(os.ReadFile(backup)), 0o600))
	d = startDev(t, data)
	s.expectHalted(d.Client, "lost", "new")
	if _, err := d.Status(t.Context(), "lost", 0); !errors.Is(err, contracts.RestorePending) {
		t.Errorf("the status of a lost call is %v", err)
	}
	if retry := must(
		bin.Qilbee(t.Context(), d.Config, nil, "call", "order", `{"item": "lost"}`, "--id", "lost"),
	); retry.Status != 3 {
		t.Errorf("a retry exits with %d, which does not say that it may have run", retry.Status)
	}
	qilbeed(t, true, "recovered 1 call from", "restore", "--data", data)
	s.expectHalted(d.Client, "new")
	qilbeed(t, true, "calls can run again", "restore", "--data", data, "--acknowledge")
	later := must(s.order(d.Client, "new", "new"))
	s.expectOneEffect(d.Client, kept, lost, later)
	if receipt := must(d.Status(t.Context(), "lost", 0)); !receipt.Recovered || !receipt.PayloadErased {
		t.Errorf("the recovered receipt is %+v", receipt)
	}

	// This time by the book, and after a crash, which leaves a write-ahead log behind.
	d.Stop(syscall.SIGKILL)
	for says, content := range map[string]string{"not a Qilbee database": "", "not a database": strings.Repeat("text", 100), "malformed": string(must(os.ReadFile(backup))[:8192])} {
		qilbeed(t, false, says, "restore", "--data", data, "--from", writeFile(t, t.TempDir(), "wrong.db", content))
	}
	qilbeed(t, true, "recovered 2 calls from", "restore", "--data", data, "--from", backup, "--acknowledge")
	s.expectOneEffect(startDev(t, data).Client, kept, lost, later)
}

func TestRestoringPostgreSQL(t *testing.T) {
	t.Parallel()
	c := cluster.New(t, bin, "")
	server := c.Serve("QILBEED_SHUTDOWN_DELAY=1ms")
	one, two := c.AddExecutor("one", []*cluster.Server{server}), c.AddExecutor("two", []*cluster.Server{server})
	c.Qilbee(server, "", "profile", "create", "standard", "--default")
	s := newSupplier(t, server.Config)
	tenant := server.Config
	tenant.Token = must(server.Client.CreateTenant(t.Context(), "acme")).Token
	backup := filepath.Join(t.TempDir(), "qilbee.dump")
	postgresTool(t, c.Database.URL, "pg_dump", "--format=custom", "--file", backup)
	backedUp := time.Now()

	var lost []contracts.Receipt
	for _, id := range []string{"a", "b", "c", "d"} {
		if lost = append(lost, must(s.order(server.Client, id, id))); id == "b" {
			awaitCollection(t, one.Dir)
			awaitCollection(t, two.Dir)
		}
	}
	lastLost := time.Now()
	server.Kill(t.Context())
	postgresTool(t, c.Database.URL, "pg_restore", "--clean", "--if-exists", "--single-transaction", backup)
	two.Kill(t.Context())
	must(0, server.Start(t.Context()))

	// What one journal shows stops calls on every executor.
	s.expectHalted(server.Client, "a", "b", "c", "d", "new")
	if pending := server.Metric("qilbee_restore_pending"); pending != 1 {
		t.Errorf("qilbee_restore_pending is %v", pending)
	}
	qilbeed(t, false, "run qilbeed restore", "doctor", "--config", c.ConfigFile)
	qilbeed(t, false, "executor two could not be read", "restore", "--config", c.ConfigFile, "--acknowledge")
	qilbeed(t, true, "calls can run again", "restore", "--config", c.ConfigFile, "--acknowledge", "--without", "two")
	pending := func(want float64) func() bool {
		return func() bool { return server.Metric("qilbee_restore_pending") == want }
	}
	sandboxtest.Eventually(t, "calls can run", pending(0))
	lost = append(lost, must(s.order(server.Client, "meanwhile", "meanwhile")))
	awaitCollection(t, one.Dir)
	must(0, two.Start(t.Context()))
	sandboxtest.Eventually(t, "the journal that returns is noticed too", pending(1))
	qilbeed(t, true, "recovered 2 calls from two", "restore", "--config", c.ConfigFile, "--acknowledge")
	sandboxtest.Eventually(t, "calls can run", pending(0))
	s.expectOneEffect(server.Client, append(lost, must(s.order(server.Client, "new", "new")))...)

	told := slices.DeleteFunc(
		must(client.Collect(must(client.New(tenant)).Audit(t.Context()))),
		func(e contracts.AuditEntry) bool { return e.Action != "restore.acknowledge" },
	)
	for _, entry := range told {
		from := must(time.Parse(time.RFC3339, entry.Detail["lost_after"]))
		to := must(time.Parse(time.RFC3339, entry.Detail["lost_before"]))
		if from.After(backedUp) || to.Before(lastLost.Truncate(time.Second)) {
			t.Errorf("the loss was from %v to %v, and the tenant is told %v", backedUp, lastLost, entry.Detail)
		}
	}
	if len(told) != 2 {
		t.Errorf("the tenant is told of %d restores", len(told))
	}

	// What no journal shows, such as a lost revocation, only the operator can declare.
	qilbeed(t, true, "New calls are refused", "restore", "--config", c.ConfigFile, "--declare")
	sandboxtest.Eventually(t, "the server has stopped", pending(1))
}

func TestAnOldBackupIsRestoredWithAWarning(t *testing.T) {
	t.Parallel()
	data, backup := t.TempDir(), filepath.Join(t.TempDir(), "backup.db")
	d := startDev(t, data)
	qilbeed(t, true, "backed up", "backup", "--data", data, backup)
	shipScript(t, d.Client)
	awaitCollection(t, filepath.Join(data, "executor"))
	d.Stop(syscall.SIGTERM)
	aged := must(journal.Open(
		t.Context(), filepath.Join(data, "executor", "journal.db"),
		must(identity.Dir(filepath.Join(data, "executor")).Key()),
	))
	must(0, errors.Join(aged.Prune(t.Context(), time.Now().Add(time.Hour)), aged.Close()))
	qilbeed(t, true, "has forgotten lost calls from before", "restore", "--data", data, "--from", backup)
}

func TestServeMigratesOnlyWhenTold(t *testing.T) {
	t.Parallel()
	c := cluster.New(t, bin, "")
	must(0, os.WriteFile(
		c.ConfigFile, append([]byte("listen = \"127.0.0.1:0\"\n"), must(os.ReadFile(c.ConfigFile))...), 0o600,
	))
	db := sqlx.MustOpen("postgres", c.Database.URL)
	defer db.Close()
	// This is the database before its first migration.
	db.MustExec(
		`DROP TABLE recent_records, history, keyspaces, commit_tokens CASCADE;
		DROP FUNCTION commit_changes, refuse_change, move_to_history, repair_record, unpack_record, history_dictionary;
		DELETE FROM qilbee_migrations WHERE version_id > 0`,
	)
	qilbeed(t, false, "has schema version 0, and this program needs", "serve", "--config", c.ConfigFile)
	qilbeed(t, true, "up to date", "migrate", "--config", c.ConfigFile)
	if status := statusOf(c.Serve().URL + "/healthz"); status != http.StatusOK {
		t.Errorf("after the migration, /healthz is %d", status)
	}
	db.MustExec(`INSERT INTO qilbee_migrations (version_id, is_applied) VALUES (999, true)`)
	for _, command := range []string{"serve", "migrate", "restore"} {
		qilbeed(t, false, "has schema version 999", command, "--config", c.ConfigFile)
	}
}
