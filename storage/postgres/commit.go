package postgres

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/lib/pq"

	"github.com/qilbee-tools/platform/storage"
)

// writers is how many groups may be on their way at once. With two, the next
// gathers while one waits on the disk, and one stalled connection stops nothing.
const writers = 2

// queue holds the changes that wait for a writer. A change never waits for
// company: it goes at once, or with whatever else came while the writers were busy.
type queue struct {
	mu      sync.Mutex
	waiting []*pending
	writing int
}

type pending struct {
	storage.Change
	wanted  context.Context //nolint:containedctx // it is its caller's, who waits for the outcome
	locks   []keyLock
	outcome chan error
}

// Commit implements storage.Store.
func (s *Store) Commit(ctx context.Context, change storage.Change) error {
	p := &pending{change, ctx, locksOf(s.schema, change), make(chan error, 1)}
	s.queue.mu.Lock()
	if s.queue.waiting = append(s.queue.waiting, p); s.queue.writing < writers {
		s.queue.writing++
		go s.write() //nolint:contextcheck // a group outlives any one of its callers
	}
	s.queue.mu.Unlock()
	select {
	case err := <-p.outcome:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *Store) write() {
	for g := s.queue.next(); g != nil; g = s.queue.next() {
		s.send(g)
	}
}

// next takes the changes that can go together. With none, its caller is no longer a writer.
func (q *queue) next() *group {
	q.mu.Lock()
	defer q.mu.Unlock()
	g := new(group)
	q.waiting = slices.DeleteFunc(q.waiting, func(p *pending) bool { return p.wanted.Err() != nil || g.add(p) })
	if len(g.members) == 0 {
		q.writing--
		return nil
	}
	return g
}

func (s *Store) send(g *group) {
	conflicts, err := s.commitOnce(g)
	// The server refused the statement, so none of it took effect. One member's fault must not be the others'.
	if refusal, ok := errors.AsType[*pq.Error](err); ok && !refusal.Fatal() && len(g.members) > 1 {
		for _, p := range g.members {
			alone := new(group)
			alone.add(p)
			s.send(alone)
		}
		return
	}
	for i, p := range g.members {
		if slices.Contains(conflicts, int64(i+1)) {
			p.outcome <- storage.ErrConflict
		} else {
			p.outcome <- err
		}
	}
}

// commitOnce holds a connection. Otherwise, were that to die, database/sql would silently
// send the statement again, and a change with no token would conflict with itself.
func (s *Store) commitOnce(g *group) ([]int64, error) {
	ctx := context.Background() // the socket has its own deadlines
	conn, err := s.db.Conn(ctx)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	var conflicts pq.Int64Array
	if err := conn.QueryRowContext(ctx, commitStatement, g.arguments()...).Scan(&conflicts); err != nil {
		return nil, err
	}
	return conflicts, nil
}
