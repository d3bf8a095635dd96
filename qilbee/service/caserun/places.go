package caserun

import (
	"context"
	"sync"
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

// Spares are the places that each tenant's evaluations share on one server. The zero value is ready to use.
type Spares struct{ byTenant sync.Map }

// Places bound how many cases of one group run at once.
type Places struct {
	own chan struct{}
	spares
	// wasQuick is about the case that ended last.
	wasQuick atomic.Bool
}

// Places returns those of a new group of cases.
func (s *Spares) Places(tenant string, policy contracts.PolicySpec) *Places {
	fresh := spares{make(chan struct{}, sparesPerTenant), make(chan struct{}, quickSparesPerTenant)}
	stored, _ := s.byTenant.LoadOrStore(tenant, fresh)
	shared, _ := stored.(spares)
	if policy.MaxP95WallMS > 0 { // which crowding could break
		shared.quick = nil
	}
	return &Places{own: make(chan struct{}, 1), spares: shared}
}

// Take waits for a place, and returns how to give it back, or nil if ctx ends first.
func (p *Places) Take(ctx context.Context) (giveBack func()) {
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

// Note takes in how long a case's runs took.
func (p *Places) Note(result contracts.CaseResult) {
	isQuick := func(run contracts.CaseRun) bool { return run.Usage.Known() && *run.Usage.WallMS < quickMS }
	p.wasQuick.Store(isQuick(result.Candidate) && (result.Baseline == nil || isQuick(*result.Baseline)))
}
