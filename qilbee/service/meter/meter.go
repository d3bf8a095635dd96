// Package meter totals each tenant's usage by day and by month.
package meter

import (
	"context"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/integrity"
	"github.com/qilbee-tools/platform/qilbee/service/feed"
	"github.com/qilbee-tools/platform/storage"
)

// Service reads and keeps the totals.
type Service struct{ Gate access.Gate }

// Count is the feed.Consumer that keeps the totals.
func (s Service) Count(ctx context.Context, tx *storage.Tx, in contracts.Namespace, items []feed.Item) error {
	return nil
}

// Run works until ctx ends.
func (s Service) Run(ctx context.Context) {}

// Used is what a tenant has used in a period so far, and what it stores now. It leaves out hidden cases (R6).
type Used struct{ Calls, CPUMS, StoredBytes int64 }

// UsedIn reads that for the UTC day or month of a time, in a few reads. It is for a service that has authorised its caller.
func UsedIn(ctx context.Context, store storage.Store, tenant string, per contracts.Period, at time.Time) (Used, error) {
	return Used{}, nil
}

// RecordKinds are this package's records, for integrity.Check.
func RecordKinds() []integrity.Kind { return nil }
