package gateway

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/internal/transfer"
	"github.com/qilbee-tools/platform/qilbee/invocation"
	"github.com/qilbee-tools/platform/qilbee/service/callstore"
	"github.com/qilbee-tools/platform/qilbee/service/files"
	"github.com/qilbee-tools/platform/qilbee/service/placement"
	"github.com/qilbee-tools/platform/storage"
)

// firstCheck is how long a call is left to its own gateway before any may reconcile it.
const firstCheck = 2 * time.Second

// reserve commits a reservation and then dispatches it. It is the only caller
// of dispatch, and calls it only once the store has said that this very attempt
// committed (I1, I2). If the store cannot say, nothing is sent, and the
// reservation, should it exist, is fenced in time.
func (g *Gateway) reserve(
	ctx context.Context, in contracts.Namespace, id string, request invocation.Request, c content,
) (*sentCall, error) {
	finish, err := g.admit(ctx, in, id, request, c.Input)
	if err != nil {
		return nil, err
	}
	var call reservation
	err = g.executors.CheckRestorePending(ctx)
	if err == nil && request.Purpose != invocation.Child { // a tree that has begun runs to its end
		err = g.gate.CheckActive(ctx, in.Tenant)
	}
	if err == nil {
		call, err = g.prepare(ctx, invocation.Reservation{Namespace: in, ID: id, Request: request}, c)
	}
	if err != nil {
		finish()
		return nil, err
	}
	return g.dispatch(ctx, call, finish), nil
}

// admit waits for the tenant's turn (I9), and then asks the host, whom the tenant's
// limits thus protect too. Drain waits until finish is called.
func (g *Gateway) admit(
	ctx context.Context, in contracts.Namespace, id string, request invocation.Request, input json.RawMessage,
) (finish func(), err error) {
	done := func() {}
	if request.Rules().Quota {
		admit := g.quota.Admit
		if request.Purpose == invocation.Comparison { // its evaluation is under way
			admit = g.quota.AdmitOngoing
		}
		if done, err = admit(ctx, in.Tenant); err != nil {
			return nil, err
		}
	}
	if g.needsApproval(request) {
		call := NewCall{
			Namespace: in, ID: id, Tool: request.Tool, Caller: request.Caller, Purpose: request.Purpose, Input: input,
		}
		if err := g.approve(ctx, call); err != nil {
			done()
			return nil, err
		}
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.draining && g.followed[callstore.Key(in, request.Parent)] == nil {
		done()
		return nil, contracts.Unavailable.Retryf("this gateway is shutting down")
	}
	g.inFlight.Add(1)
	return func() {
		done()
		g.inFlight.Done()
	}, nil
}

// reservation is a call that is committed, with all that its dispatch needs.
type reservation struct {
	reserved row
	slot     placement.Slot
	message  executor.Dispatch
	// given are the files that its input names.
	given []contracts.File
	audit func(*storage.Tx)
	// copyOf is as in its payload.
	copyOf string
	// began is before it was committed.
	began time.Time
}

func (r reservation) hasFiles() bool { return len(r.given)+len(r.message.Artifact.Files) > 0 }

func (r reservation) need() executor.Need {
	d := r.message
	effects := d.Conditions.HTTP != nil || !d.Conditions.Now.IsZero() || d.Record || len(d.Bound) > 0
	return executor.Need{
		Tenant: d.Artifact.Tenant, Profile: d.Profile, Files: r.hasFiles(), Effects: effects, Child: d.Child,
	}
}

type toolKey struct {
	contracts.Namespace
	name string
}

// cachedTool is a tool's record, and when it was read.
type cachedTool struct {
	storage.Row[contracts.Tool]
	at time.Time
}

// plannedTool is the record by which a call is planned.
type plannedTool struct {
	storage.Row[contracts.Tool]
	// recalled is whether it is from memory, so that the commit must check its version.
	recalled bool
}

// recallTool returns a tool's record as it was last read, unless the database may have been restored since.
func (g *Gateway) recallTool(in contracts.Namespace, name string) (_ storage.Row[contracts.Tool], ok bool) {
	known, ok := g.tools.Get(toolKey{in, name})
	return known.Row, ok && known.at.After(g.executors.ViewSince())
}

// prepare first trusts the tool as it was last read, and has the commit check that. Failing that it reads the
// tool again. Either way, a call sees every rollback, revocation and withdrawal acknowledged before it (I10).
func (g *Gateway) prepare(ctx context.Context, r invocation.Reservation, c content) (reservation, error) {
	var first error
	given := contracts.FindFiles(c.Input)
	known, ok := g.recallTool(r.Namespace, r.Request.Tool)
	// With files or a copied input a conflict has a third cause, so those calls do not take the tool on trust.
	if ok && len(given) == 0 && c.CopyOf == "" {
		call, err := g.reserveWithTool(ctx, r, plannedTool{known, true}, c, nil)
		if err == nil || errors.Is(err, storage.ErrUnknown) || errors.Is(err, contracts.Overloaded) {
			return call, err
		}
		first = err
	}
	began := time.Now()
	tool, err := g.planner.Catalog.Tool(ctx, r.Namespace, r.Request.Tool)
	if err != nil {
		return reservation{}, err
	}
	g.tools.Put(toolKey{r.Namespace, r.Request.Tool}, cachedTool{tool, began}, (2+len(tool.Value.Revoked))<<10)
	if errors.Is(first, storage.ErrConflict) && tool.Version == known.Version && r.Request.Purpose != invocation.Child {
		return reservation{}, first // the ID is taken
	}
	return g.reserveWithTool(ctx, r, plannedTool{Row: tool}, c, given)
}

func (g *Gateway) reserveWithTool(
	ctx context.Context, r invocation.Reservation, tool plannedTool, c content, given []contracts.File,
) (call reservation, err error) {
	asked := r
	if call.message, err = g.planner.Plan(ctx, &r, tool.Value, c.Payload); err != nil {
		return call, err
	}
	call.message.Answered, call.audit, call.copyOf = c.answered, c.audit, c.CopyOf
	call.given, r.GivenFiles = given, len(given) > 0
	if err = g.checkFiles(ctx, r, given); err == nil {
		call.slot, err = g.executors.Acquire(ctx, call.need())
	}
	if err != nil && r.Canary != "" { // the release serves, or a retry would draw again (R8)
		tool.Value.Canary = nil
		return g.reserveWithTool(ctx, asked, tool, c, given)
	}
	if err != nil {
		return call, err
	}
	r.Placement = call.slot.Placement
	if err = g.sendFiles(ctx, r, call); err == nil {
		err = g.claimInput(ctx, &call, r.Tenant)
	}
	if err == nil {
		call.began = time.Now()
		call.reserved, err = g.commit(ctx, r, &call, tool)
	}
	if err != nil {
		call.slot.Release()
	}
	call.message.Ticket, call.message.Memo = call.reserved.Value.Ticket(), call.reserved.Value.Memo()
	return call, err
}

// claimInput counts a large dispatch as its executor will, until its slot is released. It then waits, or
// is refused, before it has used its ID. A child is left to the executor, since its parent may hold the room.
func (g *Gateway) claimInput(ctx context.Context, call *reservation, tenant string) error {
	size := call.message.Size()
	if size <= transfer.Small || call.message.Child {
		return nil
	}
	g.mu.Lock()
	if g.held[call.slot.Executor] == nil {
		g.held[call.slot.Executor] = new(transfer.Budget)
	}
	claim, end := g.held[call.slot.Executor].Open(ctx, tenant)
	g.mu.Unlock()
	release := call.slot.Release
	call.slot.Release = func() {
		end()
		release()
	}
	return transfer.Resize(claim, size)
}

// commit takes a child's ancestors from memory if it took the tool from there, and then tries only once.
func (g *Gateway) commit(
	ctx context.Context, r invocation.Reservation, call *reservation, tool plannedTool,
) (row, error) {
	isChild, find := r.Request.Purpose == invocation.Child, g.calls.Find
	if tool.recalled {
		find = g.recall
	}
	hasSources := !isChild && (r.GivenFiles || call.copyOf != "")
	for {
		var ancestors []row
		tx, err := storage.Begin(ctx, g.store)
		if err == nil && isChild {
			ancestors, err = stageChild(
				tx, r.Request.Ancestry, func(id string) (row, error) { return find(ctx, r.Namespace, id) },
			)
		}
		if err == nil && hasSources {
			err = g.stageSources(ctx, tx, r, call)
		}
		if err == nil {
			err = call.stagePayload(tx, &r)
		}
		if err != nil {
			return row{}, err
		}
		reserved := callstore.NewRow(invocation.Reserve(r, tx.Now), tx.Now.Add(firstCheck))
		reserved.Put(tx)
		reserved.Version++
		if tool.recalled {
			tool.Guard(tx)
		}
		if call.audit != nil {
			call.audit(tx)
		}
		switch err := tx.Commit(ctx, g.store); {
		case errors.Is(err, storage.ErrConflict) && isChild && !tool.recalled:
			continue // its ancestors' records have other writers
		case errors.Is(err, storage.ErrConflict) && hasSources && g.isUnused(ctx, r):
			continue // and so have the holds through which it reads its files, and the call that it copies
		case err != nil:
			return reserved, err
		}
		for _, ancestor := range ancestors {
			g.remember(ancestor, nil)
		}
		return reserved, nil
	}
}

// stageSources ties a root call to where its input comes from: stored files, and the call that it copies.
func (g *Gateway) stageSources(ctx context.Context, tx *storage.Tx, r invocation.Reservation, call *reservation) error {
	if r.GivenFiles {
		err := g.files.In(r.Namespace).Stage(ctx, tx, files.ReaderFor(r.Request), files.CallHolder(r), call.given)
		if err != nil {
			return err
		}
	}
	if call.copyOf == "" {
		return nil
	}
	return g.calls.StageCopy(ctx, tx, r.Namespace, call.copyOf)
}

// stagePayload stages the call's input and conditions. A recording's time is that of its reservation.
func (r *reservation) stagePayload(tx *storage.Tx, bound *invocation.Reservation) (err error) {
	conditions := &r.message.Conditions
	if bound.Request.Purpose == invocation.Recording {
		conditions.Now = tx.Now.Truncate(time.Second)
		bound.Conditions, err = conditions.Digest()
	}
	bound.InputBytes = len(callstore.Inputs.New(bound.Namespace, bound.ID, r.message.Input).PutChecked(tx))
	if bound.StoresConditions() {
		conditions.Now = conditions.Now.UTC() // as in their digest
		callstore.Conditions.New(bound.Namespace, bound.ID, *conditions).Put(tx)
	}
	return err
}

func (g *Gateway) isUnused(ctx context.Context, r invocation.Reservation) bool {
	found, err := g.calls.Get(ctx, r.Namespace, r.ID)
	return err == nil && !found.Exists()
}
