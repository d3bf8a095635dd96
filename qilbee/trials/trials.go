// Package trials is the learning runtime: it runs paired trials of procedures on
// trusted business hosts, and reviews, archives and revokes. It recommends, and never publishes.
// The rules are in packages learning and decision, the scheduler in trialrun, and the records in trialstore.
package trials

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/integrity"
	"github.com/qilbee-tools/platform/qilbee/learning"
	"github.com/qilbee-tools/platform/qilbee/service/trialrun"
	"github.com/qilbee-tools/platform/qilbee/service/trialstore"
)

type (
	// Bindings connect one scope to its host. Package learning documents their fields.
	Bindings = learning.Bindings
	// Executor runs attempts on a business host.
	Executor = learning.Executor
	// Observer reads what really happened there.
	Observer = learning.Observer
	// PlanSource offers cohorts.
	PlanSource = learning.PlanSource
	// Unverified is the default Preflight of an Executor.
	Unverified = learning.Unverified
)

// ErrBusy means that another pass owns the scope.
var ErrBusy = trialrun.ErrBusy

// RecordKinds are the runtime's records, for integrity.Check.
func RecordKinds() []integrity.Kind { return trialstore.RecordKinds() }

// Config is what a host gives the runtime.
type Config struct {
	// Automatic is the host-wide switch. Without it, nothing is scheduled in any scope.
	Automatic bool
	Scopes    []Bindings
	// Interval is the pause after a pass that found nothing to do: 2 seconds unless set.
	Interval time.Duration
}

// Runtime is safe for concurrent use, and any number may share a store.
type Runtime struct {
	gate   access.Gate
	config Config
	scopes map[contracts.Namespace]*trialrun.Scope
}

// New registers each scope, and probes its host. It fails on bindings that are
// wrong or are not the registered ones. An unreachable host only makes its scope not ready.
func New(ctx context.Context, gate access.Gate, config Config) (*Runtime, error) {
	config.Interval = cmp.Or(config.Interval, 2*time.Second)
	r := &Runtime{gate: gate, config: config, scopes: map[contracts.Namespace]*trialrun.Scope{}}
	for _, b := range config.Scopes {
		err := b.Check()
		if err == nil && r.scopes[b.Namespace] != nil {
			err = errors.New("it is configured twice")
		}
		if err == nil {
			r.scopes[b.Namespace], err = trialrun.Install(ctx, gate, b, config.Automatic)
		}
		if err != nil {
			return nil, fmt.Errorf("learning in scope %s of tenant %s: %w", b.Scope, b.Tenant, err)
		}
	}
	var probes sync.WaitGroup
	for _, s := range r.scopes {
		probes.Go(func() { s.ProbeAtStart(ctx) })
	}
	probes.Wait()
	return r, nil
}

// Run schedules each scope's work until ctx ends. That cancels the
// callbacks, and Run returns once their results are stored.
func (r *Runtime) Run(ctx context.Context) {
	var running sync.WaitGroup
	for _, s := range r.scopes {
		if r.config.Automatic && s.Registered() && s.Automation != (contracts.Automation{}) {
			running.Go(func() { s.Run(ctx, r.config.Interval) })
		}
	}
	running.Wait()
}

// RunOnce runs a scope's scheduler once, within the scope's switches, for a host that keeps its own schedule.
func (r *Runtime) RunOnce(ctx context.Context, in contracts.Namespace) (none contracts.LearningPass, err error) {
	if s := r.scopes[in]; s != nil && s.Registered() {
		return s.RunOnce(ctx)
	}
	return none, contracts.NotFound.Errorf("scope %s is not registered for learning on this server", in.Scope)
}

func (r *Runtime) store(in contracts.Namespace) trialstore.Store {
	return trialstore.Store{DB: r.gate.Store, In: in}
}
