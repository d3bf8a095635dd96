package integrity

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/contracts/strictjson"
	"github.com/qilbee-tools/platform/internal/memo"
	"github.com/qilbee-tools/platform/storage"
)

// Kind is what must hold of each record of one table.
type Kind struct {
	Name   string
	verify func(e Exam, value []byte)
	// joined names the kinds that it is read with, itself among them.
	joined []string
	light  bool
}

// Joined marks kinds whose exams read each other's records under their own ID. Check then reads each
// such record once, and decodes it once if its kind is listed before those that Read it.
func Joined(kinds ...Kind) []Kind {
	names := make([]string, len(kinds))
	for i := range kinds {
		names[i], kinds[i].joined = kinds[i].Name, names
	}
	return kinds
}

// Light marks a kind whose exams read only small records. Check then makes
// many at once, so that the store can batch their reads.
func (k Kind) Light() Kind {
	k.light = true
	return k
}

// Of makes a table's Kind. Its records must decode with no field left over, and
// verify, unless nil, checks the rest. It may rely only on what is true after every commit.
func Of[T any](table storage.Table[T], verify func(e Exam, value T)) Kind {
	return Kind{Name: string(table), verify: func(e Exam, encoded []byte) {
		var value T
		if err := strictjson.UnmarshalRequest(encoded, &value); err != nil {
			e.Check(fmt.Errorf("it does not decode: %w", err))
			return
		}
		if held := e.traced.held(e.key(e.kind, e.ID)); held != nil {
			held.decoded = &value
		}
		if verify != nil {
			verify(e, value)
		}
	}}
}

// Opaque is the Kind of records that are not JSON, and that others check.
func Opaque(name string) Kind { return Kind{Name: name, verify: func(Exam, []byte) {}} }

// Exam checks one record. It keeps the first fault that it finds, and after
// that its checks and reads do nothing, so a rule is a plain list of checks.
type Exam struct {
	// Every read must go through Store, which notes the versions that the outcome rests on.
	Store storage.Store
	Ctx   context.Context

	// These are the record's.
	In       contracts.Namespace
	ID, Rank string
	Due      time.Time

	kind     string
	traced   *tracedStore
	fault    *error
	verified *memo.Cache[any, struct{}]
}

func (e Exam) key(kind, id string) storage.Key {
	return storage.Key{Kind: kind, Tenant: e.In.Tenant, Scope: e.In.Scope, ID: id}
}

// Failed reports whether a fault has been found.
func (e Exam) Failed() bool { return *e.fault != nil }

// Check records an error as a fault.
func (e Exam) Check(err error) {
	if !e.Failed() {
		*e.fault = err
	}
}

// Abort ends the whole check, for a failure outside the store that says nothing of any record.
func (e Exam) Abort(cause error) { e.traced.failure = cause }

// Want records a fault unless a condition holds.
func (e Exam) Want(holds bool, fault string, args ...any) {
	if !holds {
		e.Check(fmt.Errorf(fault, args...))
	}
}

// At is the exam, with its lookups made in another namespace.
func (e Exam) At(in contracts.Namespace) Exam {
	e.In = in
	return e
}

// Once skips verify if it has passed before. It is for a fact that many records
// share, and that no commit can undo. The fact is its name, and must be comparable.
func (e Exam) Once(fact any, verify func()) {
	if _, known := e.verified.Get(fact); known {
		return
	}
	verify()
	if !e.Failed() {
		e.verified.Put(fact, struct{}{}, 1<<10)
	}
}

// Named wants the record to be stored under the ID that follows from its content.
func (e Exam) Named(id string) { e.Want(id == e.ID, "its content belongs under the ID %q", id) }

// Within wants the same of its tenant and scope.
func (e Exam) Within(in contracts.Namespace) {
	e.Want(in == e.In, "its content belongs in tenant %q, scope %q", in.Tenant, in.Scope)
}

// Scheduled wants a record with work left to have a due time, at which some server takes that up.
func (e Exam) Scheduled(unfinished bool) {
	e.Want(!unfinished || !e.Due.IsZero(), "it is unfinished, and has no due time")
}

// Need wants another record to exist. Whether that one is intact is left to its own exam.
func Need[T any](e Exam, table storage.Table[T], id string) {
	if e.Failed() {
		return
	}
	_, err := e.Store.Get(e.Ctx, e.key(string(table), id))
	e.Want(!errors.Is(err, storage.ErrNotFound), missing, table, id)
	e.Check(err)
}

// Read is Need that also returns the record's value, which is zero after a fault. It must not be changed.
func Read[T any](e Exam, table storage.Table[T], id string) (value T) {
	if e.Failed() {
		return value
	}
	if held := e.traced.held(e.key(string(table), id)); held != nil {
		if decoded, ok := held.decoded.(*T); ok {
			e.traced.saw(held.Key, held.Record)
			return *decoded
		}
	}
	row, err := table.Get(e.Ctx, e.Store, e.In, id)
	e.Check(err)
	e.Want(row.Exists(), missing, table, id)
	return row.Value
}

const missing = "its %s %q is missing"

// Digests wants content to have a digest, given with or without its prefix.
func Digests[D ~string](e Exam, content any, want D) {
	got, err := digest.Of(content)
	e.Want(err == nil && got.Hex() == digest.Digest(want).Hex(), "its content does not have the digest %q", want)
}

// Remains is Digests for the record's own content, if that is of a kind that an erasure may have redacted.
func Remains[D ~string](e Exam, content any, want D) {
	sum := digest.Digest(digest.Prefix + digest.Digest(want).Hex())
	intact := e.Failed() || storage.VerifyRemains(e.Ctx, e.Store, e.key(e.kind, e.ID), content, sum) == nil
	e.Want(intact, "its content does not have the digest %q, and is not what an erasure left", sum)
}

// Same reports whether two values would be stored alike.
func Same[T any](a, b T) bool {
	sumA, errA := digest.Of(a)
	sumB, errB := digest.Of(b)
	return errA == nil && errB == nil && sumA == sumB
}
