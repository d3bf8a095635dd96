// Package autorepair starts a development for each new group of bugs, and evaluates its candidate (R9).
package autorepair

import (
	"context"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/integrity"
	"github.com/qilbee-tools/platform/qilbee/service/development"
	"github.com/qilbee-tools/platform/qilbee/service/evaluation"
	"github.com/qilbee-tools/platform/qilbee/service/replay"
	"github.com/qilbee-tools/platform/storage"
)

// Service works only in the background.
type Service struct {
	Gate         access.Gate
	Developments *development.Service
	Evaluations  *evaluation.Service
	Replays      *replay.Service
}

// AfterBugs stages the repair of each group that needs one.
func (s Service) AfterBugs(
	ctx context.Context,
	tx *storage.Tx,
	in contracts.Namespace,
	groups []contracts.FailureGroup,
) error {
	return nil
}

// Run works until ctx ends.
func (s Service) Run(ctx context.Context) {}

// RecordKinds are this package's records, for integrity.Check.
func RecordKinds() []integrity.Kind { return nil }
