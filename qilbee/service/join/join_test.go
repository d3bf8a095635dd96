package join_test

import (
	"context"
	"crypto/ed25519"
	"errors"
	"log/slog"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/service/executorstore"
	"github.com/qilbee-tools/platform/qilbee/service/join"
	"github.com/qilbee-tools/platform/qilbee/service/placement"
	"github.com/qilbee-tools/platform/qilbee/service/restore"
	"github.com/qilbee-tools/platform/storage"
	"github.com/qilbee-tools/platform/storage/secretfile"
	"github.com/qilbee-tools/platform/storage/sqlite"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

var operator = access.Operator("host")

// volume is an executor with an empty journal.
type volume struct {
	executor.Executor
	key        ed25519.PrivateKey
	credential string
	runtime    contracts.Runtime
	// edit, if set, changes its info or fails it.
	edit func(*executor.Info) error
	// checkIn is the last that it got, and progress is its reply.
	checkIn  executor.CheckIn
	progress executor.StopProgress
}

func newVolume() *volume {
	_, key, _ := ed25519.GenerateKey(nil)
	return &volume{key: key, credential: "first", runtime: contracts.Runtime{Name: "a"}}
}

func (v *volume) Info(context.Context) (executor.Info, error) {
	info := executor.Info{
		Protocol: executor.Protocol, PublicKey: contracts.PublicKey(v.key), Capacity: 1, Runtime: v.runtime,
		Ceiling: contracts.MaxLimits(),
	}
	if v.edit == nil {
		return info, nil
	}
	err := v.edit(&info)
	return info, err
}

func (v *volume) CheckIn(_ context.Context, c executor.CheckIn) (executor.StopProgress, error) {
	v.checkIn = c
	return v.progress, nil
}

func (*volume) Recall(context.Context, executor.Position) (executor.Recollection, error) {
	return executor.Recollection{}, nil
}

func (v *volume) request(token string) contracts.JoinRequest {
	return contracts.JoinRequest{Credential: v.credential, RetentionMS: time.Hour.Milliseconds()}.Signed(v.key, token)
}

// database counts its commits, and has an identity that a test chooses.
type database struct {
	storage.Store
	identity string
	commits  atomic.Int64
}

func (d *database) Identity(context.Context) (string, error) { return d.identity, nil }

func (d *database) Commit(ctx context.Context, change storage.Change) error {
	err := d.Store.Commit(ctx, change)
	if err == nil && len(change.Writes) > 0 {
		d.commits.Add(1)
	}
	return err
}

// rig is a server, at which a pod's token is its name.
type rig struct {
	join.Service
	t       *testing.T
	db      *database
	records executorstore.Store
	pods    *sync.Map
}

func (rig) Verify(_ context.Context, token string) (string, error) { return token, nil }

func newRig(t *testing.T) rig {
	store := must(sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "q.db")))
	t.Cleanup(func() { store.Close() })
	r := rig{t: t, pods: new(sync.Map), Service: join.Service{Secrets: secretfile.Dir(t.TempDir())}}
	r.Config = join.Config{Verifier: r, URL: "{pod}"}
	r.Connect = func(pod, credential string) (executor.Executor, error) {
		found, _ := r.pods.Load(pod)
		if v, ok := found.(*volume); ok && v.credential == credential {
			return v, nil
		}
		return nil, contracts.ReferenceMismatch.Errorf("nothing there takes this credential")
	}
	return r.on(&database{Store: store, identity: "original"})
}

func (r rig) on(db *database) rig {
	r.db, r.records, r.Gate = db, executorstore.Store{Store: db}, access.NewGate(db, slog.New(slog.DiscardHandler))
	r.Executors = placement.New(r.Gate, r.Secrets, r.Connect, 0)
	return r
}

func (r rig) send(pod string, request contracts.JoinRequest) (contracts.ExecutorStatus, error) {
	caller, err := r.Authenticate(r.t.Context(), pod)
	if err != nil {
		return contracts.ExecutorStatus{}, err
	}
	return r.Join(r.t.Context(), caller, request)
}

func (r rig) start(pod string, v *volume) (contracts.ExecutorStatus, error) {
	r.pods.Store(pod, v)
	return r.send(pod, v.request(pod))
}

func (r rig) set(name string, state contracts.ExecutorState) error {
	_, err := r.Executors.SetState(r.t.Context(), operator, name, contracts.ExecutorStateRequest{State: state})
	return err
}

func (r rig) record(name string) executorstore.Record {
	return must(r.records.Find(r.t.Context(), name)).Value
}

func TestTheSameKeyIsTheSameExecutor(t *testing.T) {
	r, v := newRig(t), newVolume()
	var racing sync.WaitGroup
	for range 4 {
		racing.Go(func() { must(r.start("pod-0", v)) })
	}
	racing.Wait()
	first := must(r.start("pod-0", v))
	if !first.Healthy || first.Pod != "pod-0" || r.db.commits.Load() != 1 {
		t.Fatalf("five joins gave %+v, in %d commits", first, r.db.commits.Load())
	}
	v.credential, v.runtime.Name = "second", "b"
	if again := must(r.start("pod-0", v)); again.Name != first.Name || !again.Healthy || again.Runtime != v.runtime {
		t.Errorf("with a new credential and runtime, it is %+v", again)
	}

	must(0, r.set(first.Name, contracts.ExecutorDraining))
	must(0, r.records.Leave(t.Context(), r.record(first.Name).Executor, true))
	if back := must(r.start("pod-0", v)); back.HasLeft() || back.State != contracts.ExecutorDraining {
		t.Errorf("drained by an operator, it came back as %+v", back)
	}
	must(0, r.records.Leave(t.Context(), first.Executor, true))
	if r.record(first.Name).HasLeft() {
		t.Error("a server that saw an earlier stop marked it as left")
	}
	must(0, r.records.Leave(t.Context(), r.record(first.Name).Executor, true))
	must(0, r.set(first.Name, contracts.ExecutorRetired))
	if _, err := r.start("pod-0", v); !errors.Is(err, contracts.Forbidden) {
		t.Errorf("retired, its join gave %v", err)
	}
}

func TestAKeyMovesToAnotherPodOnlyOnceItHasLeft(t *testing.T) {
	r, v := newRig(t), newVolume()
	first := must(r.start("pod-0", v))
	for _, collected := range []bool{false, true} {
		if _, err := r.start("pod-1", v); !errors.Is(err, contracts.Forbidden) {
			t.Errorf("a clone's join gave %v", err)
		}
		must(0, r.records.Leave(t.Context(), first.Executor, collected))
	}
	if moved := must(r.start("pod-1", v)); moved.Name != first.Name || moved.URL != "pod-1" || !moved.Healthy {
		t.Errorf("moved, it is %+v", moved)
	}
}

func TestAJoinerMustHoldItsKey(t *testing.T) {
	r, own, other, manual := newRig(t), newVolume(), newVolume(), newVolume()
	r.pods.Store("pod-0", own)
	r.pods.Store("pod-1", manual)
	must(r.Executors.Register(t.Context(), operator, "manual", contracts.ExecutorRequest{
		URL: "pod-1", Credential: manual.credential, PublicKey: contracts.PublicKey(manual.key),
	}))
	edited := func(edit func(*contracts.JoinRequest)) contracts.JoinRequest {
		request := own.request("pod-0")
		edit(&request)
		return request
	}
	for name, c := range map[string]struct {
		pod     string
		request contracts.JoinRequest
		want    contracts.Code
	}{
		"signed for another token": {"pod-0", own.request("pod-1"), contracts.InvalidRequest},
		"not at its pod":           {"pod-0", other.request("pod-0"), contracts.ReferenceMismatch},
		"registered by hand":       {"pod-1", manual.request("pod-1"), contracts.Forbidden},
		"a name that is a URL":     {"example.com/", own.request("example.com/"), contracts.Unauthenticated},
		"another's key": {"pod-0", edited(func(r *contracts.JoinRequest) {
			r.PublicKey = contracts.PublicKey(other.key)
		}), contracts.InvalidRequest},
		"a key in capitals": {"pod-0", edited(func(r *contracts.JoinRequest) {
			r.PublicKey = strings.ToUpper(r.PublicKey)
		}), contracts.InvalidRequest},
		"no credential": {"pod-0", edited(func(r *contracts.JoinRequest) { r.Credential = "" }), contracts.InvalidRequest},
		"no retention":  {"pod-0", edited(func(r *contracts.JoinRequest) { r.RetentionMS = 0 }), contracts.InvalidRequest},
	} {
		if _, err := r.send(c.pod, c.request); !errors.Is(err, c.want) {
			t.Errorf("%s: %v", name, err)
		}
	}
	if names := must(r.records.InService(t.Context())); len(names) != 1 {
		t.Errorf("the executors are %v", names)
	}
}

func TestAJoinGivesACopyNoExecutor(t *testing.T) {
	r, known := newRig(t), newVolume()
	must(r.start("pod-0", known))
	copied := r.on(&database{Store: r.db.Store, identity: "copy"})
	known.credential = "second"
	for pod, v := range map[string]*volume{"pod-0": known, "pod-1": newVolume()} {
		name := must(copied.start(pod, v)).Name
		err := must(copied.Executors.Client(t.Context(), name)).Acknowledge(t.Context(), executor.Acknowledgement{})
		if database := r.record(name).Database; database != "original" || !errors.Is(err, restore.ErrCopy) {
			t.Errorf("%s serves %q, and the copy's write to it gave %v", pod, database, err)
		}
	}
}

func TestOnlySoManyJoin(t *testing.T) {
	r := newRig(t)
	must(0, storage.Transact(t.Context(), r.db, func(tx *storage.Tx) error {
		for i := range contracts.MaxJoinedExecutors {
			e := contracts.Executor{Name: "e" + strconv.Itoa(i), Pod: "gone", State: contracts.ExecutorActive}
			executorstore.Records.New(contracts.Namespace{}, e.Name, executorstore.Record{Executor: e}).Put(tx)
		}
		return nil
	}))
	if _, err := r.start("pod-0", newVolume()); !errors.Is(err, contracts.LimitExceeded) {
		t.Errorf("one more gave %v", err)
	}
}
