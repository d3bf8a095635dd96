// Package worker is the executor that runs tools on this machine: a journal in
// front of a Runner, by default Python in a sandbox.
package worker

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/schema"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/executor/identity"
	"github.com/qilbee-tools/platform/executor/journal"
	"github.com/qilbee-tools/platform/executor/python"
	"github.com/qilbee-tools/platform/internal/memo"
	"github.com/qilbee-tools/platform/internal/transfer"
)

// queueLength is how many more operations a worker holds than it has slots.
const queueLength = 256

// DefaultRetention is how long a journal remembers an acknowledged operation, and
// so the age of the oldest backup after whose restore no call can run again.
const DefaultRetention = 7 * 24 * time.Hour

const diskFull = "its disk is full"

// Runner is a language and its isolation. A worker adds the rest of what an
// executor owes: the journal, the signatures, the sharing of slots, the masking of
// secrets, and the checks of a result against its schema and its limits.
type Runner interface {
	Runtime() contracts.Runtime
	// Check refuses a profile that the runner would not honour.
	Check(profile contracts.ProfileSpec) error
	// Describe is as in executor.Executor.
	Describe(ctx context.Context, request executor.DescribeRequest) (executor.Description, error)
	// Call runs an artifact within the profile's limits, and leaves nothing of it
	// running. An error must mean that none of its code ran.
	Call(ctx context.Context, call executor.Call) (executor.Execution, error)
}

// Installer is a Runner whose tools have packages. Getting them waits on an
// index, so a worker has that done before it takes a slot.
type Installer interface {
	// Lock chooses the packages of a source.
	Lock(ctx context.Context, request executor.DescribeRequest) (contracts.Packages, error)
	// Install makes them ready, and keeps them so until release.
	Install(ctx context.Context, packages contracts.Packages) (release func(), err error)
}

// Config sets a worker up. Only Dir is required.
type Config struct {
	// Dir holds the journal and the identity.Dir. One worker at a time can use it.
	Dir string
	// Runner, if set, replaces Python.
	Runner Runner
	Python python.Config
	// Slots is how many calls run at once. Composites of each depth have as many again.
	// By default it is two for each core, and at least 8, and calls that are waiting do not
	// count: as many of those run as fit in memory.
	Slots int
	// Retention replaces DefaultRetention.
	Retention time.Duration
	// Now, if set, is the clock for that. Nothing else depends on one.
	Now func() time.Time
	Log *slog.Logger
}

// Worker implements executor.Executor.
type Worker struct {
	runner  Runner
	journal *journal.Journal
	lock    *os.File
	disk    disk
	// closeRunner does nothing for a runner that the host gave.
	closeRunner func() error
	key         ed25519.PrivateKey
	log         *slog.Logger
	scheduler   scheduler
	// inputs bounds the bytes of the dispatches that are held. It is by depth, so that
	// a composite never holds the room that its children need.
	inputs  [contracts.MaxDepth + 1]transfer.Budget
	demands demands
	schemas memo.Cache[string, *schema.Schema]
	// suspect is set when the runner fails to start something, until it has been seen to work.
	suspect atomic.Bool
	now     func() time.Time

	// draining ends when no more calls may start, and alive when none may go on.
	draining, alive context.Context
	drain, kill     context.CancelFunc
	tasks           sync.WaitGroup

	mu   sync.Mutex
	held map[string]*operation
	// heldFor counts those by tenant.
	heldFor map[string]int
}

// Open starts a worker. It fails if no sandbox can be had.
func Open(ctx context.Context, config Config) (_ *Worker, err error) {
	if config.Slots < 0 || config.Retention < 0 {
		return nil, errors.New("the number of slots and the retention must be positive")
	}
	w := &Worker{
		log:         cmp.Or(config.Log, slog.Default()),
		held:        map[string]*operation{},
		heldFor:     map[string]int{},
		now:         config.Now,
		disk:        disk{dir: config.Dir},
		closeRunner: func() error { return nil },
	}
	w.scheduler.processors = float64(runtime.GOMAXPROCS(0)) / 2
	w.scheduler.slots = cmp.Or(config.Slots, max(8, 2*runtime.NumCPU()))
	if config.Slots == 0 {
		w.scheduler.memory = readMemory(os.DirFS("/"))
	}
	if w.now == nil {
		w.now = time.Now
	}
	if w.lock, err = LockDir(ctx, config.Dir); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			_ = errors.Join(w.closeRunner(), w.lock.Close())
		}
	}()
	if w.runner, err = w.chooseRunner(ctx, config); err != nil {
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
	w.alive, w.kill = context.WithCancel(context.WithoutCancel(ctx))
	w.draining, w.drain = context.WithCancel(w.alive)
	w.tasks.Go(func() { w.prune(cmp.Or(config.Retention, DefaultRetention)) })
	return w, nil
}

func (w *Worker) chooseRunner(ctx context.Context, config Config) (Runner, error) {
	if config.Runner != nil {
		return config.Runner, nil
	}
	config.Python.Private = append([]string{config.Dir}, config.Python.Private...)
	config.Python.Packages.Dir = cmp.Or(config.Python.Packages.Dir, filepath.Join(config.Dir, "packages"))
	sandboxed, err := python.New(ctx, config.Python)
	if err != nil {
		return nil, err
	}
	w.log.InfoContext(ctx, "the sandbox works", "runtime", sandboxed.Runtime().Name, "cgroups", sandboxed.UsesCgroups())
	w.closeRunner = sandboxed.Close
	return sandboxed, nil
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
	return errors.Join(w.closeRunner(), w.journal.Close(), w.lock.Close())
}

// Info implements executor.Executor.
func (w *Worker) Info(ctx context.Context) (executor.Info, error) {
	if w.suspect.Load() {
		// To find that an empty source is no tool, a runner must start it. A new tenant has nothing warm.
		profile := contracts.ProfileSpec{Runtime: w.runner.Runtime()}.WithDefaults()
		_, err := w.runner.Describe(ctx, executor.DescribeRequest{Tenant: rand.Text(), Tool: "trial", Profile: profile})
		if err = cmp.Or(w.runner.Check(profile), err); err != nil && !errors.Is(err, contracts.InvalidSource) {
			return executor.Info{}, contracts.Unavailable.Retryf("it cannot run tools: %v", err)
		}
		w.suspect.Store(false)
	}
	full := w.disk.full()
	w.mu.Lock()
	defer w.mu.Unlock()
	info := w.info()
	if info.Held, info.Mark = len(w.held), w.journal.Mark(); full {
		info.Obstacle = diskFull
	}
	return info, nil
}

func (w *Worker) info() executor.Info {
	info := executor.Info{
		Protocol: executor.Protocol, PublicKey: contracts.PublicKey(w.key), Epoch: w.journal.Epoch(),
		Runtime: w.runner.Runtime(), Ceiling: contracts.MaxLimits(), Network: true,
	}
	if w.draining.Err() == nil {
		info.Capacity = w.scheduler.slots + queueLength
	}
	if r, ok := w.runner.(interface{ Enforcement() executor.Enforcement }); ok {
		info.Enforcement = r.Enforcement()
	}
	return info
}

// Describe implements executor.Executor.
func (w *Worker) Describe(ctx context.Context, request executor.DescribeRequest) (_ executor.Description, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			w.log.ErrorContext(
				ctx,
				"the runner panicked",
				"tool",
				request.Tool,
				"cause",
				cause,
				"stack",
				string(debug.Stack()),
			)
			err = contracts.Unavailable.Retryf("the executor could not load the source; its log has the cause")
		}
	}()
	if err := w.checkProfile(request.Profile); err != nil {
		return executor.Description{}, contracts.ReferenceMismatch.Errorf("%v", err)
	}
	if installer, ok := w.runner.(Installer); ok {
		locked, err := installer.Lock(ctx, request)
		if err != nil {
			return executor.Description{}, err
		}
		release, err := installer.Install(ctx, locked)
		if err != nil {
			return executor.Description{}, err
		}
		defer release()
		request.Locked = &locked
	}
	slot := &claim{tenant: request.Tenant, bytes: request.Profile.Limits.MemoryBytes}
	if !w.takeSlot(ctx, slot) {
		return executor.Description{}, contracts.Unavailable.Retryf("the executor is shutting down")
	}
	defer w.scheduler.free(slot)
	described, err := w.runner.Describe(ctx, request)
	if _, refusal := errors.AsType[*contracts.Error](err); err != nil && !refusal && ctx.Err() == nil {
		w.suspect.Store(true)
		return described, contracts.Unavailable.Retryf("it cannot run tools: %v", err)
	}
	return described, err
}

// Unacknowledged implements executor.Executor.
func (w *Worker) Unacknowledged(ctx context.Context, after string) ([]contracts.Ticket, error) {
	return w.journal.Unacknowledged(ctx, after)
}

// Acknowledge implements executor.Executor.
func (w *Worker) Acknowledge(ctx context.Context, acknowledgement executor.Acknowledgement) error {
	return w.journal.Acknowledge(ctx, acknowledgement, w.now())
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
		}
		select {
		case <-time.After(min(retention/2, time.Minute)):
		case <-w.draining.Done():
			return
		}
	}
}
