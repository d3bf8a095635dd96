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

// Recall returns the row for a named request. If it Exists, it holds the answer.
// The ID of another caller's request, or of a different one, is a conflict.
func Recall[T any](
	ctx context.Context, store storage.Store, table storage.Table[Answered[T]], permit Permit, id string,
	request ...any,
) (storage.Row[Answered[T]], error) {
	return RecallUnder(ctx, store, table, permit, "", id, request...)
}

// RecallUnder is Recall for an ID that need be unique only under a prefix.
func RecallUnder[T any](
	ctx context.Context, store storage.Store, table storage.Table[Answered[T]], permit Permit, prefix, id string,
	request ...any,
) (storage.Row[Answered[T]], error) {
	if err := contracts.CheckID(id); err != nil {
		return storage.Row[Answered[T]]{}, err
	}
	sum, err := digest.Of(append(request, permit.Caller.Subject))
	if err != nil {
		return storage.Row[Answered[T]]{}, contracts.InvalidRequest.Errorf("the request is not valid JSON: %v", err)
	}
	row, err := table.Get(ctx, store, permit.In, prefix+id)
	if row.Exists() && row.Value.Request != sum {
		return row, contracts.IdempotencyConflict.Errorf("ID %q was already used for another request", id)
	}
	row.Value.Request = sum
	return row, err
}
