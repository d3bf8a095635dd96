package callstore

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/strictjson"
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

// resultSize is the Size that a result will have. It copies no large output.
func resultSize(result *contracts.Result) int64 {
	if result == nil {
		return 0
	}
	parts, _ := strictjson.MarshalParts(*result) // storing it reports the error
	if parts.Len() == len(blankResult) && bytes.Equal(parts.Bytes(), blankResult) {
		return 0
	}
	return int64(parts.Len())
}
