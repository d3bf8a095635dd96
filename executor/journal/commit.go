package journal

import (
	"context"
	"sync"

	"github.com/jmoiron/sqlx"
)

// work is one caller's part of a transaction. It may run again after a rollback.
type work func(ctx context.Context, tx *sqlx.Tx) error

// committer groups commits with no timer: work that arrives during one commit goes together in the next.
type committer struct {
	db *sqlx.DB
	// turn is held by the caller that commits for the others.
	turn chan struct{}

	mu     sync.Mutex
	queued []change
}

type change struct {
	work work
	done chan error
}

func newCommitter(db *sqlx.DB) *committer { return &committer{db: db, turn: make(chan struct{}, 1)} }

// transact returns once all that the work wrote or read is durable. It takes no context, since
// one caller's leaving must not undo the others' work, and an admission must end in a yes or a no.
func (c *committer) transact(w work) error {
	done := make(chan error, 1)
	c.mu.Lock()
	c.queued = append(c.queued, change{w, done})
	c.mu.Unlock()
	select {
	case err := <-done:
		return err
	case c.turn <- struct{}{}:
	}
	defer func() { <-c.turn }()
	if len(done) == 0 {
		c.commitQueued()
	}
	return <-done
}

func (c *committer) commitQueued() {
	c.mu.Lock()
	group := c.queued
	c.queued = nil
	c.mu.Unlock()

	shared := c.commit(group...)
	for _, one := range group {
		err := shared
		if err != nil && len(group) > 1 {
			err = c.commit(one) // a result that is too large for the disk must not fail the rest
		}
		one.done <- err
	}
}

func (c *committer) commit(group ...change) error {
	ctx := context.Background()
	tx, err := c.db.BeginTxx(ctx, nil)
	if err != nil {
		return err
	}
	for _, one := range group {
		if err := one.work(ctx, tx); err != nil {
			_ = tx.Rollback()
			return err
		}
	}
	return tx.Commit()
}
