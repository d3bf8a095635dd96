// Package worker is the executor that runs tools on this machine. It has all that languages share: the journal,
// the slots, the checks, the proxy, the children, the files and the masking.
// It is handed its languages and isolations.
package worker

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/contracts/schema"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/executor/egress"
	"github.com/qilbee-tools/platform/executor/identity"
	"github.com/qilbee-tools/platform/executor/internal/filestore"
	"github.com/qilbee-tools/platform/executor/journal"
	"github.com/qilbee-tools/platform/internal/memo"
	"github.com/qilbee-tools/platform/internal/transfer"
	"github.com/qilbee-tools/platform/internal/wait"
)

// queueLength is how many more operations a worker holds than it has slots.
const queueLength = 256

// DefaultRetention is how long a journal remembers an acknowledged operation, and
// so the age of the oldest backup after whose restore no call can run again.
const DefaultRetention = 7 * 24 * time.Hour

const diskFull = "its disk is full"

// Config sets a worker up. Dir and Runner are required.
type Config struct {
	// Dir holds the journal, calls' files and the identity.Dir. One worker at a time can use it.
	Dir string
	// Lock, if set, is what LockDir gave for Dir, to a caller that needed it before it made its runners.
	// That caller closes it. By default the worker takes the lock itself.
	Lock *os.File
	// Runner and OtherRunners each offer a runtime, and a call goes to the one that its profile names.
	// A new default profile gets Runner's. The caller closes them, after the worker.
	Runner       Runner
	OtherRunners []Runner
	// CAFile holds the authorities that tools and their proxy trust for HTTPS. By default they are the system's.
	CAFile string
	// Slots is how many calls run at once. Composites of each depth have as many again.
	// By default it is two for each core, and at least 8, and calls that are waiting do not
	// count: as many of those run as fit in memory.
	Slots int
	// Retention replaces DefaultRetention.
	Retention time.Duration
	// Now, if set, is the clock for that, and for the leases of servers' check-ins.
	Now func() time.Time
	Log *slog.Logger
}

// Worker implements executor.Executor, executor.FileStore, executor.EventSource and executor.Drainer.
type Worker struct {
	runners   []*watchedRunner
	journal   *journal.Journal
	unlock    func() error
	disk      disk
	staged    *filestore.Staged
	outputs   *filestore.Outputs
	trust     *egress.Trust
	key       ed25519.PrivateKey
	log       *slog.Logger
	scheduler scheduler
	// inputs bounds the bytes of the dispatches that are held. It is by depth, so that
	// a composite never holds the room that its children need.
	inputs [contracts.MaxDepth + 1]transfer.Budget
	// answers bounds the children's outputs that tools have yet to read.
	answers   transfer.Budget
	artifacts artifactCache
	demands   memo.Cache[digest.Digest, *demand]
	schemas   memo.Cache[string, *schema.Schema]
	now       func() time.Time

	// draining ends when no more calls may start, and alive when none may go on.
	draining, alive context.Context
	drain, kill     context.CancelFunc
	tasks           sync.WaitGroup

	mu   sync.Mutex
	held map[string]*operation
	// heldFor counts those by tenant.
	heldFor map[string]int
	// servers are those that have checked in, and stopping is whether they are told to place no more calls.
	servers  map[string]checkIn
	stopping bool
	// collected is whether one of them has recorded that it left with no result.
	collected bool
}

// Open starts a worker.
func Open(ctx context.Context, config Config) (_ *Worker, err error) {
	if config.Slots < 0 || config.Retention < 0 {
		return nil, errors.New("the number of slots and the retention must be positive")
	}
	if config.Runner == nil {
		return nil, errors.New("a worker needs a runner, such as builtin.Python")
	}
	w := &Worker{
		log:     cmp.Or(config.Log, slog.Default()),
		held:    map[string]*operation{},
		heldFor: map[string]int{},
		servers: map[string]checkIn{},
		now:     config.Now,
		disk:    disk{dir: config.Dir},
	}
	for _, runner := range append([]Runner{config.Runner}, config.OtherRunners...) {
		w.runners = append(w.runners, &watchedRunner{Runner: runner})
	}
	w.scheduler.processors = float64(runtime.GOMAXPROCS(0)) / 2
	w.scheduler.slots = cmp.Or(config.Slots, max(8, 2*runtime.NumCPU()))
	if config.Slots == 0 {
		w.scheduler.memory = readMemory(os.DirFS("/"))
	}
	if w.now == nil {
		w.now = time.Now
	}
	w.unlock = func() error { return nil }
	if config.Lock == nil {
		lock, err := LockDir(ctx, config.Dir)
		if err != nil {
			return nil, err
		}
		w.unlock = lock.Close
	}
	defer func() {
		if err != nil {
			_ = w.unlock()
		}
	}()
	if w.trust, err = openTrust(config.CAFile); err != nil {
		return nil, err
	}
	if err := identity.Dir(config.Dir).Init(); err != nil {
		return nil, err
	}
	if w.key, err = identity.Dir(config.Dir).Key(); err != nil {
		return nil, err
	}
	if w.journal, err = journal.Open(ctx, filepath.Join(config.Dir, "journal.db"), w.key); err != nil {
		return nil, err
	}
	if err := w.openFiles(ctx, config.Dir); err != nil {
		return nil, errors.Join(err, w.journal.Close())
	}
	w.alive, w.kill = context.WithCancel(context.WithoutCancel(ctx))
	w.draining, w.drain = context.WithCancel(w.alive)
	w.tasks.Go(func() { w.prune(cmp.Or(config.Retention, DefaultRetention)) })
	return w, nil
}

// Drain starts no more calls, and waits for the running ones until ctx ends.
// Those that remain are then killed, and reported as lost. The worker still
// answers questions afterwards.
func (w *Worker) Drain(ctx context.Context) {
	w.mu.Lock()
	w.drain()
	w.mu.Unlock()
	defer context.AfterFunc(ctx, w.kill)()
	w.tasks.Wait()
}

// Close kills whatever is running, and closes the journal.
func (w *Worker) Close() error {
	w.kill()
	w.Drain(w.alive)
	w.staged.Close()
	return errors.Join(w.journal.Close(), w.unlock())
}

// Info implements executor.Executor.
func (w *Worker) Info(ctx context.Context) (executor.Info, error) {
	if err := w.checkRunners(ctx); err != nil {
		return executor.Info{}, err
	}
	full := w.disk.full()
	w.mu.Lock()
	defer w.mu.Unlock()
	info := w.info()
	info.Held, info.Mark = len(w.held), w.journal.Mark()
	if w.stopping {
		info.Capacity = 0
	}
	if full {
		info.Obstacle = diskFull
	}
	return info, nil
}

func (w *Worker) info() executor.Info {
	info := executor.Info{
		Protocol: executor.Protocol, PublicKey: contracts.PublicKey(w.key), Epoch: w.journal.Epoch(),
		Runtime: w.runners[0].Runtime(), Ceiling: contracts.MaxLimits(), Network: true,
		Features: []executor.Feature{
			executor.FeatureFiles, executor.FeatureEvents, executor.FeatureEffects, executor.FeatureDrain,
		},
	}
	for _, runner := range w.runners[1:] {
		if !runner.broken.Load() {
			info.OtherRuntimes = append(info.OtherRuntimes, runner.Runtime())
		}
	}
	if w.draining.Err() == nil {
		info.Capacity = w.scheduler.slots + queueLength
	}
	if r, ok := w.runners[0].Runner.(interface{ Enforcement() executor.Enforcement }); ok {
		info.Enforcement = r.Enforcement()
	}
	return info
}

// Unacknowledged implements executor.Executor.
func (w *Worker) Unacknowledged(ctx context.Context, after string) ([]contracts.Ticket, error) {
	return w.journal.Unacknowledged(ctx, after)
}

// Acknowledge implements executor.Executor.
func (w *Worker) Acknowledge(ctx context.Context, acknowledgement executor.Acknowledgement) error {
	err := w.journal.Acknowledge(ctx, acknowledgement, w.now())
	if tenant := acknowledgement.DeletedTenant; tenant != "" {
		w.staged.DropTenant(tenant)
	}
	// Even after an error, the journal may list the operations no more.
	return errors.Join(err, w.dropFiles(context.WithoutCancel(ctx), acknowledgement.Operations))
}

// Recall implements executor.Executor.
func (w *Worker) Recall(ctx context.Context, after executor.Position) (executor.Recollection, error) {
	return w.journal.Recall(ctx, after)
}

func (w *Worker) takeSlot(ctx context.Context, slot *claim) bool {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(w.draining, cancel)()
	return w.draining.Err() == nil && ctx.Err() == nil && w.scheduler.take(ctx, slot)
}

func (w *Worker) prune(retention time.Duration) {
	for {
		if err := w.journal.Prune(context.Background(), w.now().Add(-retention)); err != nil {
			w.log.Error("prune the journal", "error", err)
		}
		for _, operation := range w.journal.NewlyDamaged() {
			w.log.Error("a journal entry is damaged, so its call's outcome is unknown here", "operation", operation)
			_ = w.outputs.Remove(operation) // no platform can collect them, and the next start tries again
		}
		if !wait.Sleep(w.draining, min(retention/2, time.Minute)) {
			return
		}
	}
}
