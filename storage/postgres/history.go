package postgres

import (
	"bytes"
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"

	"github.com/lib/pq"
	"github.com/lib/pq/oid"
)

// historyKinds are the records that come with calls, and are seldom written once they are no longer due.
// An invocation takes its payloadKinds along. Changing either list changes the database's version.
var (
	historyKinds = []string{
		"invocation", "usage_entry", "feed_late_entry", "call_index", "subscription_entry", "file_hold",
		"notified_call", "notification", "webhook_delivery",
	}
	payloadKinds = []string{"input", "result"}
)

const (
	moveRecords = 200
	// A value over maxMoved stays where it is, since copying it would cost more than its row does.
	maxMoved = 64 << 10

	// Compact vacuums after each vacuumAfter records, unless the table's indexes are over maxVacuumed.
	vacuumAfter, maxVacuumed = 2000, 64 << 20
)

// nameOf is what a packed value may copy from its record's key.
func nameOf(tenant, scope, id string) string { return tenant + "/" + scope + "/" + id }

// finished is a record that may move to the history.
type finished struct {
	tenant, scope, id string
	// xmin changes whenever its row is written, by a server or at a prompt.
	xmin  string
	value []byte
}

// Compact implements storage.Compactor. It moves finished records to the history, in short transactions
// that each leave every record whole and readable. So it can be stopped at any time, and several may run at once.
// It goes past a record that cannot be moved, and reports the first such at the end.
func (s *Store) Compact(ctx context.Context) (int, error) {
	run := compaction{store: s}
	for _, kind := range historyKinds {
		if err := run.moveKind(ctx, kind); isFaultOfData(err) {
			run.note(fmt.Errorf("read the records of kind %s: %w", kind, err))
		} else if err != nil {
			return run.moved, err
		}
	}
	return run.moved, run.passed
}

// compaction is one run of Compact.
type compaction struct {
	store *Store
	moved int
	// passed is the first failure that did not stop it.
	passed error
}

func (c *compaction) note(err error) { c.passed = cmp.Or(c.passed, err) }

var errBadlyPacked = errors.New("it would not unpack to what it is")

// isFaultOfData tells a failure that other records would not meet from one that all would, such as a full disk.
func isFaultOfData(err error) bool {
	if refusal, ok := errors.AsType[*pq.Error](err); ok {
		// Bad data, a broken constraint, a limit on size, and corruption.
		return slices.Contains([]string{"22", "23", "54", "XX"}, string(refusal.Code.Class()))
	}
	return errors.Is(err, errBadlyPacked)
}

func (c *compaction) moveKind(ctx context.Context, kind string) error {
	for after := (finished{}); ; {
		page, err := c.store.finishedAfter(ctx, kind, after)
		if err != nil {
			return err
		}
		if err := c.movePage(ctx, kind, page); err != nil {
			return err
		}
		if c.store.unvacuumed.Load() >= vacuumAfter {
			// If this outlasts its deadline, the server finishes it by itself.
			c.note(c.store.vacuum(ctx))
		}
		if len(page) < moveRecords {
			return nil
		}
		after = page[len(page)-1]
	}
}

// movePage moves records a keyspace at a time, and halves a part that has a bad record until that one is alone.
func (c *compaction) movePage(ctx context.Context, kind string, page []finished) error {
	for len(page) > 0 {
		first, size := page[0], 1
		for size < len(page) && page[size].tenant == first.tenant && page[size].scope == first.scope {
			size++
		}
		n, err := c.store.move(ctx, kind, page[:size])
		for ; size > 1 && isFaultOfData(err); n, err = c.store.move(ctx, kind, page[:size]) {
			size /= 2
		}
		if isFaultOfData(err) {
			c.note(fmt.Errorf("move %s %q: %w", kind, nameOf(first.tenant, first.scope, first.id), err))
		} else if err != nil {
			return err
		}
		c.moved, page = c.moved+n, page[size:]
		c.store.unvacuumed.Add(int64(n))
	}
	return nil
}

func (s *Store) finishedAfter(ctx context.Context, kind string, after finished) (page []finished, _ error) {
	// An invocation's rank would also be its payloads'.
	const statement = `SELECT tenant, scope, id, xmin::text, value FROM recent_records
		WHERE kind = $1 AND (tenant, scope, id) > ($2, $3, $4) AND due IS NULL AND length(value) <= $5
			AND (rank IS NULL OR kind <> 'invocation')
		ORDER BY tenant, scope, id LIMIT $6`
	rows, err := s.query(ctx, statement, kind, after.tenant, after.scope, after.id, maxMoved, moveRecords)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var f finished
		if err := rows.Scan(&f.tenant, &f.scope, &f.id, &f.xmin, &f.value); err != nil {
			return nil, err
		}
		page = append(page, f)
	}
	return page, rows.Err()
}

// move packs records of one keyspace, and moves them in one transaction.
func (s *Store) move(ctx context.Context, kind string, records []finished) (moved int, _ error) {
	ids, xmins, values := newArray(oid.T_text, 0), newArray(oid.T_text, 0), newArray(oid.T_bytea, 0)
	for _, f := range records {
		name := nameOf(f.tenant, f.scope, f.id)
		packed := s.dictionary.Pack(name, f.value)
		// The packed value is about to be the only one.
		if !bytes.Equal(s.dictionary.Unpack(name, packed), f.value) {
			return 0, errBadlyPacked
		}
		ids.addText(f.id)
		xmins.addText(f.xmin)
		values.addText(string(packed))
	}
	err := s.db.GetContext(ctx, &moved, `SELECT move_to_history($1, $2, $3, $4, $5, $6, $7)`,
		kind, records[0].tenant, records[0].scope, ids, xmins, values, maxMoved)
	return moved, err
}

// vacuum frees the room that calls have left, for the next ones. Autovacuum comes only once a minute, by
// which time a busy table has outgrown the cache. A large table takes long, and is left to autovacuum.
func (s *Store) vacuum(ctx context.Context) error {
	s.unvacuumed.Store(0)
	var size int64
	err := s.db.GetContext(ctx, &size, `SELECT pg_indexes_size('recent_records')`)
	if err != nil || size > maxVacuumed {
		return err
	}
	_, err = s.db.ExecContext(ctx, `VACUUM (SKIP_LOCKED, TRUNCATE false, INDEX_CLEANUP true) recent_records`)
	return err
}

// Shrink gives the file system the room that Compact has freed. Every reader and writer waits
// while it copies the records that are not in the history, among which are the bytes of files.
func (s *Store) Shrink(ctx context.Context) error {
	db := sql.OpenDB(s.patient)
	_, err := db.ExecContext(ctx, `VACUUM (FULL, ANALYZE) recent_records`)
	return errors.Join(err, db.Close())
}
