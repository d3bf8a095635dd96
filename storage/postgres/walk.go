package postgres

import (
	"context"

	"github.com/qilbee-tools/platform/storage"
)

// Walk implements storage.Walker.
func (s *Store) Walk(ctx context.Context, after storage.Key) ([]storage.Record, error) {
	return s.reader.Walk(ctx, s.db, after)
}
