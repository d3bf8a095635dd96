package meter

import (
	"context"
	"errors"
	"slices"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/invocation"
	"github.com/qilbee-tools/platform/qilbee/service/callstore"
	"github.com/qilbee-tools/platform/storage"
)

// notes have a rank and a due time until they are counted.
const notes storage.Table[note] = "meter_note"

// note names a record to measure again, or else has what the erasure of a call has freed.
type note struct {
	Kind   string  `json:"kind,omitzero"`
	ID     string  `json:"id,omitzero"`
	Freed  payload `json:"freed,omitzero"`
	Hidden bool    `json:"hidden,omitzero"`
}

// payload is the bytes of a call. Its conditions count with its input.
type payload struct {
	Input  int64 `json:"input"`
	Result int64 `json:"result"`
}

// Note has a source, a suite or a development's payload measured again, once tx has written or blanked it.
// It reads nothing and conflicts with nothing, and noting a record twice counts it once.
func Note(tx *storage.Tx, key storage.Key) {
	in := contracts.Namespace{Tenant: key.Tenant, Scope: key.Scope}
	stageNote(tx, notes.New(in, storage.NewID(), note{Kind: key.Kind, ID: key.ID}))
}

// Put stages a row, and a Note of it.
func Put[T any](tx *storage.Tx, row storage.Row[T]) {
	row.Put(tx)
	Note(tx, row.Key)
}

// NoteTokens has a development's tokens counted, if a step has changed them.
func NoteTokens(tx *storage.Tx, before, next contracts.Development) {
	if !slices.Equal(tokensOf(before), tokensOf(next)) {
		Note(tx, developments.New(next.Namespace, next.ID, next).Key)
	}
}

// NoteErasure takes a call's payloads, which tx is about to blank, off the stored bytes.
func NoteErasure(ctx context.Context, store storage.Store, tx *storage.Tx, v invocation.Invocation) error {
	size, err := readPayload(ctx, store, v.Namespace, v.ID, parts{result: true, conditions: v.StoresConditions()})
	if err != nil {
		return err
	}
	row, err := notes.SalvageOne(ctx, store, v.Namespace, erasureID(v.ID))
	row.Value = note{Freed: size, Hidden: v.Request.Rules().Hidden}
	stageNote(tx, row.Row)
	return err
}

// erasureID lets Count find the size of a call that was erased before it was counted.
func erasureID(call string) string { return "call/" + call }

func stageNote(tx *storage.Tx, row storage.Row[note]) {
	row.Rank, row.Due = storage.Rank(tx.Now), tx.Now
	row.Put(tx)
}

// parts are those of a call to read beside its input.
type parts struct{ result, conditions bool }

// readPayload reads the input last, so that if that is not erased, nothing that it read was.
func readPayload(
	ctx context.Context, store storage.Store, in contracts.Namespace, id string, wanted parts,
) (size payload, _ error) {
	var errResult, errConditions error
	if wanted.result {
		size.Result, errResult = callstore.Size(ctx, store, callstore.Results, in, id)
	}
	if wanted.conditions {
		size.Input, errConditions = callstore.Size(ctx, store, callstore.Conditions, in, id)
	}
	input, err := callstore.Size(ctx, store, callstore.Inputs, in, id)
	if input == 0 {
		size.Input = 0
	}
	size.Input += input
	return size, errors.Join(errResult, errConditions, err)
}
