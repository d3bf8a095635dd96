// Package offboard suspends, resumes and deletes tenants.
package offboard

import (
	"context"

	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/integrity"
	"github.com/qilbee-tools/platform/qilbee/service/erasure"
	"github.com/qilbee-tools/platform/qilbee/service/toolsecret"
)

// Service is safe for concurrent use. The methods that take a caller authorise it.
type Service struct {
	Gate    access.Gate
	Erasure *erasure.Service
	Secrets toolsecret.Service
}

// Run works until ctx ends.
func (s Service) Run(ctx context.Context) {}

// RecordKinds are this package's records, for integrity.Check.
func RecordKinds() []integrity.Kind { return nil }
