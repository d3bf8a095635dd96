package executor

import (
	"context"

	"github.com/qilbee-tools/platform/contracts"
)

// ReadOnly returns a client that changes nothing on an executor. A fence or a cancel becomes
// a plain question, and must be sent again later. Any other change fails with cause.
func ReadOnly(e Executor, cause error) Executor { return readOnly{e, cause} }

type readOnly struct {
	Executor
	cause error
}

func (r readOnly) Status(ctx context.Context, query Query) (contracts.Report, error) {
	query.Fence = false
	return r.Executor.Status(ctx, query)
}

func (r readOnly) Cancel(ctx context.Context, query Query) (contracts.Report, error) {
	return r.Status(ctx, query)
}

func (r readOnly) Dispatch(context.Context, Dispatch) (contracts.Report, error) {
	return contracts.Report{}, r.cause
}

func (r readOnly) Answer(context.Context, Answer) error { return r.cause }

func (r readOnly) Acknowledge(context.Context, Acknowledgement) error { return r.cause }

// Emptied returns a client for an executor that stopped with no result and no file. It
// has nothing to drop, so an erasure or a tenant's deletion need not reach it.
func Emptied(e Executor) Executor { return emptied{e} }

type emptied struct{ Executor }

func (emptied) Unacknowledged(context.Context, string) ([]contracts.Ticket, error) { return nil, nil }

func (emptied) Acknowledge(context.Context, Acknowledgement) error { return nil }
