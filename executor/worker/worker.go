// Package worker is the executor that runs Python tools on this machine: a
// journal in front of a sandbox.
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
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/executor/journal"
	"github.com/qilbee-tools/platform/executor/python"
)

const (
	// queueLength is how many operations may wait for a slot.
	queueLength = 256
	// retention is how long the journal remembers an acknowledged operation.
	retention = 24 * time.Hour
)

// ceiling is the most that a profile may ask of a worker.
var ceiling = contracts.Limits{
	WallMS: time.Hour.Milliseconds(), MemoryBytes: 16 << 30, Processes: 1024,
	InputBytes: contracts.MaxPayloadBytes, OutputBytes: contracts.MaxPayloadBytes,
}

// Config sets a worker up. Only Dir is required.
type Config struct {
	// Dir holds the journal and the signing key. One worker at a time can use it.
	Dir    string
	Python python.Config
	// Slots is how many calls run at once: by default two for each core, and at least 8.
	Slots int
	Log   *slog.Logger
}

// Worker implements executor.Executor.
type Worker struct {
	python  *python.Python
	journal *journal.Journal
	lock    *os.File
	key     ed25519.PrivateKey
	log     *slog.Logger
	slots   chan struct{}

	// draining ends when no more calls may start, and alive when none may go on.
	draining, alive context.Context
	drain, kill     context.CancelFunc
	tasks           sync.WaitGroup

	mu   sync.Mutex
	held map[string]*operation
}

// Open starts a worker. It fails if no sandbox can be had.
func Open(ctx context.Context, config Config) (_ *Worker, err error) {
	w := &Worker{
		log:   cmp.Or(config.Log, slog.Default()),
		slots: make(chan struct{}, cmp.Or(config.Slots, max(8, 2*runtime.NumCPU()))),
		held:  map[string]*operation{},
	}
	if w.lock, err = LockDir(ctx, config.Dir); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			w.lock.Close()
		}
	}()
	config.Python.Private = append([]string{config.Dir}, config.Python.Private...)
	if w.python, err = python.New(ctx, config.Python); err != nil {
		return nil, err
	}
	if w.key, err = signingKey(filepath.Join(config.Dir, "signing-key")); err != nil {
		return nil, err
	}
	if w.journal, err = journal.Open(ctx, filepath.Join(config.Dir, "journal.db"), w.key); err != nil {
		return nil, err
	}
	w.alive, w.kill = context.WithCancel(context.WithoutCancel(ctx))
	w.draining, w.drain = context.WithCancel(w.alive)
	w.tasks.Go(w.prune)
	w.log.InfoContext(ctx, "executor ready", "runtime", w.python.Runtime().Name, "slots", cap(w.slots), "cgroups", w.python.UsesCgroups())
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
	return errors.Join(w.journal.Close(), w.lock.Close())
}

// Info implements executor.Executor.
func (w *Worker) Info(context.Context) (executor.Info, error) { return w.info(), nil }

func (w *Worker) info() executor.Info {
	info := executor.Info{
		Protocol: executor.Protocol, PublicKey: contracts.PublicKey(w.key), Epoch: w.journal.Epoch(),
		Runtime: w.python.Runtime(), Ceiling: ceiling,
	}
	if w.draining.Err() == nil {
		info.Capacity = cap(w.slots) + queueLength
	}
	return info
}

// Describe implements executor.Executor.
func (w *Worker) Describe(ctx context.Context, request executor.DescribeRequest) (contracts.Signature, error) {
	if err := w.checkProfile(request.Profile); err != nil {
		return contracts.Signature{}, contracts.ReferenceMismatch.Errorf("%v", err)
	}
	if !w.takeSlot(ctx) {
		return contracts.Signature{}, contracts.Unavailable.Retryf("the executor is shutting down")
	}
	defer w.freeSlot()
	return w.python.Describe(ctx, request)
}

// Unacknowledged implements executor.Executor.
func (w *Worker) Unacknowledged(ctx context.Context, after string) ([]contracts.Ticket, error) {
	return w.journal.Unacknowledged(ctx, after)
}

// Acknowledge implements executor.Executor.
func (w *Worker) Acknowledge(ctx context.Context, operations []string) error {
	return w.journal.Acknowledge(ctx, operations, time.Now())
}

func (w *Worker) takeSlot(ctx context.Context) bool {
	if w.draining.Err() != nil {
		return false
	}
	select {
	case w.slots <- struct{}{}:
		return true
	case <-ctx.Done():
	case <-w.draining.Done():
	}
	return false
}

func (w *Worker) freeSlot() { <-w.slots }

func (w *Worker) prune() {
	for {
		if err := w.journal.Prune(context.Background(), time.Now().Add(-retention)); err != nil {
			w.log.Error("prune the journal", "error", err)
		}
		select {
		case <-time.After(time.Minute):
		case <-w.draining.Done():
			return
		}
	}
}
