package postgres

import (
	"crypto/sha256"
	"database/sql"
	"encoding/binary"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/lib/pq"

	"github.com/qilbee-tools/platform/storage"
	"github.com/qilbee-tools/platform/storage/internal/sqlstore"
)

// A group stops growing at these, since the server's table of locks is small and shared.
const maxGroupLocks, maxGroupBytes = 512, 1 << 20

const commitStatement = `SELECT commit_changes($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14)`

type keyLock struct {
	id      int64
	written bool
}

func locksOf(schema string, change storage.Change) []keyLock {
	locks := make([]keyLock, 0, len(change.Writes)+len(change.Guards))
	for _, record := range change.Writes {
		locks = append(locks, keyLock{lockID(schema, record.Key), true})
	}
	for _, guard := range change.Guards {
		locks = append(locks, keyLock{lockID(schema, guard.Key), false})
	}
	return locks
}

func lockID(schema string, key storage.Key) int64 {
	sum := sha256.Sum256([]byte(strings.Join([]string{schema, key.Kind, key.Tenant, key.Scope, key.ID}, "\x00")))
	return int64(binary.BigEndian.Uint64(sum[:]) >> 1)
}

// group is changes of which none writes a record that another names, so that one transaction can commit them all.
type group struct {
	db *sql.DB
	// refusals is that of the primaryConnector.
	refusals *atomic.Int64
	members  []*pendingCommit
	// written has each lock, and whether its record is written.
	written map[int64]bool
	bytes   int
}

func (g *group) add(p *pendingCommit) (added bool) {
	size := 0
	for _, record := range p.request.Writes {
		size += len(record.Value)
	}
	clashes := func(l keyLock) bool {
		written, named := g.written[l.id]
		return written || (named && l.written)
	}
	if len(g.members) == 0 {
		g.written = map[int64]bool{}
	} else if len(g.written)+len(p.request.locks) > maxGroupLocks || g.bytes+size > maxGroupBytes || slices.ContainsFunc(p.request.locks, clashes) {
		return false
	}
	for _, l := range p.request.locks {
		g.written[l.id] = g.written[l.id] || l.written
	}
	g.members, g.bytes = append(g.members, p), g.bytes+size
	return true
}

// arguments lays the group out as the arrays that commit_changes takes.
func (g *group) arguments() []any {
	var (
		tokens, kinds, tenants, scopes, ids, ranks pq.StringArray
		owners, versions, starts, sizes            pq.Int64Array
		dues                                       []sql.NullInt64
		contents                                   = make([]byte, 0, g.bytes)
	)
	expect := func(record storage.Record, size int) {
		_, _, due := sqlstore.Columns(record)
		kinds, tenants = append(kinds, record.Kind), append(tenants, record.Tenant)
		scopes, ids = append(scopes, record.Scope), append(ids, record.ID)
		owners, versions = append(owners, int64(len(tokens))), append(versions, record.Version)
		ranks, dues = append(ranks, record.Rank), append(dues, due)
		starts, sizes = append(starts, int64(len(contents)+1)), append(sizes, int64(size))
		contents = append(contents, record.Value...)
	}
	for _, p := range g.members {
		tokens = append(tokens, p.request.Token)
		for _, record := range p.request.Writes {
			expect(record, len(record.Value))
		}
		for _, guard := range p.request.Guards {
			expect(storage.Record{Key: guard.Key, Version: guard.Version}, -1)
		}
	}
	locks := pq.Int64Array(slices.Sorted(maps.Keys(g.written)))
	exclusive := make(pq.BoolArray, len(locks))
	for i, id := range locks {
		exclusive[i] = g.written[id]
	}
	return []any{
		tokens, locks, exclusive, owners, kinds, tenants, scopes, ids,
		versions, ranks, pq.Array(dues), starts, sizes, contents,
	}
}
