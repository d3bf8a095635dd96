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
	verify func(e Exam, value []byte) error
}

// Of makes a table's Kind. Its records must decode with no field left over, and
// verify, unless nil, says what else is wrong with one. It may rely only on what
// is true after every commit.
func Of[T any](table storage.Table[T], verify func(e Exam, value T) error) Kind {
	return Kind{string(table), func(e Exam, encoded []byte) error {
		var value T
		if err := strictjson.UnmarshalRequest(encoded, &value); err != nil {
			return fmt.Errorf("it does not decode: %w", err)
		}
		if verify == nil {
			return nil
		}
		return verify(e, value)
	}}
}

// Exam is the verifying of one record.
type Exam struct {
	// Every read must go through Store, which notes what the outcome rests on.
	Store storage.Store
	Ctx   context.Context

	// These are the record's.
	In       contracts.Namespace
	ID, Rank string
	Due      time.Time

	kind    string
	settled *memo.Cache[any, struct{}]
}

// At is the exam, with its lookups made in another namespace.
func (e Exam) At(in contracts.Namespace) Exam {
	e.In = in
	return e
}

// Once spares verifying again a fact that many records share, and that no commit can undo. The fact is its name, and must be comparable.
func (e Exam) Once(fact any, verify func() error) error {
	if _, known := e.settled.Get(fact); known {
		return nil
	}
	err := verify()
	if err == nil {
		e.settled.Put(fact, struct{}{}, 1<<10)
	}
	return err
}

// Named is a fault unless the ID that follows from the record's content is the one that it is stored under.
func (e Exam) Named(id string) error {
	return Want(id == e.ID, "its content belongs under the ID %q", id)
}

// Within is the same for its tenant and scope.
func (e Exam) Within(in contracts.Namespace) error {
	return Want(in == e.In, "its content belongs in tenant %q, scope %q", in.Tenant, in.Scope)
}

// Need is a fault unless a record exists. Whether that one is whole is left to its own exam.
func Need[T any](e Exam, table storage.Table[T], id string) error {
	_, err := e.Store.Get(e.Ctx, storage.Key{Kind: string(table), Tenant: e.In.Tenant, Scope: e.In.Scope, ID: id})
	if errors.Is(err, storage.ErrNotFound) {
		return missing(string(table), id)
	}
	return err
}

// Read is Need that also returns the record's value.
func Read[T any](e Exam, table storage.Table[T], id string) (T, error) {
	row, err := table.Get(e.Ctx, e.Store, e.In, id)
	if err == nil && !row.Exists() {
		err = missing(string(table), id)
	}
	return row.Value, err
}

func missing(kind, id string) error { return fmt.Errorf("its %s %q is missing", kind, id) }

// Want is a fault unless something holds.
func Want(holds bool, fault string, args ...any) error {
	if holds {
		return nil
	}
	return fmt.Errorf(fault, args...)
}

// Digests is a fault unless content has a digest, given with or without its prefix.
func Digests[D ~string](content any, want D) error {
	got, err := digest.Of(content)
	return Want(err == nil && got.Hex() == digest.Digest(want).Hex(), "its content does not have the digest %q", want)
}

// Remains is Digests for the record's own content, if that is of a kind that an erasure may have redacted.
func Remains[D ~string](e Exam, content any, want D) error {
	key, sum := storage.Key{
		Kind:   e.kind,
		Tenant: e.In.Tenant,
		Scope:  e.In.Scope,
		ID:     e.ID,
	}, digest.Digest(digest.Prefix+digest.Digest(want).Hex())
	return Want(
		storage.VerifyRemains(e.Ctx, e.Store, key, content, sum) == nil,
		"its content does not have the digest %q, and is not what an erasure left", sum,
	)
}

// Same reports whether two values would be stored alike.
func Same[T any](a, b T) bool {
	sum, err := digest.Of(a)
	return err == nil && Digests(b, sum) == nil
}

// Scheduled is a fault if the record has work left, and no due time at which any server would take that up.
func (e Exam) Scheduled(unfinished bool) error {
	return Want(!unfinished || !e.Due.IsZero(), "it is unfinished, and has no due time")
}
