package postgres

import (
	"crypto/sha256"
	"database/sql"
	"encoding/binary"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/lib/pq/oid"

	"github.com/qilbee-tools/platform/storage"
	"github.com/qilbee-tools/platform/storage/internal/sqlstore"
)

// A group stops growing at these, since the server's table of locks is small and shared.
const maxGroupLocks, maxGroupBytes = 512, 1 << 20

const largeBytes = 32 << 10

// commitStatement takes one value of over largeBytes apart from the others, which spares this process a copy of it.
const commitStatement = `
	SELECT commit_changes($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14::bytea || $15::bytea)`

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
	name := append(make([]byte, 0, 256), schema...)
	for _, part := range [...]string{key.Kind, key.Tenant, key.Scope, key.ID} {
		name = append(append(name, 0), part...)
	}
	sum := sha256.Sum256(name)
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
	count := 0
	for _, p := range g.members {
		count += len(p.request.locks)
	}
	tokens, ranks := newArray(oid.T_text, 40*len(g.members)), newArray(oid.T_text, 40*count)
	owners, sizes := newArray(oid.T_int4, 8*count), newArray(oid.T_int4, 8*count)
	versions, dues := newArray(oid.T_int8, 12*count), newArray(oid.T_int8, 12*count)
	keys, values := newKeyArrays(count), make([][]byte, 0, count)
	expect := func(owner int, record storage.Record, size int) {
		keys.add(record.Key)
		owners.addInt4(owner)
		versions.addInt8(record.Version)
		ranks.addText(record.Rank)
		sizes.addInt4(size)
		if _, _, due := sqlstore.Columns(record); due.Valid {
			dues.addInt8(due.Int64)
		} else {
			dues.addNull()
		}
		values = append(values, record.Value)
	}
	for i, p := range g.members {
		tokens.addText(p.request.Token)
		for _, record := range p.request.Writes {
			expect(i+1, record, len(record.Value))
		}
		for _, guard := range p.request.Guards {
			expect(i+1, storage.Record{Key: guard.Key, Version: guard.Version}, -1)
		}
	}
	starts, others, largest := layOut(values, g.bytes)
	locks, exclusive := newArray(oid.T_int8, 12*count), newArray(oid.T_bool, 5*count)
	for _, id := range slices.Sorted(maps.Keys(g.written)) {
		locks.addInt8(id)
		exclusive.addBool(g.written[id])
	}
	return []any{
		tokens, locks, exclusive, owners, keys.kinds, keys.tenants, keys.scopes, keys.ids,
		versions, ranks, dues, starts, sizes, others, largest,
	}
}

// layOut joins the values, except that a large one may be left to follow them. It returns where each starts, from 1.
// Neither part is nil, which would be sent as NULL.
func layOut(values [][]byte, total int) (starts array, others, largest []byte) {
	apart, largest := -1, []byte{}
	for i, value := range values {
		if len(value) > max(len(largest), largeBytes) {
			apart, largest = i, value
		}
	}
	starts, others = newArray(oid.T_int4, 8*len(values)), make([]byte, 0, total-len(largest))
	for i, value := range values {
		if i == apart {
			starts.addInt4(total - len(largest) + 1)
		} else {
			starts.addInt4(len(others) + 1)
			others = append(others, value...)
		}
	}
	return starts, others, largest
}
