package storage

import (
	"context"
	"errors"

	"github.com/qilbee-tools/platform/contracts"
)

// SalvageOne is Get for a record that its reader can do without, or write again. A damaged one keeps its version.
func (t Table[T]) SalvageOne(ctx context.Context, store Store, in contracts.Namespace, id string) (Salvaged[T], error) {
	row, err := t.read(ctx, store, in, id)
	if errors.Is(err, ErrCorrupt) {
		return Salvaged[T]{Row: row, Damage: err}, nil
	}
	return Salvaged[T]{Row: row}, err
}
