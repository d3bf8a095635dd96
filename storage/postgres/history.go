package postgres

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"fmt"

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
func (s *Store) Compact(ctx context.Context) (moved int, err error) {
	for _, kind := range historyKinds {
		for after := (finished{}); ; {
			page, err := s.finishedAfter(ctx, kind, after)
			if err != nil {
				return moved, err
			}
			n, err := s.move(ctx, kind, page)
			moved += n
			if err == nil && s.unvacuumed.Add(int64(n)) >= vacuumAfter {
				err = s.vacuum(ctx)
			}
			if err != nil {
				return moved, err
			}
			if len(page) < moveRecords {
				break
			}
			after = page[len(page)-1]
		}
	}
	return moved, nil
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

// move packs a page of records, and moves them a keyspace at a time.
func (s *Store) move(ctx context.Context, kind string, page []finished) (moved int, _ error) {
	for len(page) > 0 {
		first := page[0]
		ids, xmins, values := newArray(oid.T_text, 0), newArray(oid.T_text, 0), newArray(oid.T_bytea, 0)
		for ; len(page) > 0 && page[0].tenant == first.tenant && page[0].scope == first.scope; page = page[1:] {
			f := page[0]
			name := nameOf(f.tenant, f.scope, f.id)
			packed := s.dictionary.Pack(name, f.value)
			// The packed value is about to be the only one.
			if !bytes.Equal(s.dictionary.Unpack(name, packed), f.value) {
				return moved, fmt.Errorf("%s %q would not unpack to what it is", kind, name)
			}
			ids.addText(f.id)
			xmins.addText(f.xmin)
			values.addText(string(packed))
		}
		var n int
		err := s.db.GetContext(ctx, &n, `SELECT move_to_history($1, $2, $3, $4, $5, $6, $7)`,
			kind, first.tenant, first.scope, ids, xmins, values, maxMoved)
		if err != nil {
			return moved, err
		}
		moved += n
	}
	return moved, nil
}

// vacuum frees the room that calls have left, for the next ones. Autovacuum comes only once a minute, by
// which time a busy table has outgrown the cache. A large table takes long, and is left to autovacuum.
func (s *Store) vacuum(ctx context.Context) error {
	s.unvacuumed.Store(0)
	var size int64
	if err := s.db.GetContext(ctx, &size, `SELECT pg_indexes_size('recent_records')`); err != nil || size > maxVacuumed {
		return err
	}
	_, err := s.db.ExecContext(ctx, `VACUUM (SKIP_LOCKED, TRUNCATE false, INDEX_CLEANUP true) recent_records`)
	return err
}

// Shrink gives the file system the room that Compact has freed. Every reader and writer waits
// while it copies the records that are not in the history, among which are the bytes of files.
func (s *Store) Shrink(ctx context.Context) error {
	db := sql.OpenDB(s.patient)
	_, err := db.ExecContext(ctx, `VACUUM (FULL, ANALYZE) recent_records`)
	return errors.Join(err, db.Close())
}
