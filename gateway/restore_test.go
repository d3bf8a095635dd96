package gateway_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/integrity"
	"github.com/qilbee-tools/platform/refserver"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
	"github.com/qilbee-tools/platform/storage"
	"github.com/qilbee-tools/platform/storage/sqlite"
)

// restorable is a database that can be restored under a running server, with no error to give that away.
type restorable struct {
	*testing.T
	path    string
	current atomic.Pointer[sqlite.Store]
}

func newRestorable(t *testing.T) (*rig, *restorable) {
	t.Parallel()
	db := &restorable{T: t}
	db.restore(filepath.Join(t.TempDir(), "q.db"))
	return rigOn(t, db), db
}

func (r *restorable) backup() string {
	path := filepath.Join(r.TempDir(), "backup.db")
	must(0, sqlite.Backup(r.Context(), r.path, path))
	return path
}

func (r *restorable) restore(path string) {
	store := must(sqlite.Open(r.Context(), path))
	context.AfterFunc(r.Context(), func() { store.Close() })
	r.path = path
	r.current.Store(store)
}

func (r *restorable) Get(ctx context.Context, key storage.Key) (storage.Record, error) {
	return r.current.Load().Get(ctx, key)
}

func (r *restorable) Scan(ctx context.Context, q storage.Query) ([]storage.Record, error) {
	return r.current.Load().Scan(ctx, q)
}

func (r *restorable) Commit(ctx context.Context, change storage.Change) error {
	return r.current.Load().Commit(ctx, change)
}

func (r *restorable) Now(ctx context.Context) (time.Time, error) { return r.current.Load().Now(ctx) }

// awaitAcknowledgement lets the executor drop the result of a call.
func (r *rig) awaitAcknowledgement(id string) {
	var acknowledged atomic.Bool
	r.intercept(func(w http.ResponseWriter, request *http.Request, executor http.Handler) {
		body := must(io.ReadAll(request.Body))
		request.Body = io.NopCloser(bytes.NewReader(body))
		if executor.ServeHTTP(w, request); bytes.Contains(body, []byte("/"+id+`"`)) {
			acknowledged.Store(true)
		}
	}, "acknowledge")
	sandboxtest.Eventually(r, id+" is acknowledged", acknowledged.Load)
	r.intercept(hangUp, "acknowledge")
}

// stopCollection returns once a collection has been turned away, and so none is under way.
func (r *rig) stopCollection() {
	var stopped atomic.Bool
	r.intercept(func(w http.ResponseWriter, request *http.Request, executor http.Handler) {
		stopped.Store(true)
		hangUp(w, request, executor)
	}, "unacknowledged")
	sandboxtest.Eventually(r, "collection has stopped", stopped.Load)
}

// recoverCalls waits for the server to notice a restore by itself.
func (r *rig) recoverCalls() refserver.ExecutorRecovery {
	sandboxtest.Eventually(r, "the restore is noticed", func() bool {
		_, err := r.Client.Call(r.Context(), "probe", contracts.CallRequest{Tool: "absent", Input: []byte(`{}`)})
		return errors.Is(err, contracts.RestorePending)
	})
	recovery := must(r.Platform.Restore(r.Context(), refserver.RestoreRequest{Acknowledge: true})).Executors[0]
	sandboxtest.Eventually(r, "calls can run", func() bool { return ready(r.Server) })
	return recovery
}

func TestARestoreTakesBackNoOutcome(t *testing.T) {
	r, db := newRestorable(t)
	r.intercept(hangUp, "acknowledge")
	open := r.hold("open")
	backup := db.backup()
	open.Lower()
	settled := r.status("open", long)
	r.awaitAcknowledgement("open")
	kept := r.call("kept", echoing(`"still in the journal"`))
	running := r.hold("running")

	db.restore(backup)
	if recovery := r.recoverCalls(); recovery.Calls != 2 {
		t.Errorf("the recovery is %+v", recovery)
	}
	if got := r.status("open", long); got.State != settled.State || !got.PayloadErased || got.Recovered {
		t.Errorf("a call whose result only the lost database had is %+v", got)
	}
	if got := r.call("kept", echoing(`"still in the journal"`)); !bytes.Equal(got.Output, kept.Output) ||
		!got.Recovered {
		t.Errorf("a call whose result the journal has is %+v", got)
	}
	other, _ := r.keyFor("other", contracts.CanInvoke)
	_, err := other.Call(t.Context(), "kept", echoing(`"still in the journal"`))
	r.expectRefusal(err, contracts.IdempotencyConflict, "another caller")
	// A status that does not wait gives a busy executor only a moment to answer.
	sandboxtest.Eventually(
		r, "the call is running", func() bool { return r.status("running", 0).State == contracts.StateRunning },
	)
	running.Lower()
	r.expectState(r.status("running", long), contracts.StateSucceeded)
	for _, id := range []string{"open", "kept", "running"} {
		r.expectDispatches(id, 1)
	}
}

func TestARestoredCompositeIsStopped(t *testing.T) {
	r, db := newRestorable(t)
	r.shipThreeLevels()
	backup := db.backup()
	leaf := r.holdLeaf("tree")
	line := r.line("tree")

	db.restore(backup)
	r.recoverCalls()
	sandboxtest.Eventually(t, "its leaf is cancelled", func() bool { return !leaf.Raised() })
	for i, want := range []contracts.State{contracts.StateAbandoned, contracts.StateAbandoned, contracts.StateCancelled} {
		r.expectDispatches(line[i].ID, 1)
		if got := r.status(line[i].ID, long); got.State != want {
			t.Errorf("at depth %d, the call is %s, want %s", i, got.State, want)
		}
	}
}

func TestARetryThatBeatsTheNoticeDoesNotRunAgainOnItsExecutor(t *testing.T) {
	r, db := newRestorable(t)
	r.stopCollection()
	random := running("value = os.urandom(8).hex()", long)
	backup := db.backup()
	first := r.call("a", random)

	db.restore(backup)
	random.WaitMS = new(int64)
	r.expectState(r.call("a", random), contracts.StateUnknown)
	r.intercept(nil, "unacknowledged")
	r.recoverCalls()
	if got := r.status("a", long); !bytes.Equal(got.Output, first.Output) {
		t.Errorf("the call gave %s, and then %+v", first.Output, got)
	}
}

func TestAnExecutorOfAnotherProtocolIsRefusedByName(t *testing.T) {
	r := newRig(t)
	r.intercept(func(w http.ResponseWriter, request *http.Request, executor http.Handler) {
		reply := httptest.NewRecorder()
		executor.ServeHTTP(reply, request)
		w.Write(bytes.Replace(reply.Body.Bytes(), []byte(`"protocol":1`), []byte(`"protocol":2`), 1))
	}, "info")
	sandboxtest.Eventually(t, "the fault names both versions", func() bool {
		return slices.ContainsFunc(
			must(client.Collect(r.Client.Executors(t.Context()))),
			func(e contracts.ExecutorStatus) bool {
				return e.Fault == "it speaks protocol 2, and this server speaks 1"
			},
		)
	})
	_, err := r.impatient().Call(t.Context(), "a", echoing("1"))
	r.expectRefusal(err, contracts.NoExecutor, "")
}

func TestARetryThatRanOnAnotherExecutorIsNamed(t *testing.T) {
	r, db := newRestorable(t)
	r.stopCollection()
	name := must(client.Collect(r.Client.Executors(t.Context())))[0].Name
	backup := db.backup()
	r.call("a", echoing("1"))

	r.intercept(hangUp, "info")
	db.restore(backup)
	must(
		r.Client.SetExecutorState(t.Context(), name, contracts.ExecutorStateRequest{State: contracts.ExecutorDraining}),
	)
	other := qilbeetest.Start(t, qilbeetest.Options{Config: r.Config})
	second := must(other.Client.Call(t.Context(), "a", echoing("1")))
	r.intercept(nil, "info", "unacknowledged")

	var twice []string
	for _, e := range must(r.Platform.Restore(t.Context(), refserver.RestoreRequest{Acknowledge: true})).Executors {
		twice = append(twice, e.Twice...)
	}
	if !slices.Equal(twice, []string{"operator/default/a"}) || r.status("a", 0).Executor != second.Executor {
		t.Errorf("it names %q", twice)
	}
	// The first run's entry must not stop the platform again.
	r.awaitAcknowledgement("a")
	r.expectState(r.call("b", echoing("1")), contracts.StateSucceeded)
}

func TestAHaltLeavesRunningCallsWithinReach(t *testing.T) {
	r := newRig(t)
	r.shipThreeLevels()
	ends, cancelled, leaf := r.hold("ends"), r.hold("cancelled"), r.holdLeaf("tree")
	must(r.Platform.Restore(t.Context(), refserver.RestoreRequest{Declared: true}))

	ends.Lower()
	r.expectState(r.status("ends", long), contracts.StateSucceeded)
	r.expectState(r.receipt(r.Client.Cancel(t.Context(), "cancelled")), contracts.StateCancelled)
	sandboxtest.Eventually(t, "both have stopped", func() bool { return !cancelled.Raised() && !leaf.Raised() })
	if got := r.status("tree", 0); got.State != contracts.StateAbandoned {
		t.Errorf("the composite is %s", got.State)
	}
}

func TestRecoveredCallsKeepTheirTenantAndTheirTime(t *testing.T) {
	r, db := newRestorable(t)
	backup := db.backup()
	acme := r.Connect(t, must(r.Client.CreateTenant(t.Context(), "acme")).Token, "")
	qilbeetest.Ship(t, acme, "script", script, `{"input": {}, "expected": null}`)
	first := map[string]contracts.Receipt{"collected": r.receipt(acme.Call(t.Context(), "collected", echoing("1")))}
	r.awaitAcknowledgement("collected")
	first["kept"] = r.receipt(acme.Call(t.Context(), "kept", echoing("2")))
	db.restore(backup)
	r.store.skew.Store(int64(time.Hour))

	must(r.Platform.Restore(t.Context(), refserver.RestoreRequest{}))
	_, err := r.Client.CreateTenant(t.Context(), "other")
	r.expectRefusal(err, contracts.RestorePending, "")
	report := must(r.Platform.Restore(t.Context(), refserver.RestoreRequest{Acknowledge: true}))
	if !slices.Equal(report.LostTenants, []string{"acme"}) {
		t.Errorf("the lost tenants are %q", report.LostTenants)
	}
	_, err = r.Client.CreateTenant(t.Context(), "acme")
	r.expectRefusal(err, contracts.IdempotencyConflict, "--recover acme")
	must(r.Client.CreateTenant(t.Context(), "other"))

	directory := access.Directory{Gate: access.NewGate(db, r.Config.Log)}
	owner := r.Connect(t, must(directory.Recover(t.Context(), "acme")).Token, "")
	for id, before := range first {
		after := r.receipt(owner.Status(t.Context(), id, long))
		if after.State != before.State || after.SettledAt.After(before.SettledAt) ||
			after.SettledAt.Before(after.ReservedAt) {
			t.Errorf("%s settled at %v, and is now %s at %v", id, before.SettledAt, after.State, after.SettledAt)
		}
	}
	if again := must(r.Client.CreateTenant(t.Context(), "acme")); again.Token != "" {
		t.Error("creating the recovered tenant again gave a key")
	}
	must(integrity.Check(
		t.Context(), db.current.Load(), refserver.RecordKinds(), func(d integrity.Damage) { t.Errorf("%+v", d) },
	))
}

func TestANewTenantGetsNoSecretOfALostOne(t *testing.T) {
	r, db := newRestorable(t)
	r.stopCollection()
	backup := db.backup()
	create := func() *client.Client { return r.Connect(t, must(r.Client.CreateTenant(t.Context(), "acme")).Token, "") }
	must(create().SetSecret(t.Context(), "TOKEN", "the first owner's"))
	db.restore(backup)

	second := create()
	must(second.Grant(t.Context(), "peek", contracts.GrantRequest{Secrets: []string{"TOKEN"}}))
	const source = "# /// script\n# [tool.qilbee]\n# secrets = ['TOKEN']\n# ///\ndef peek(): return 1"
	qilbeetest.Ship(t, second, "peek", source, `{"input": {}, "expected": 1}`)
	_, err := second.Call(t.Context(), "a", contracts.CallRequest{Tool: "peek", Input: []byte(`{}`)})
	r.expectRefusal(err, contracts.ReferenceMismatch, "TOKEN is not set")
}
