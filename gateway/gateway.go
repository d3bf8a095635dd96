// Package gateway reserves, dispatches and reconciles invocations. The rules
// are in package invocation; this one stores their steps and talks to executors.
package gateway

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/strictjson"
	"github.com/qilbee-tools/platform/internal/memo"
	"github.com/qilbee-tools/platform/internal/transfer"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/fleet"
	"github.com/qilbee-tools/platform/qilbee/invocation"
	"github.com/qilbee-tools/platform/qilbee/quota"
	"github.com/qilbee-tools/platform/qilbee/service/registry"
	"github.com/qilbee-tools/platform/qilbee/service/toolsecret"
	"github.com/qilbee-tools/platform/qilbee/service/usage"
	"github.com/qilbee-tools/platform/storage"
)

const (
	// An invocation has a due time and a rank for as long as it is open.
	invocations storage.Table[invocation.Invocation] = "invocation"
	// Payloads are records of their own, so that they can be erased alone (S3).
	inputs  storage.Table[json.RawMessage]  = "input"
	results storage.Table[contracts.Result] = "result"
)

type row = storage.Row[invocation.Invocation]

func keyOf(in contracts.Namespace, id string) storage.Key {
	return invocations.New(in, id, invocation.Invocation{}).Key
}

// findCall reads a call that is known to have been reserved.
func (g *Gateway) findCall(ctx context.Context, in contracts.Namespace, id string) (row, error) {
	found, err := invocations.Find(ctx, g.store, in, id)
	if err != nil {
		return found, err
	}
	return found, checkCall(g.store, found)
}

// checkCall finds a record that decodes, but is not of the call that its key names.
func checkCall(store storage.Store, call row) error {
	if call.Exists() && call.Key != keyOf(call.Value.Namespace, call.Value.ID) {
		return damaged(store, call.Key, errors.New("it has another call's name"))
	}
	return nil
}

// Gateway is safe for concurrent use, and any number may share a store.
type Gateway struct {
	gate    access.Gate
	store   storage.Store
	catalog registry.Catalog
	fleet   *fleet.Fleet
	quota   *quota.Quota
	secrets toolsecret.Keeper
	settled func(invocation.Invocation)
	log     *slog.Logger

	tools     memo.Cache[named, readTool]
	artifacts memo.Cache[named, *runnable]
	// reports bounds the results on their way from executors to the store. It is
	// apart from the requests' budget, so that slow clients keep no call from settling.
	reports transfer.Budget

	// alive outlasts any request, because a caller that hangs up cancels nothing (I3).
	alive   context.Context
	abandon context.CancelFunc
	flying  sync.WaitGroup

	mu sync.Mutex
	// flights has a channel for each call that this gateway dispatched and is
	// following. It is closed when there is no more to learn that way.
	flights  map[storage.Key]chan struct{}
	draining bool
	// held has, for each executor, the large inputs of those calls.
	held map[string]*transfer.Budget
}

// New returns a gateway. Calls that it loses track of settle when someone asks
// after them, or while some server Runs a gateway. It tells settled of each
// call that it makes final.
func New(
	gate access.Gate, executors *fleet.Fleet, tenants *quota.Quota, secrets toolsecret.Keeper,
	settled func(invocation.Invocation),
) *Gateway {
	g := &Gateway{
		gate:    gate,
		store:   gate.Store,
		catalog: registry.Catalog{Store: gate.Store},
		fleet:   executors,
		log:     gate.Log,
		quota:   tenants,
		secrets: secrets,
		settled: settled,
		flights: map[storage.Key]chan struct{}{},
		held:    map[string]*transfer.Budget{},
	}
	g.alive, g.abandon = context.WithCancel(context.Background())
	executors.Watch(Ledger(gate.Store))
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
	g.flying.Wait()
}

// record applies an event to an invocation and stores the step, with whatever
// else also stages when it changes something.
func (g *Gateway) record(
	ctx context.Context, v invocation.Invocation, event invocation.Event, also func(*storage.Tx) error,
) (invocation.Invocation, error) {
	step, err := g.advance(ctx, row{Key: keyOf(v.Namespace, v.ID), Value: v}, event, also)
	return step.Next, err
}

// advance is record from a row that, if it has a version, need not be read unless the commit finds it out of date.
func (g *Gateway) advance(
	ctx context.Context, known row, event invocation.Event, also func(*storage.Tx) error,
) (step invocation.Step, err error) {
	v, settles := known.Value, false
	err = storage.Transact(ctx, g.store, func(tx *storage.Tx) (err error) {
		current := known
		if known = (row{}); !current.Exists() {
			if current, err = g.findCall(ctx, v.Namespace, v.ID); err != nil {
				return err
			}
		}
		step, err = invocation.Apply(current.Value, event, tx.Now)
		if settles = step.Next.State.Final() && !current.Value.State.Final(); !step.Changed {
			return err
		}
		if stage(tx, current, step); also != nil {
			return also(tx)
		}
		return nil
	})
	if err != nil {
		return invocation.Step{Next: v}, err
	}
	if settles {
		g.settled(step.Next)
	}
	if settles && step.Next.Request.Parent != "" {
		g.inform(ctx, step.Next)
	}
	return step, nil
}

func stage(tx *storage.Tx, current row, step invocation.Step) {
	next := step.Next
	usage.Note(tx, current.Value, next, step.Result)
	if current.Value = next; next.State.Final() {
		current.Due, current.Rank = time.Time{}, ""
	}
	current.Put(tx)
	if step.Result != nil {
		results.New(next.Namespace, next.ID, *step.Result).Put(tx)
	}
}

func (g *Gateway) receipt(ctx context.Context, v invocation.Invocation) (contracts.Receipt, error) {
	var result contracts.Result
	if evidence := v.Outcome(); evidence != nil && !v.Erased {
		// A result's size is not known until it has been read.
		if v.OutputBytes > strictjson.LargeBytes {
			if err := transfer.Resize(ctx, v.OutputBytes); err != nil {
				return contracts.Receipt{}, err
			}
		}
		var err error
		if result, err = results.Load(ctx, g.store, v.Namespace, v.ID, evidence.Result); err != nil {
			return g.receiptIfErased(ctx, v, err)
		}
	}
	return v.Receipt(result), nil
}

// Receipt reads a call as it is stored, for a service that has authorised its caller.
func (g *Gateway) Receipt(ctx context.Context, in contracts.Namespace, id string) (contracts.Receipt, error) {
	found, err := g.findCall(ctx, in, id)
	if err != nil {
		return contracts.Receipt{}, err
	}
	return g.receipt(ctx, found.Value)
}
