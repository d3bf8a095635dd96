package sandbox

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"
)

const (
	// Templates that no job is using are bounded in number and in time. The rest are bounded by the jobs.
	maxIdleTemplates = 8
	idleLimit        = 5 * time.Minute
	// spares is how many cells a template has ahead, so that callers in turn never wait for one.
	spares = 3
)

// pool keeps a template for each kind of job that has run lately.
type pool struct {
	mu     sync.Mutex
	kinds  map[string]*stock
	closed bool
	// cleaning counts what is still being taken down.
	cleaning sync.WaitGroup
}

// stock is a template with its cells. It belongs to the pool's lock.
type stock struct {
	*template
	kind   string
	ahead  []chan made
	users  int
	used   time.Time
	expiry *time.Timer
	// stopped gives what the template had to say, once it has ended.
	stopped func() string
}

type made struct {
	*cell
	err error
}

func discard(next chan made) {
	if got := <-next; got.err == nil {
		got.discard()
	}
}

// kindOf is all that a template or a cell depends on. A folder that was removed and made again is another.
func kindOf(job Job) (string, error) {
	kind := fmt.Appendf(
		nil,
		"%q %q %v %v %v %d",
		job.Tenant,
		job.Preload,
		job.Profile,
		job.ports(),
		slices.Sorted(maps.Keys(job.Files)),
		job.ResultBytes,
	)
	for _, inside := range slices.Sorted(maps.Keys(job.Folders)) {
		info, err := os.Stat(job.Folders[inside])
		if err != nil {
			return "", err
		}
		status, _ := info.Sys().(*syscall.Stat_t)
		kind = fmt.Appendf(kind, " %q %q %d", inside, job.Folders[inside], status.Ino)
	}
	return string(kind), nil
}

// take returns a cell for a job. Call done once it has been released.
func (s *Sandbox) take(ctx context.Context, job Job) (c *cell, done func(), err error) {
	// A template or a spare may have been killed while it waited, which is no fault of the next.
	for range 2 {
		var from *stock
		var next chan made
		if from, next, err = s.order(job); err != nil {
			return nil, nil, err
		}
		var got made
		select {
		case got = <-next:
		case <-ctx.Done():
			s.pool.cleaning.Go(func() { discard(next) })
			s.pool.leave(from, false)
			return nil, nil, ctx.Err()
		}
		if err = got.err; err == nil {
			if err = got.supervisor.Signal(syscall.Signal(0)); err == nil {
				return got.cell, func() { s.pool.cleaning.Go(got.group.remove); s.pool.leave(from, false) }, nil
			}
			got.discard()
		}
		if s.pool.leave(from, true) {
			err = fmt.Errorf("%w %s", err, from.stopped())
		}
	}
	return nil, nil, fmt.Errorf("start the sandbox: %w", err)
}

func (s *Sandbox) order(job Job) (*stock, chan made, error) {
	kind, err := kindOf(job)
	if err != nil {
		return nil, nil, err
	}
	s.pool.mu.Lock()
	defer s.pool.mu.Unlock()
	if s.pool.closed {
		return nil, nil, errors.New("the sandbox is closed")
	}
	from, wanted := s.pool.kinds[kind], spares+1
	if from == nil {
		t, err := s.startTemplate(job)
		if err != nil {
			return nil, nil, err
		}
		from, wanted = &stock{template: t, kind: kind, stopped: sync.OnceValue(t.stop)}, 1
		from.expiry = time.AfterFunc(idleLimit, func() { s.pool.expire(from) })
		s.pool.kinds[kind] = from
	}
	// A cell is made from the job's kind alone, and keeps nothing of this job alive.
	blank := Job{Tenant: job.Tenant, Profile: job.Profile, ResultBytes: job.ResultBytes}
	for ports := len(job.Services); len(from.ahead) < wanted; {
		next := make(chan made, 1)
		from.ahead = append(from.ahead, next)
		go func() {
			c, err := s.newCell(from.template, blank, ports)
			next <- made{c, err}
		}()
	}
	next := from.ahead[0]
	from.ahead = from.ahead[1:]
	from.users++
	return from, next, nil
}

// leave ends one use of a stock, and reports whether that ended the stock.
func (p *pool) leave(from *stock, broken bool) (ended bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	from.users--
	from.used = time.Now()
	from.expiry.Reset(idleLimit)
	if broken || p.kinds[from.kind] != from {
		return p.retire(from)
	}
	idle := slices.DeleteFunc(slices.Collect(maps.Values(p.kinds)), func(s *stock) bool { return s.users > 0 })
	if len(idle) > maxIdleTemplates {
		p.retire(slices.MinFunc(idle, func(a, b *stock) int { return a.used.Compare(b.used) }))
	}
	return false
}

func (p *pool) expire(from *stock) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if from.users == 0 && p.kinds[from.kind] == from {
		p.retire(from)
	}
}

// retire gives a stock no more jobs, and ends it if it has none.
func (p *pool) retire(from *stock) (ended bool) {
	if p.kinds[from.kind] == from {
		delete(p.kinds, from.kind)
	}
	if from.users > 0 {
		return false
	}
	from.expiry.Stop()
	p.cleaning.Go(func() {
		from.stopped()
		for _, next := range from.ahead {
			discard(next)
		}
	})
	return true
}

// Close ends the templates. No job may be running.
func (s *Sandbox) Close() {
	s.pool.mu.Lock()
	s.pool.closed = true
	for _, from := range s.pool.kinds {
		s.pool.retire(from)
	}
	s.pool.mu.Unlock()
	s.pool.cleaning.Wait()
}
