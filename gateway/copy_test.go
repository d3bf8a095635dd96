package gateway_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/qilbee/service/executorstore"
	"github.com/qilbee-tools/platform/refserver"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
	"github.com/qilbee-tools/platform/storage"
	"github.com/qilbee-tools/platform/storage/sqlite"
)

func (s *faultyStore) Identity(ctx context.Context) (string, error) {
	return storage.Identity(ctx, s.Store)
}

func openSQLite(t *testing.T, path string) *sqlite.Store {
	store := must(sqlite.Open(t.Context(), path))
	t.Cleanup(func() { store.Close() })
	return store
}

// newCopyable returns a rig, and a function that copies its database as it is then.
func newCopyable(t *testing.T) (*rig, func() storage.Store) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "q.db")
	return rigOn(t, openSQLite(t, path)), func() storage.Store {
		copied := filepath.Join(t.TempDir(), "copy.db")
		must(0, sqlite.Backup(t.Context(), path, copied))
		return openSQLite(t, copied)
	}
}

// countWrites counts the requests that could change something on the executor.
func (r *rig) countWrites() *atomic.Int64 {
	var writes atomic.Int64
	r.intercept(func(w http.ResponseWriter, request *http.Request, executor http.Handler) {
		body := must(io.ReadAll(request.Body))
		request.Body = io.NopCloser(bytes.NewReader(body))
		if !strings.HasSuffix(request.URL.Path, "/status") || bytes.Contains(body, []byte(`"fence":true`)) {
			writes.Add(1)
		}
		executor.ServeHTTP(w, request)
	}, "dispatch", "status", "cancel", "answer", "acknowledge")
	return &writes
}

func TestACopyChangesNothingOnTheExecutors(t *testing.T) {
	for name, behind := range map[string]bool{"up to date": false, "behind, with no identity": true} {
		t.Run(name, func(t *testing.T) {
			r, makeCopy := newCopyable(t)
			r.shipThreeLevels()
			r.stopCollection()
			ends, running, leaf := r.hold("ends"), r.hold("running"), r.holdLeaf("tree")
			original, copied := r.store, makeCopy()
			if behind {
				copied = struct{ storage.Store }{copied}
				r.call("later", echoing("1"))
			}
			// With the original away, whatever reaches the executor is the copy's.
			r.stop()
			ends.Lower()
			r.intercept(nil, "unacknowledged")
			writes := r.countWrites()
			r.store = &faultyStore{Store: copied}
			r.store.skew.Store(int64(time.Minute)) // so that every call is overdue
			metrics := r.start(r.store)

			sandboxtest.Eventually(
				t, "a metric says so", func() bool { return gauge(metrics, "qilbee_restore_pending") == 1 },
			)
			_, err := r.Client.Call(t.Context(), "new", echoing("1"))
			r.expectRefusal(err, contracts.RestorePending, "qilbeed restore")
			_, err = r.Client.Status(t.Context(), "later", 0)
			r.expectRefusal(err, contracts.RestorePending, "")
			r.expectState(r.status("ends", long), contracts.StateSucceeded)
			must(r.Platform.Restore(t.Context(), refserver.RestoreRequest{}))
			r.expectState(r.receipt(r.Client.Cancel(t.Context(), "running")), contracts.StateRunning)
			executor := must(client.Collect(r.Client.Executors(t.Context())))[0].Name
			must(r.Client.SetExecutorState(
				t.Context(), executor, contracts.ExecutorStateRequest{State: contracts.ExecutorRetired, Force: true},
			))
			r.stop()
			credential := must(r.Config.Secrets.Get(t.Context(), executorstore.CredentialName(executor)))
			if writes.Load() > 0 || !running.Raised() || !leaf.Raised() || credential == "" {
				t.Fatalf("the copy made %d changes, stopped a call, or blanked the credential", writes.Load())
			}

			r.start(original)
			if got := r.status("ends", long); got.State != contracts.StateSucceeded || got.PayloadErased {
				t.Errorf("the original has %+v", got)
			}
			r.expectState(r.call("new", echoing("1")), contracts.StateSucceeded)
		})
	}
}

func TestAnOperatorCanMakeACopyTheRealOne(t *testing.T) {
	r, makeCopy := newCopyable(t)
	running := r.hold("running")
	r.stop()
	r.start(makeCopy())
	r.receipt(r.Client.Cancel(t.Context(), "running"))
	must(r.Platform.Restore(t.Context(), refserver.RestoreRequest{Acknowledge: true}))
	r.expectState(r.call("new", echoing("1")), contracts.StateSucceeded)
	r.expectState(r.status("running", long), contracts.StateCancelled)
	if running.Raised() {
		t.Error("the cancelled call still runs")
	}
}

func TestACopyTakesNoCallOnAnExecutorOfItsOwn(t *testing.T) {
	r, makeCopy := newCopyable(t)
	live, config := must(client.Collect(r.Client.Executors(t.Context())))[0].Name, r.Config
	config.Store, config.Secrets = makeCopy(), nil // and so it cannot read the live journal
	r.call("used", echoing("1"))
	drill := qilbeetest.Start(t, qilbeetest.Options{Config: config})
	_, err := drill.Client.Call(t.Context(), "used", echoing("1"))
	r.expectRefusal(err, contracts.RestorePending, "copy")

	_, err = drill.Client.SetSecret(t.Context(), "TOKEN", "the copy's")
	r.expectRefusal(err, contracts.RestorePending, "copy")

	must(drill.Client.SetExecutorState(
		t.Context(), live, contracts.ExecutorStateRequest{State: contracts.ExecutorRetired, Force: true},
	))
	r.expectState(r.receipt(drill.Client.Call(t.Context(), "drill", echoing("1"))), contracts.StateSucceeded)
	r.expectState(r.call("next", echoing("1")), contracts.StateSucceeded)
}

// failingOver is a database whose identity changes, as when a standby is promoted.
type failingOver struct {
	storage.Store
	promoted atomic.Bool
}

func (f *failingOver) Identity(context.Context) (string, error) {
	if f.promoted.Load() {
		return "second", nil
	}
	return "first", nil
}

func TestAFailoverIsNotTakenForACopy(t *testing.T) {
	t.Parallel()
	db := &failingOver{Store: openSQLite(t, filepath.Join(t.TempDir(), "q.db"))}
	r := rigOn(t, db)
	db.promoted.Store(true)
	late := r.replica()
	for id, server := range map[string]*qilbeetest.Server{"ran-through-it": r.Server, "started-after": late} {
		r.expectState(r.receipt(server.Client.Call(t.Context(), id, echoing("1"))), contracts.StateSucceeded)
	}
}

func TestARestoreDuringAWaitIsNoRefusal(t *testing.T) {
	r, db := newRestorable(t)
	// The journal cannot be read, so only the waiting server can notice the loss.
	r.intercept(hangUp, "recall", "unacknowledged", "acknowledge")
	backup, marker := db.backup(), sandboxtest.NewMarker()
	failures := make(chan error)
	go func() {
		_, err := r.impatient().Call(t.Context(), "a", running("value = "+marker.Raise()+".wait()", long))
		failures <- err
	}()
	sandboxtest.Eventually(t, "the tool is running", marker.Raised)
	db.restore(backup)
	if err := <-failures; !errors.Is(err, contracts.OutcomeUnknown) {
		t.Errorf("the waiting caller is told: %v", err)
	}
	_, err := r.impatient().Call(t.Context(), "a", echoing("1"))
	r.expectRefusal(err, contracts.RestorePending, "")
	r.expectDispatches("a", 1)
}

func TestACopyThatTakesCallsLeavesTheBucketToTheOriginal(t *testing.T) {
	r, makeCopy := newCopyable(t)
	r.stop()
	r.Config.Blobs = &bucket{Blobs: storage.StoreBlobs(newDatabase(t))}
	r.start(r.store)
	page := r.upload("the original's")
	r.stop() // first, or an acknowledgement could leave the copy behind the journal
	copied := &faultyStore{Store: makeCopy()}
	r.start(copied)
	executor := must(client.Collect(r.Client.Executors(t.Context())))[0].Name
	must(r.Client.SetExecutorState(
		t.Context(), executor, contracts.ExecutorStateRequest{State: contracts.ExecutorRetired, Force: true},
	))
	if got := r.download(page) + r.download(r.upload(", the copy's")); got != "the original's, the copy's" {
		t.Errorf("the copy reads %q", got)
	}
	copied.skew.Store(int64(25 * time.Hour))
	sandboxtest.Eventually(t, "the copy has put the removal off", func() bool {
		return slices.ContainsFunc(
			must(copied.Scan(t.Context(), storage.Query{Kind: "blob", Limit: 10})),
			func(b storage.Record) bool {
				return bytes.Contains(b.Value, []byte("in_bucket")) &&
					b.Due.After(must(copied.Now(t.Context())).Add(40*time.Second))
			},
		)
	})
	r.expectStored("the original's")

	must(r.Platform.Restore(t.Context(), refserver.RestoreRequest{Acknowledge: true}))
	copied.skew.Store(int64(26 * time.Hour))
	r.awaitStored()
}
