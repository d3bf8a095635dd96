package callstore

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/strictjson"
	"github.com/qilbee-tools/platform/qilbee/invocation"
	"github.com/qilbee-tools/platform/storage"
)

// Size is how many bytes a payload takes. One that is absent or erased takes none.
func Size[T any](
	ctx context.Context, store storage.Store, table storage.Table[T], in contracts.Namespace, id string,
) (int64, error) {
	record, err := store.Get(ctx, storage.Key{Kind: string(table), Tenant: in.Tenant, Scope: in.Scope, ID: id})
	if err != nil && !errors.Is(err, storage.ErrNotFound) {
		return 0, fmt.Errorf("%w: read %s %q: %w", storage.ErrUnavailable, table, id, err)
	}
	if blank, _ := strictjson.Marshal(*new(T)); bytes.Equal(record.Value, blank) {
		return 0, nil
	}
	return int64(len(record.Value)), nil
}

var blankResult, _ = strictjson.Marshal(contracts.Result{})

// stageResult returns the Size that the result will have.
func stageResult(tx *storage.Tx, step invocation.Step) int64 {
	if step.Result == nil {
		return 0
	}
	stored := Results.New(step.Next.Namespace, step.Next.ID, *step.Result).PutChecked(tx)
	if bytes.Equal(stored, blankResult) {
		return 0
	}
	return int64(len(stored))
}
