package storage

import "context"

// Walker is a Store that can list everything that it holds, as a check of integrity and a tenant's deletion need.
type Walker interface {
	Store

	// Walk returns the next few records after a key, in the order of kind,
	// tenant, scope and ID, and none at the end. The zero key starts a walk. The
	// back end bounds their total size, and holds nothing open between calls.
	Walk(ctx context.Context, after Key) ([]Record, error)
}

// AsWalker returns a store as a Walker, if it is one or is the Monitor of one.
func AsWalker(store Store) (_ Walker, ok bool) {
	walker, ok := unmonitored(store).(Walker)
	return walker, ok
}
