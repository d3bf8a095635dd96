// Package approval lists the accepted revisions that await a person, lets a publisher decline one, and says what
// became of each. The rule is release.DispositionOf.
package approval

import (
	"context"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/service/evalstore"
	"github.com/qilbee-tools/platform/qilbee/service/toolstore"
	"github.com/qilbee-tools/platform/storage"
)

// Service is safe for concurrent use. Its methods authorise their caller.
type Service struct{ Gate access.Gate }

func (s Service) records() Records { return Records{s.Gate.Store} }

// Records is for services that have authorised their caller.
type Records struct{ Store storage.Store }

func (r Records) catalog() toolstore.Catalog { return toolstore.Catalog{Store: r.Store} }

func (r Records) evaluation(ctx context.Context, in contracts.Namespace, id string) (contracts.Evaluation, error) {
	row, err := evalstore.Records{Store: r.Store}.Find(ctx, in, id)
	return row.Value, err
}
