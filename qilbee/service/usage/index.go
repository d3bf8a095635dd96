package usage

import (
	"context"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/service/feed"
	"github.com/qilbee-tools/platform/storage"
)

// Index is the feed.Consumer that keeps the index of calls.
func (s Service) Index(ctx context.Context, tx *storage.Tx, in contracts.Namespace, items []feed.Item) error {
	return nil
}
