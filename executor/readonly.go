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
