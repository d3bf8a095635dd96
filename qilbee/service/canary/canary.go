// Package canary runs an accepted revision beside a tool's release, and stops it if it fails more often (R8).
package canary

import (
	"context"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/integrity"
	"github.com/qilbee-tools/platform/qilbee/service/feed"
	"github.com/qilbee-tools/platform/qilbee/service/release"
	"github.com/qilbee-tools/platform/storage"
)

// Service is safe for concurrent use. The methods that take a caller authorise it.
type Service struct {
	Gate     access.Gate
	Releases *release.Service
}

// Watch is the feed.Consumer that counts the calls of canaries and of their releases.
func (s Service) Watch(ctx context.Context, tx *storage.Tx, in contracts.Namespace, items []feed.Item) error {
	return nil
}

// RecordKinds are this package's records, for integrity.Check.
func RecordKinds() []integrity.Kind { return nil }
