package catchup

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/storage"
	"github.com/qilbee-tools/platform/storage/sqlite"
)

const tenants = 100

// backlog is a job with one step to do in each tenant.
type backlog struct {
	t     *testing.T
	store storage.Store

	mu    sync.Mutex
	todo  map[string]bool
	steps int
	down  bool
}

// startBacklog runs a job whose work is all from before it started.
func startBacklog(t *testing.T, down bool) *backlog {
	store, err := sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "qilbee.db"))
	if err != nil {
		t.Fatal(err)
	}
	b := &backlog{t: t, store: store, todo: map[string]bool{}, down: down}
	var names []string
	for n := range tenants {
		names = append(names, fmt.Sprint("old", n))
	}
	b.release(names...)
	time.Sleep(2 * commitTime)
	var running sync.WaitGroup
	running.Go(func() {
		Job{Store: store, Step: b.step, Report: func(context.Context, contracts.Namespace, error) {}}.Run(t.Context())
	})
	t.Cleanup(func() {
		running.Wait()
		store.Close()
	})
	return b
}

func (b *backlog) release(tenants ...string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	tx := new(storage.Tx)
	for _, tenant := range tenants {
		row := releasedTools.New(contracts.Namespace{}, tenant+"/default/f", []byte("{}"))
		row.Rank, b.todo[tenant] = storage.Rank(time.Now())+"/"+row.Key.ID, true
		row.Put(tx)
	}
	if err := tx.Commit(b.t.Context(), b.store); err != nil {
		b.t.Fatal(err)
	}
}

// step takes a second if it has work.
func (b *backlog) step(_ context.Context, in contracts.Namespace) (err error) {
	b.locked(func() {
		b.steps++
		switch {
		case !b.todo[in.Tenant]:
			err = ErrUpToDate
		case b.down:
			err = errors.New("the model is down")
		default:
			delete(b.todo, in.Tenant)
		}
	})
	if err == nil {
		time.Sleep(time.Second)
	}
	return err
}

func (b *backlog) locked(do func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	do()
}

func TestANewReleaseDoesNotWaitForTheBacklog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := startBacklog(t, false)
		time.Sleep(time.Second / 2)
		b.release("new")
		time.Sleep(2 * scopesPerRound * time.Second)
		b.locked(func() {
			if b.todo["new"] {
				t.Error("the new release is still waiting")
			}
		})
		time.Sleep(tenants * time.Second)
		b.locked(func() {
			if len(b.todo) > 0 {
				t.Errorf("it left %v", b.todo)
			}
		})
	})
}

func TestAnOutageCostsNoMoreWithManyScopesAndLosesNoWork(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const rounds = 40
		b := startBacklog(t, true)
		time.Sleep(rounds*roundInterval - roundInterval/2)
		b.locked(func() {
			if b.steps > rounds*2*scopesPerRound {
				t.Errorf("%d steps in %d rounds", b.steps, rounds)
			}
			b.down = false
		})
		time.Sleep((tenants + 1) * time.Second)
		b.locked(func() {
			if len(b.todo) > 0 {
				t.Errorf("it left %v", b.todo)
			}
		})
	})
}
