package gvisor

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/qilbee-tools/platform/executor/sandbox"
	"github.com/qilbee-tools/platform/executor/sandbox/internal/layout"
	"github.com/qilbee-tools/platform/internal/wait"
)

const (
	// A spare waits for at most idleLimit. Only a kind of job that has run twice within that gets one.
	idleLimit = 5 * time.Minute
	// A kind has as many spares as it has had jobs at once, up to maxSpares.
	maxSpares = 4
	// maxKinds bounds the kinds that are remembered.
	maxKinds = 4096
	// startingBytes stands for the memory of a spare until that can be measured.
	startingBytes = 64 << 20
	// replyTime lets the result of a job reach its caller before the next sandbox takes the processors.
	replyTime = 25 * time.Millisecond
)

// kind is the digest of all that a sandbox depends on, which includes its tenant.
type kind [sha256.Size]byte

func kindOf(job sandbox.Job) (kind, error) {
	text, err := layout.Kind(job)
	return sha256.Sum256(fmt.Append(nil, job.Waits, text)), err
}

// pool starts sandboxes ahead of their jobs. Each is used once.
type pool struct {
	start func(context.Context, shape) (*instance, error)
	limit int64
	// working counts what is being started or taken down.
	working sync.WaitGroup

	mu sync.Mutex
	// spares are oldest first, and their bytes add up to at most limit.
	spares []*spare
	// lastRun has when each kind last had a job.
	lastRun map[kind]time.Time
	closed  bool
}

// spare is a sandbox that is being started, or is waiting for a job.
type spare struct {
	kind   kind
	bytes  int64
	cancel context.CancelFunc
	expiry *time.Timer
	// started gives the sandbox once, or nil if it did not start.
	started chan *instance
}

func newPool(limit int64, start func(context.Context, shape) (*instance, error)) *pool {
	return &pool{start: start, limit: limit, lastRun: map[kind]time.Time{}}
}

// take returns a sandbox that has the job's files. Call done once it has been released.
func (p *pool) take(ctx context.Context, job sandbox.Job) (in *instance, done func(), err error) {
	k, err := kindOf(job)
	if err != nil {
		return nil, nil, err
	}
	next, recurs, err := p.reserve(k)
	if err != nil {
		return nil, nil, err
	}
	s := shapeOf(job)
	// A spare may have been killed while it waited, which is no fault of this job.
	if in = next.await(ctx); in != nil && in.fill(ctx, job) != nil {
		in.discard()
		in = nil
	}
	if in == nil {
		if in, err = p.start(ctx, s); err != nil {
			return nil, nil, fmt.Errorf("start the sandbox: %w", err)
		}
		if err = in.fill(ctx, job); err != nil {
			return nil, nil, fmt.Errorf("give the sandbox its files: %w %s", err, in.discard())
		}
	}
	return in, func() {
		p.working.Go(func() { in.remove() })
		if recurs && job.Tenant != sandbox.ProbeTenant {
			p.add(k, s)
		}
	}, nil
}

// reserve takes the oldest spare of a kind, if there is one, and reports whether the kind has run lately.
func (p *pool) reserve(k kind) (next *spare, recurs bool, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return nil, false, errors.New("the sandbox is closed")
	}
	if at := slices.IndexFunc(p.spares, func(s *spare) bool { return s.kind == k }); at >= 0 {
		next = p.spares[at]
		p.unlist(next)
	}
	last, known := p.lastRun[k]
	if !known && len(p.lastRun) >= maxKinds {
		clear(p.lastRun)
	}
	p.lastRun[k] = time.Now()
	return next, next != nil || time.Since(last) < idleLimit, nil
}

// await returns nil if there is no spare, or it did not start before ctx ended.
func (s *spare) await(ctx context.Context) *instance {
	if s == nil {
		return nil
	}
	defer s.cancel()
	defer context.AfterFunc(ctx, s.cancel)()
	return <-s.started
}

// add starts a spare for a kind.
func (p *pool) add(k kind, s shape) {
	p.mu.Lock()
	defer p.mu.Unlock()
	ofKind := slices.DeleteFunc(slices.Clone(p.spares), func(s *spare) bool { return s.kind != k })
	if p.closed || len(ofKind) >= maxSpares {
		return
	}
	ctx, cancel := context.WithCancel(context.Background())
	added := &spare{kind: k, bytes: startingBytes, cancel: cancel, started: make(chan *instance, 1)}
	added.expiry = time.AfterFunc(idleLimit, func() { p.settle(added, nil) })
	p.spares = append(p.spares, added)
	p.trim()
	p.working.Go(func() {
		var in *instance
		wait.Sleep(ctx, replyTime)
		if ctx.Err() == nil {
			in, _ = p.start(ctx, s) // the next job will meet the error itself
		}
		p.settle(added, in)
		added.started <- in
	})
}

// settle counts the memory of a spare that has started, or drops one that has no sandbox to offer.
func (p *pool) settle(s *spare, in *instance) {
	var bytes int64
	if in != nil {
		bytes = in.gauge.supervisorBytes + in.gauge.jobBytes() + in.gauge.read().kernelBytes
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	s.bytes = bytes
	if in == nil || bytes > p.limit {
		p.drop(s)
	}
	p.trim()
}

// trim drops the oldest spares until the rest are within the limit.
func (p *pool) trim() {
	var total int64
	for _, s := range slices.Backward(slices.Clone(p.spares)) {
		total += s.bytes
		if total > p.limit {
			p.drop(s)
		}
	}
}

// drop ends a spare, unless a job has taken it.
func (p *pool) drop(s *spare) {
	if !p.unlist(s) {
		return
	}
	s.cancel()
	p.working.Go(func() {
		if in := <-s.started; in != nil {
			in.discard()
		}
	})
}

func (p *pool) unlist(s *spare) (wasListed bool) {
	at := slices.Index(p.spares, s)
	if at >= 0 {
		s.expiry.Stop()
		p.spares = slices.Delete(p.spares, at, at+1)
	}
	return at >= 0
}

func (p *pool) close() {
	p.mu.Lock()
	p.closed = true
	for len(p.spares) > 0 {
		p.drop(p.spares[0])
	}
	p.mu.Unlock()
	p.working.Wait()
}
