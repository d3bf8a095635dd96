package access

import (
	"context"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/storage"
)

// Answered is a request that its caller named, and the answer that it got.
type Answered[T any] struct {
	Request digest.Digest `json:"request"`
	Answer  T             `json:"answer"`
}

// FindAnswer returns the row for a named request. If it Exists, it holds the answer.
// The ID of another caller's request, or of a different one, is a conflict.
func FindAnswer[T any](
	ctx context.Context, store storage.Store, table storage.Table[Answered[T]], permit Permit, id string,
	request ...any,
) (storage.Row[Answered[T]], error) {
	return FindAnswerUnder(ctx, store, table, permit, PrefixedID{ID: id}, request...)
}

// PrefixedID is a request's ID that need be unique only under a prefix.
type PrefixedID struct{ Prefix, ID string }

// FindAnswerUnder is FindAnswer for a PrefixedID.
func FindAnswerUnder[T any](
	ctx context.Context, store storage.Store, table storage.Table[Answered[T]], permit Permit, name PrefixedID,
	request ...any,
) (none storage.Row[Answered[T]], err error) {
	if err := contracts.CheckID(name.ID); err != nil {
		return none, err
	}
	sum, err := digest.Of(append(request, permit.Caller.Subject))
	if err != nil {
		return none, contracts.InvalidRequest.Errorf("the request is not valid JSON: %v", err)
	}
	row, err := table.Get(ctx, store, permit.In, name.Prefix+name.ID)
	if row.Exists() && row.Value.Request != sum {
		return row, contracts.IdempotencyConflict.Errorf("ID %q was already used for another request", name.ID)
	}
	row.Value.Request = sum
	return row, err
}
