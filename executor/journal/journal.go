// Package journal is an executor's durable memory of its operations (E5). It keeps
// signed evidence in SQLite and large results in a folder beside that, and leaves
// every decision to package rules.
package journal

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/jmoiron/sqlx"

	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/executor/journal/rules"
	"github.com/qilbee-tools/platform/storage/sqlite"
)

// These conditions let an index find the entries on which a rule acts. A test holds each equal to its rule.
const (
	interrupted    = `mark = ? AND NOT ended`
	unacknowledged = `mark = ? AND ended`
	prunable       = `acknowledged_ms < ?1 AND dispatch_by_ms < ?1`
)

// Journal is safe for concurrent use. Only one process may have its file open.
type Journal struct {
	db      *sqlx.DB
	commits *committer
	files   resultFiles
	key     ed25519.PrivateKey
	epoch   string
	// prepared has the queries on a call's path, which take SQLite longer to compile than to run.
	prepared map[string]*sqlx.Stmt
	// mark is the highest of any entry, pruned or not.
	mark atomic.Int64
	// damaged says of each operation whose entry is damaged whether NewlyDamaged has named it.
	damaged sync.Map
	// written has the SHA-256 of the evidence that this process has stored for each operation, until
	// that is acknowledged. Evidence that matches needs no check of its signature.
	written sync.Map
}

// Open opens or creates a journal whose reports are signed with key. Operations
// that were running when it was last open are now lost.
func Open(ctx context.Context, path string, key ed25519.PrivateKey) (*Journal, error) {
	db, err := sqlite.Connect(path, 1)
	if err != nil {
		return nil, err
	}
	j := &Journal{db: db, commits: newCommitter(db), key: key, epoch: rand.Text(), prepared: map[string]*sqlx.Stmt{}}
	j.files.dir = strings.TrimSuffix(path, filepath.Ext(path)) + "-results"
	if err := j.open(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("open the journal %s: %w", path, err), db.Close())
	}
	return j, nil
}

func (j *Journal) open(ctx context.Context) error {
	if err := j.files.createDir(); err != nil {
		return err
	}
	err := j.commits.transact(migrate)
	if err != nil {
		return err
	}
	for _, query := range []string{selectRow, selectEntry, upsertRow, dropResult, countRequests, appendRequest} {
		j.prepared[query], err = j.db.PreparexContext(ctx, query) //nolint:sqlclosecheck // closed with the database
		if err != nil {
			return err
		}
	}
	return j.commits.transact(func(ctx context.Context, tx *sqlx.Tx) error {
		if err := j.readMark(ctx, tx); err != nil {
			return err
		}
		if err := j.endInterrupted(ctx, tx); err != nil {
			return err
		}
		_, err := tx.ExecContext(ctx, `INSERT INTO epochs (id) VALUES (?)`, j.epoch)
		return err
	})
}

func (j *Journal) endInterrupted(ctx context.Context, tx *sqlx.Tx) error {
	for {
		entries, err := j.entries(ctx, tx, interrupted, int64(executor.Unmarked))
		if err != nil || len(entries) == 0 {
			return err
		}
		for _, entry := range entries {
			if _, err := j.apply(ctx, tx, request{ticket: entry.Evidence.Ticket, rule: rules.Restart}); err != nil {
				return err
			}
		}
	}
}

// Epoch names this opening of the journal. Only tickets that carry it are admitted.
func (j *Journal) Epoch() string { return j.epoch }

// Close seals the epoch. Nothing may be admitted while or after it runs.
func (j *Journal) Close() error {
	_, err := j.db.ExecContext(context.Background(), `UPDATE epochs SET sealed = 1 WHERE id = ?`, j.epoch)
	return errors.Join(err, j.db.Close())
}
