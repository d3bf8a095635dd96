// Package gateway reserves, dispatches and reconciles calls. The rules are in package
// invocation, and the records in callstore. This one joins them to the executors.
package gateway

import (
	"context"
	"log/slog"
	"sync"

	"golang.org/x/sync/singleflight"

	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/internal/memo"
	"github.com/qilbee-tools/platform/internal/transfer"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/invocation"
	"github.com/qilbee-tools/platform/qilbee/quota"
	"github.com/qilbee-tools/platform/qilbee/service/callplan"
	"github.com/qilbee-tools/platform/qilbee/service/callstore"
	"github.com/qilbee-tools/platform/qilbee/service/files"
	"github.com/qilbee-tools/platform/qilbee/service/placement"
	"github.com/qilbee-tools/platform/qilbee/service/profile"
	"github.com/qilbee-tools/platform/qilbee/service/registry"
	"github.com/qilbee-tools/platform/qilbee/service/toolsecret"
	"github.com/qilbee-tools/platform/storage"
)

type row = callstore.Row

// Gateway is safe for concurrent use, and any number may share a store.
type Gateway struct {
	// BeforeCall, if set before the first call, may refuse a new one.
	BeforeCall func(context.Context, NewCall) error

	gate      access.Gate
	store     storage.Store
	planner   *callplan.Planner
	calls     callstore.Calls
	executors *placement.Service
	quota     *quota.Quota
	files     files.Service
	settled   func(invocation.Invocation)
	log       *slog.Logger

	tools memo.Cache[toolKey, cachedTool]
	// makeFiles has the artifacts that were seen to return files. Only their calls read the tenant's total.
	makeFiles memo.Cache[digest.Digest, struct{}]
	// fetching has, by operation, the collections of files that are under way.
	fetching singleflight.Group
	// reports bounds the results on their way from executors to the store. It is
	// apart from the requests' budget, so that slow clients keep no call from settling.
	reports transfer.Budget
	// collections does the same for their files, which take far longer, and must hold up no result.
	collections transfer.Budget

	// alive outlasts any request, because a caller that hangs up cancels nothing (I3).
	alive    context.Context
	abandon  context.CancelFunc
	inFlight sync.WaitGroup

	mu sync.Mutex
	// followed has each call that this gateway dispatched and is following.
	followed map[storage.Key]*sentCall
	draining bool
	// held has, for each executor, the large inputs of those calls.
	held map[string]*transfer.Budget
}

// New returns a gateway. Calls that it loses track of settle when someone asks after
// them, or while some server Runs a gateway. It tells settled of each call that it makes final.
func New(
	gate access.Gate, executors *placement.Service, tenants *quota.Quota, secrets toolsecret.Service,
	stored files.Service, settled func(invocation.Invocation),
) *Gateway {
	g := &Gateway{
		gate: gate, store: gate.Store, log: gate.Log, calls: callstore.Calls{Store: gate.Store},
		executors: executors, quota: tenants, files: stored, settled: settled,
		planner: &callplan.Planner{
			Catalog: registry.Catalog{Store: gate.Store}, Profiles: profile.Service{Gate: gate}, Secrets: secrets,
		},
		followed: map[storage.Key]*sentCall{}, held: map[string]*transfer.Budget{},
	}
	g.alive, g.abandon = context.WithCancel(context.Background())
	return g
}

// Drain refuses new calls, and follows those in flight until they settle or ctx
// ends. The rest go on at their executors, for another gateway to settle.
func (g *Gateway) Drain(ctx context.Context) {
	g.mu.Lock()
	g.draining = true
	g.mu.Unlock()
	defer g.abandon()
	defer context.AfterFunc(ctx, g.abandon)()
	g.inFlight.Wait()
}

// record applies an event to an invocation and stores the step, with whatever
// else also stages when it changes something.
func (g *Gateway) record(
	ctx context.Context, v invocation.Invocation, event invocation.Event, also func(*storage.Tx) error,
) (invocation.Invocation, error) {
	step, err := g.advance(ctx, row{Value: v}, event, also)
	return step.Next, err
}

// advance is record from a row that, if it has a version, need not be read unless the commit finds it out of date.
func (g *Gateway) advance(
	ctx context.Context, known row, event invocation.Event, also func(*storage.Tx) error,
) (step invocation.Step, err error) {
	v, settles, stored := known.Value, false, row{}
	err = storage.Transact(ctx, g.store, func(tx *storage.Tx) (err error) {
		current := known
		known = row{}
		if !current.Exists() {
			if current, err = g.calls.Find(ctx, v.Namespace, v.ID); err != nil {
				return err
			}
		}
		step, err = invocation.Apply(current.Value, event, tx.Now)
		settles = step.Next.State.Final() && !current.Value.State.Final()
		stored = current
		if !step.Changed {
			return err
		}
		stored = callstore.Stage(tx, current, step)
		if also != nil {
			return also(tx)
		}
		return nil
	})
	if err != nil {
		return invocation.Step{Next: v}, err
	}
	g.remember(stored, step.Result)
	if settles {
		g.quota.Spend(step.Next)
		g.settled(step.Next)
	}
	if settles && step.Next.Request.Purpose == invocation.Child {
		g.notifyParent(ctx, step.Next, step.Result)
	}
	return step, nil
}
