// Package journal is an executor's durable memory of its operations (E5), and
// so what decides whether one may start.
//
// A journal cannot tell a crash from the restore of a backup, which may lack
// operations that ran. So each start opens a new epoch, and the journal says
// that an operation never arrived only for the current epoch and for those
// that it sealed by stopping cleanly. What it holds, it reports for any epoch.
package journal

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/jmoiron/sqlx"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/storage/sqlite"
)

const format = 1

//go:embed schema.sql
var schema string

// Journal is safe for concurrent use. Only one process may have its file open.
type Journal struct {
	db    *sqlx.DB
	key   ed25519.PrivateKey
	epoch string
	// mark is the highest of any entry, pruned or not.
	mark atomic.Int64
	// damaged says of each operation whose entry is damaged whether NewlyDamaged has named it.
	damaged sync.Map
}

// Open opens or creates a journal whose reports are signed with key. Operations
// that were running when it was last open are now lost.
func Open(ctx context.Context, path string, key ed25519.PrivateKey) (*Journal, error) {
	db, err := sqlite.Connect(path, 1)
	if err != nil {
		return nil, err
	}
	j := &Journal{db: db, key: key, epoch: rand.Text()}
	if err := j.transact(ctx, func(tx *sqlx.Tx) error { return j.begin(ctx, tx) }); err != nil {
		return nil, errors.Join(fmt.Errorf("open the journal %s: %w", path, err), db.Close())
	}
	return j, nil
}

func (j *Journal) begin(ctx context.Context, tx *sqlx.Tx) error {
	var stored int
	err := tx.GetContext(ctx, &stored, `PRAGMA user_version`)
	switch {
	case err != nil:
	case stored == 0:
		_, err = tx.ExecContext(ctx, schema)
	case stored != format:
		err = fmt.Errorf("it has format %d, and this program knows only format %d", stored, format)
	}
	if err != nil {
		return err
	}

	if err := j.readMark(ctx, tx); err != nil {
		return err
	}
	if err := j.loseInterrupted(ctx, tx); err != nil {
		return err
	}
	_, err = tx.ExecContext(ctx, `INSERT INTO epochs (id) VALUES (?)`, j.epoch)
	return err
}

func (j *Journal) loseInterrupted(ctx context.Context, tx *sqlx.Tx) error {
	for {
		interrupted, err := j.tickets(ctx, tx, `AND NOT ended`)
		if err != nil || len(interrupted) == 0 {
			return err
		}
		for _, ticket := range interrupted {
			if _, err := j.write(ctx, tx, ticket, Ending{Outcome: contracts.OutcomeLost}); err != nil {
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

func (j *Journal) transact(ctx context.Context, work func(*sqlx.Tx) error) error {
	tx, err := j.db.BeginTxx(ctx, nil)
	if err != nil {
		return err
	}
	if err := work(tx); err != nil {
		_ = tx.Rollback()
		return err
	}
	return tx.Commit()
}
