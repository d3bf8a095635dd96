package storage

import (
	"context"
	"fmt"
)

// Identifier is a Store that can tell its database from a copy. That lets a
// platform keep a copy away from the executors of the original.
type Identifier interface {
	Store
	// Identity is the same for every connection to one database, and across its
	// restarts. It is different for a copy, and so must not come from the records.
	Identity(ctx context.Context) (string, error)
}

// Identity reads a store's identity, which is empty unless the store is an Identifier.
func Identity(ctx context.Context, store Store) (string, error) {
	identifier, ok := store.(Identifier)
	if !ok {
		return "", nil
	}
	identity, err := identifier.Identity(ctx)
	if err != nil {
		return "", fmt.Errorf("%w: read its identity: %w", ErrUnavailable, err)
	}
	return identity, nil
}
