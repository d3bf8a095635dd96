package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/internal/wait"
)

const (
	// backlogBytes bounds the inputs in flight, and the results that wait for an earlier one.
	backlogBytes = 64 << 20
	// entryBytes is what either takes beside its text.
	entryBytes = 512
	// interruptGrace is how long the calls in flight are waited for after an interrupt.
	interruptGrace = 3 * time.Second
)

var errInterrupted = errors.New("the command was interrupted")

// batch is one run of call --each.
type batch struct {
	*app
	call   callFlags
	inputs batchInputs
	window window
	// starting ends, with the reason, when no more is to be sent. The calls in flight are still waited for.
	starting context.Context
	stop     context.CancelCauseFunc
	// backlog is in bytes, and drained has a signal after it has gone down.
	backlog atomic.Int64
	drained chan struct{}
	// typicalResult is a moving average of the results' sizes, for which each call in flight is counted too.
	typicalResult atomic.Int64
	// hint is about the first input that failed.
	firstFailure sync.Once
	hint         string
}

// callEach calls a tool with each input of a file, and prints a line for each.
func (a *app) callEach(ctx context.Context, call callFlags, path string) (err error) {
	if call.id == "" {
		return errors.New("--each needs --id PREFIX, so that running it again repeats no call")
	}
	if len(call.id) > maxPrefixBytes {
		return contracts.InvalidRequest.Errorf("with --each, --id is a prefix of at most %d characters", maxPrefixBytes)
	}
	if err := call.prepare(a); err != nil {
		return err
	}
	b := &batch{app: a, call: call, window: window{size: firstWindow}, drained: make(chan struct{}, 1)}
	if b.inputs, err = a.readBatch(ctx, path, call); err != nil {
		return err
	}
	if b.inputs.total == 0 {
		a.note("%s has no inputs, so there is nothing to do", path)
		return nil
	}
	if err := b.call.out.open(); err != nil {
		return err
	}
	defer b.call.out.close()
	a.quietUploads = true
	// A closed output then fails a write, which stops the batch in order, and does not kill it amid its downloads.
	brokenPipe := make(chan os.Signal, 1)
	signal.Notify(brokenPipe, syscall.SIGPIPE)
	defer signal.Stop(brokenPipe)
	b.run(ctx)
	return nil
}

func (b *batch) run(interrupt context.Context) {
	ctx, hangUp := context.WithCancel(context.WithoutCancel(interrupt))
	defer hangUp()
	b.starting, b.stop = context.WithCancelCause(ctx)
	defer context.AfterFunc(interrupt, func() {
		b.stop(errInterrupted)
		time.AfterFunc(interruptGrace, hangUp)
	})()
	// Calls have a back-off of their own. This one is for their files.
	b.client = b.client.WithBackOff(func(retryAfter time.Duration) bool {
		return wait.Sleep(b.starting, max(retryAfter, probeInterval))
	})
	go b.window.probe(b.starting)

	results := make(chan batchResult, firstWindow)
	go func() {
		defer close(results)
		b.send(ctx, results)
	}()
	report := newBatchReport(b)
	report.write(results)
	b.status = report.summarise(context.Cause(b.starting))
}

// send starts the inputs in order, so those that have a result are always the first ones.
func (b *batch) send(ctx context.Context, results chan<- batchResult) {
	var calls sync.WaitGroup
	defer calls.Wait()
	inputs := b.inputs.reader()
	for number := 1; number <= b.inputs.total; number++ {
		input, err := inputs.ReadBytes('\n')
		if err != nil {
			b.stop(fmt.Errorf("the copy of the inputs cannot be read: %w", err))
			return
		}
		input = input[:len(input)-1]
		if !b.awaitRoom() || !b.window.acquire(b.starting, number) {
			return
		}
		size := b.sizeInMemory(input) + b.typicalResult.Load()
		b.backlog.Add(size)
		calls.Go(func() {
			defer b.window.release()
			result := b.callOne(ctx, number, input)
			b.backlog.Add(result.sizeInMemory())
			b.typicalResult.Store((3*b.typicalResult.Load() + result.sizeInMemory()) / 4)
			b.drain(size)
			results <- result
		})
	}
}

// sizeInMemory counts the files that may be sent inline.
func (b *batch) sizeInMemory(input []byte) int64 {
	files := sizeOf(contracts.FindFiles(input))
	if files >= int64(b.inlineLimit()) {
		files = 0
	}
	return entryBytes + int64(len(input)) + files
}

func (b *batch) awaitRoom() bool {
	for b.backlog.Load() > backlogBytes {
		select {
		case <-b.drained:
		case <-b.starting.Done():
			return false
		}
	}
	return true
}

func (b *batch) drain(size int64) {
	b.backlog.Add(-size)
	select {
	case b.drained <- struct{}{}:
	default:
	}
}
