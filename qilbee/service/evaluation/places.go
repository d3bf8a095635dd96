package evaluation

import (
	"context"
	"sync/atomic"

	"github.com/qilbee-tools/platform/contracts"
)

const (
	// Each evaluation can always run one case, and between them a tenant's have sparesPerTenant more.
	sparesPerTenant = 2
	// A case of under quickMS spends most of its time waiting for commits, so those have quickSparesPerTenant more.
	quickSparesPerTenant, quickMS = 2, 50
)

// spares are a tenant's. A channel holds a value for each place in use.
type spares struct{ usual, quick chan struct{} }

// places bound how many cases of one group run at once.
type places struct {
	own chan struct{}
	spares
	// wasQuick is about the case that ended last.
	wasQuick atomic.Bool
}

func (p *pass) newPlaces() *places {
	fresh := spares{make(chan struct{}, sparesPerTenant), make(chan struct{}, quickSparesPerTenant)}
	stored, _ := p.service.spares.LoadOrStore(p.Evaluation.Tenant, fresh)
	shared, _ := stored.(spares)
	if p.Policy.MaxP95WallMS > 0 { // which crowding could break
		shared.quick = nil
	}
	return &places{own: make(chan struct{}, 1), spares: shared}
}

// take waits for a place, and returns how to give it back, or nil if ctx ends first.
func (p *places) take(ctx context.Context) (giveBack func()) {
	var taken, quick chan struct{}
	if p.wasQuick.Load() {
		quick = p.quick
	}
	select {
	case p.own <- struct{}{}:
		taken = p.own
	case p.usual <- struct{}{}:
		taken = p.usual
	case quick <- struct{}{}:
		taken = quick
	case <-ctx.Done():
		return nil
	}
	return func() { <-taken }
}

// note takes in how long a case's runs took.
func (p *places) note(result contracts.CaseResult) {
	isQuick := func(run contracts.CaseRun) bool { return run.Usage.Known() && *run.Usage.WallMS < quickMS }
	p.wasQuick.Store(isQuick(result.Candidate) && (result.Baseline == nil || isQuick(*result.Baseline)))
}
