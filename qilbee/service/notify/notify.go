// Package notify tells the operator's webhooks of what needs a person.
package notify

import (
	"context"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/integrity"
	"github.com/qilbee-tools/platform/storage"
)

// Webhook is where notifications go.
type Webhook struct{}

// Stage adds a notification to a change, so that it is sent if and only if the change commits.
func Stage(tx *storage.Tx, kind contracts.NotificationType, n contracts.Notification) {}

// Service delivers notifications.
type Service struct {
	Gate     access.Gate
	Webhooks []Webhook
}

// Run works until ctx ends.
func (s Service) Run(ctx context.Context) {}

// RecordKinds are this package's records, for integrity.Check.
func RecordKinds() []integrity.Kind { return nil }
