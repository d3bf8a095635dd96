// Package callstore keeps the records of calls: their invocations, inputs and results.
// The rules are in package invocation, and package gateway is what runs the calls.
package callstore

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/strictjson"
	"github.com/qilbee-tools/platform/internal/transfer"
	"github.com/qilbee-tools/platform/qilbee/invocation"
	"github.com/qilbee-tools/platform/qilbee/service/feed"
	"github.com/qilbee-tools/platform/storage"
)

// The records of a call.
const (
	// Invocations have a due time and a rank for as long as they are open.
	Invocations storage.Table[invocation.Invocation] = "invocation"
	// Inputs and Results are records of their own, so that they can be erased alone (S3).
	Inputs  storage.Table[json.RawMessage]  = "input"
	Results storage.Table[contracts.Result] = "result"
	// Conditions are erased with the input. Only a call that StoresConditions has them.
	Conditions storage.Table[contracts.Conditions] = "conditions"
)

// Row is a stored call.
type Row = storage.Row[invocation.Invocation]

// Key is that of a call's record.
func Key(in contracts.Namespace, id string) storage.Key {
	return Invocations.New(in, id, invocation.Invocation{}).Key
}

// NewRow is the first record of a call, which is listed as open, and checked on at a time.
func NewRow(v invocation.Invocation, firstCheck time.Time) Row {
	row := Invocations.New(v.Namespace, v.ID, v)
	row.Due, row.Rank = firstCheck, feed.ListPrefix(v.Request.Rules().Hidden)+storage.Rank(v.ReservedAt)
	return row
}

// Stage writes a step of a call, with its result and its entry in the feed. It returns the row as it will be stored.
func Stage(tx *storage.Tx, current Row, step invocation.Step) Row {
	feed.Append(tx, current.Value, step, stageResult(tx, step))
	current.Value = step.Next
	if step.Next.State.Final() {
		current.Due, current.Rank = time.Time{}, ""
	}
	current.Put(tx)
	current.Version++
	return current
}

// Calls reads calls, for a service that has authorised its caller.
type Calls struct{ Store storage.Store }

// Get reads a call, which may not Exist.
func (c Calls) Get(ctx context.Context, in contracts.Namespace, id string) (Row, error) {
	found, err := Invocations.Get(ctx, c.Store, in, id)
	if err != nil {
		return found, err
	}
	return found, c.CheckKey(found)
}

// Find reads a call that is known to have been reserved.
func (c Calls) Find(ctx context.Context, in contracts.Namespace, id string) (Row, error) {
	found, err := Invocations.Find(ctx, c.Store, in, id)
	if err != nil {
		return found, err
	}
	return found, c.CheckKey(found)
}

// StageCopy counts one more copy of a call's input, unless that is erased. It writes the
// call's record, so that whatever erases the call meanwhile starts again, and finds the copy.
func (c Calls) StageCopy(ctx context.Context, tx *storage.Tx, in contracts.Namespace, id string) error {
	source, err := c.Find(ctx, in, id)
	if err != nil {
		return err
	}
	if source.Value.Erased {
		return contracts.NotFound.Errorf("the input of call %s was erased", id)
	}
	source.Value.Copies++
	source.Put(tx)
	return nil
}

// Children reads all the children of a call, in one scan.
func (c Calls) Children(ctx context.Context, v invocation.Invocation) ([]invocation.Invocation, error) {
	ids := v.ChildIDs()
	if len(ids) == 0 {
		return nil, nil
	}
	query := storage.Query{Tenant: v.Tenant, Scope: v.Scope, Prefix: v.ChildPrefix(), Limit: contracts.MaxChildren}
	rows, err := Invocations.Salvage(ctx, c.Store, query)
	if err != nil {
		return nil, err
	}
	byID := map[string]Row{}
	for _, row := range storage.Undamaged(rows) {
		byID[row.Key.ID] = row
	}
	children := make([]invocation.Invocation, len(ids))
	for i, id := range ids {
		child := byID[id]
		if !child.Exists() || c.CheckKey(child) != nil {
			if child, err = c.Find(ctx, v.Namespace, id); err != nil { // which says what is wrong
				return nil, err
			}
		}
		children[i] = child.Value
	}
	return children, nil
}

// CheckKey finds a record that decodes, but is not of the call that its key names.
func (c Calls) CheckKey(call Row) error {
	if call.Exists() && call.Key != Key(call.Value.Namespace, call.Value.ID) {
		return c.damaged(call.Key, "it has another call's name")
	}
	return nil
}

// Locate reads the call under a ticket's ID. A restore can leave none there, or a later
// reservation. Any other record that does not match the ticket is damaged.
func (c Calls) Locate(ctx context.Context, ticket contracts.Ticket) (Row, error) {
	if err := invocation.CheckTicket(ticket); err != nil {
		return Row{}, err
	}
	in, id := invocation.Locate(ticket)
	found, err := Invocations.Get(ctx, c.Store, in, id)
	v := found.Value
	if err != nil || !found.Exists() || v.Knows(ticket) {
		return found, err
	}
	later := v.Ticket().Operation == ticket.Operation && v.Ticket().DispatchByMS != ticket.DispatchByMS
	if later && v.DispatchBy.Equal(v.ReservedAt.Add(invocation.DispatchWindow)) && v.Verify() == nil {
		return found, nil
	}
	return Row{}, c.damaged(found.Key, "it is not the reservation that its executor was given")
}

func (c Calls) damaged(key storage.Key, cause string) error {
	return storage.ReportDamage(c.Store, &storage.DamageError{Key: key, Cause: errors.New(cause)})
}

// Receipt reads a call as it is stored.
func (c Calls) Receipt(ctx context.Context, in contracts.Namespace, id string) (contracts.Receipt, error) {
	found, err := c.Find(ctx, in, id)
	if err != nil {
		return contracts.Receipt{}, err
	}
	return c.ReceiptOf(ctx, found.Value)
}

// ReceiptOf loads the result that a call's evidence signs.
func (c Calls) ReceiptOf(ctx context.Context, v invocation.Invocation) (contracts.Receipt, error) {
	if v.Outcome() == nil || v.Erased {
		return v.Receipt(contracts.Result{}), nil
	}
	// A result's size is not known until it has been read.
	if v.OutputBytes > strictjson.LargeBytes {
		if err := transfer.Resize(ctx, v.OutputBytes); err != nil {
			return contracts.Receipt{}, err
		}
	}
	result, err := Results.Load(ctx, c.Store, v.Namespace, v.ID, v.Outcome().Result)
	if err == nil {
		return v.Receipt(result), nil
	}
	// A result that was erased after its call was read is not damaged.
	if errors.Is(err, storage.ErrCorrupt) {
		if current, err := Invocations.Find(ctx, c.Store, v.Namespace, v.ID); err == nil && current.Value.Erased {
			return current.Value.Receipt(contracts.Result{}), nil
		}
	}
	return contracts.Receipt{}, storage.ReportDamage(c.Store, err)
}
