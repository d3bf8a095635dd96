// Package failures groups the failed live calls of each revision.
package failures

import (
	"context"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/integrity"
	"github.com/qilbee-tools/platform/qilbee/service/feed"
	"github.com/qilbee-tools/platform/storage"
)

// Service reads and keeps the groups.
type Service struct {
	Gate access.Gate
	// AfterBugs is given the groups of bugs that a batch of the feed has added to, in the commit that stores them.
	AfterBugs func(ctx context.Context, tx *storage.Tx, in contracts.Namespace, groups []contracts.FailureGroup) error
}

// Group is the feed.Consumer that keeps the groups.
func (s Service) Group(ctx context.Context, tx *storage.Tx, in contracts.Namespace, items []feed.Item) error {
	return nil
}

// Find reads one of a tool's groups, for a service that has authorised its caller.
func Find(
	ctx context.Context,
	store storage.Store,
	in contracts.Namespace,
	tool, id string,
) (contracts.FailureGroup, error) {
	return contracts.FailureGroup{}, nil
}

// RecordKinds are this package's records, for integrity.Check.
func RecordKinds() []integrity.Kind { return nil }
