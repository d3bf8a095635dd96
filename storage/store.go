// Package storage defines where Qilbee keeps records and secrets. It knows no
// business rule: a back end offers guarded commits, and the rules are written
// once above it. Package storagetest checks a back end against this contract.
package storage

import (
	"context"
	"errors"
	"fmt"
	"time"
)

var (
	// ErrNotFound means that there is no such record or secret.
	ErrNotFound = errors.New("not found")
	// ErrConflict means that a version was not as expected, and nothing was written.
	ErrConflict = errors.New("version conflict")
	// ErrUnknown means that a commit may or may not have taken effect.
	ErrUnknown = errors.New("commit outcome unknown")
	// ErrUnavailable marks a read that failed, in the helpers of this package.
	ErrUnavailable = errors.New("the store is unavailable")
	// ErrFull means that a commit wrote nothing, for lack of space. It is an ErrUnavailable.
	ErrFull = fmt.Errorf("%w: its disk is full", ErrUnavailable)
	// ErrCorrupt means that stored content does not match its digest.
	ErrCorrupt = errors.New("stored content is damaged")
)

// Key names a record. Its parts are UTF-8 without NUL, and sort as bytes.
type Key struct {
	Kind, Tenant, Scope, ID string
}

// Record is an opaque value under a key. Records are never deleted (S3).
type Record struct {
	Key
	// Version counts the record's writes. An absent record has version 0.
	Version int64
	Value   []byte
	// Rank, unless empty, is the record's place in the ByRank index.
	Rank string
	// Due, unless zero, is its place in the ByDue index, kept to the microsecond.
	Due time.Time
}

// Guard asks that a record be at a version, without writing it.
type Guard struct {
	Key
	Version int64
}

// Change is one atomic, guarded write. It names each key at most once.
type Change struct {
	// Token, unless empty, identifies this attempt: a change whose token has
	// been committed succeeds again without writing, whatever came after (S2).
	// A TokenPruner may forget it after a minute.
	Token string
	// Writes carry the version that they replace, and are stored one above it.
	Writes []Record
	Guards []Guard
	// Scrub asks that the values which it replaces be overwritten on disk too, where a back end can do that.
	Scrub bool
}

// Index is an order in which records can be scanned.
type Index int

const (
	// ByID orders the records of one kind, tenant and scope by ID.
	ByID Index = iota
	// ByRank orders those of them that have a rank by it. Ranks must be unique there.
	ByRank
	// ByDue orders the records of one kind that have a due time by it, across tenants.
	ByDue
)

// Query selects a run of an index.
type Query struct {
	Index Index
	Kind  string
	Limit int

	// For ByID and ByRank.
	Tenant, Scope string
	Prefix        string // of the ID or rank
	After         string // the last ID or rank already seen, in the direction of the scan
	Reverse       bool

	// For ByDue: the latest due time to include.
	DueBy time.Time
}

// Store is a durable set of records. Its methods are safe for concurrent use,
// and a read sees every commit that was acknowledged before it began. The
// caller owns the slices that it passes and those that it gets.
type Store interface {
	// Get returns a record, or ErrNotFound.
	Get(ctx context.Context, key Key) (Record, error)

	// Scan returns up to q.Limit records in the order of q.Index.
	Scan(ctx context.Context, q Query) ([]Record, error)

	// Commit applies all of a change or none of it, as if no other commit ran
	// at the same time. On nil, the change survives a crash or a power loss
	// (S1). On ErrConflict or ErrFull, nothing was written. After any other error
	// the outcome is unknown; Apply repeats the change until it is known.
	Commit(ctx context.Context, change Change) error

	// Now is the time on the one clock that all servers of this store share.
	Now(ctx context.Context) (time.Time, error)
}
