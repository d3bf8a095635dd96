package bwrap

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/qilbee-tools/platform/executor/sandbox"
	"github.com/qilbee-tools/platform/executor/sandbox/internal/layout"
)

const (
	// Templates that no job is using are bounded in memory and in time. The rest are bounded by the jobs.
	idleLimit = 5 * time.Minute
	// A template has one more instance ahead than it has jobs, up to maxSpares.
	maxSpares = 4
	// spareBytes is about what the two processes and the namespaces of an instance take.
	spareBytes = 3 << 20
)

// pool keeps a template for each kind of job that has run lately.
type pool struct {
	mu     sync.Mutex
	kinds  map[string]*pooled
	closed bool
	// idleBytes is the memory of the templates with no users, which stays within limit.
	idleBytes, limit int64
	// cleaning counts what is still being taken down.
	cleaning sync.WaitGroup
}

// pooled is a template with its spare instances. It belongs to the pool's lock.
type pooled struct {
	*template
	kind  string
	ahead []chan prepared
	users int
	used  time.Time
	// idleBytes is its share of the pool's.
	idleBytes int64
	expiry    *time.Timer
	// stopped gives what the template had to say, once it has ended.
	stopped func() string
}

// prepared is an instance that is ready for a job, or why there is none.
type prepared struct {
	*instance
	err error
}

func discard(next chan prepared) {
	if got := <-next; got.err == nil {
		got.discard()
	}
}

// take returns an instance for a job. Call done once it has been released.
func (b *Isolation) take(ctx context.Context, job sandbox.Job) (_ *instance, done func(), err error) {
	// A template or a spare may have been killed while it waited, which is no fault of the next.
	for range 2 {
		var from *pooled
		var next chan prepared
		if from, next, err = b.reserve(job); err != nil {
			return nil, nil, err
		}
		var got prepared
		select {
		case got = <-next:
		case <-ctx.Done():
			b.pool.cleaning.Go(func() { discard(next) })
			b.pool.put(from, false)
			return nil, nil, ctx.Err()
		}
		if err = got.err; err == nil {
			if err = got.claim(job); err == nil {
				from.heapBytes.Store(got.templateBytes)
				from.commandBytes.Store(got.commandBytes)
				last := job.Tenant == sandbox.ProbeTenant
				return got.instance, func() { b.pool.finish(from, got.instance, last) }, nil
			}
			got.discard()
		}
		if b.pool.put(from, true) {
			err = fmt.Errorf("%w %s", err, from.stopped())
		}
	}
	return nil, nil, fmt.Errorf("start the sandbox: %w", err)
}

// claim fails if an instance was killed while it waited for a job.
func (in *instance) claim(job sandbox.Job) error {
	if job.Waits {
		return in.sendHeader(job)
	}
	return in.supervisor.Signal(syscall.Signal(0))
}

// reserve counts one more user of the job's template, and returns the oldest of its instances.
func (b *Isolation) reserve(job sandbox.Job) (*pooled, chan prepared, error) {
	kind, err := layout.Kind(job)
	if err != nil {
		return nil, nil, err
	}
	if job.Waits {
		kind += " waits, graded " + strconv.FormatBool(job.Graded)
	}
	b.pool.mu.Lock()
	defer b.pool.mu.Unlock()
	if b.pool.closed {
		return nil, nil, errors.New("the sandbox is closed")
	}
	from := b.pool.kinds[kind]
	if from == nil {
		t, err := b.startTemplate(job)
		if err != nil {
			return nil, nil, err
		}
		from = &pooled{template: t, kind: kind, stopped: sync.OnceValue(t.stop)}
		from.expiry = time.AfterFunc(idleLimit, func() { b.pool.expire(from) })
		b.pool.kinds[kind] = from
	}
	from.users++
	b.pool.count(from, 0)
	wanted := 1 + min(from.users+1, maxSpares)
	if from.used.IsZero() { // many kinds never have a second job
		wanted = 1
	}
	// An instance is made from the job's kind alone, and keeps nothing of this job alive.
	blank := sandbox.Job{Tenant: job.Tenant, Profile: job.Profile}
	for services := len(job.Services); len(from.ahead) < wanted; {
		next := make(chan prepared, 1)
		isSpare := job.Waits && len(from.ahead) > 0
		from.ahead = append(from.ahead, next)
		go func() {
			if isSpare {
				time.Sleep(spareDelay)
			}
			in, err := b.newInstance(from.template, blank, services)
			next <- prepared{in, err}
		}()
	}
	next := from.ahead[0]
	from.ahead = from.ahead[1:]
	return from, next, nil
}

// count sets a template's share of the idle memory.
func (p *pool) count(from *pooled, idleBytes int64) {
	p.idleBytes += idleBytes - from.idleBytes
	from.idleBytes = idleBytes
}

// finish takes back what an instance has left, and retires its template if that was its last job.
func (p *pool) finish(from *pooled, in *instance, last bool) {
	if !in.reusable || !from.keepGroup(in.group) {
		p.cleaning.Go(in.group.Remove)
	}
	p.put(from, last)
}

// put ends one use of a template, and reports whether that ended the template.
func (p *pool) put(from *pooled, last bool) (ended bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	from.users--
	from.used = time.Now()
	from.expiry.Reset(idleLimit)
	// One whose jobs were all cancelled as it started has not said how large it is.
	if last || p.kinds[from.kind] != from || (from.users == 0 && from.heapBytes.Load() == 0) {
		return p.retire(from)
	}
	if from.users == 0 {
		p.count(from, from.fileBytes+from.heapBytes.Load()+int64(len(from.ahead))*(spareBytes+from.commandBytes.Load()))
	}
	// The one that has just been used stays, however large.
	for p.idleBytes > max(p.limit, from.idleBytes) {
		idle := slices.DeleteFunc(slices.Collect(maps.Values(p.kinds)), func(s *pooled) bool { return s.users > 0 })
		p.retire(slices.MinFunc(idle, func(a, b *pooled) int { return a.used.Compare(b.used) }))
	}
	return false
}

func (p *pool) expire(from *pooled) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if from.users == 0 && p.kinds[from.kind] == from {
		p.retire(from)
	}
}

// retire gives a template no more jobs, and ends it if it has none.
func (p *pool) retire(from *pooled) (ended bool) {
	if p.kinds[from.kind] == from {
		delete(p.kinds, from.kind)
	}
	if from.users > 0 {
		return false
	}
	from.expiry.Stop()
	p.count(from, 0)
	p.cleaning.Go(func() {
		from.stopped()
		for _, next := range from.ahead {
			discard(next)
		}
		from.removeGroups()
		from.folder.Remove()
	})
	return true
}

// Close ends the templates. No job may be running.
func (b *Isolation) Close() {
	b.pool.mu.Lock()
	b.pool.closed = true
	for _, from := range b.pool.kinds {
		b.pool.retire(from)
	}
	b.pool.mu.Unlock()
	b.pool.cleaning.Wait()
}
