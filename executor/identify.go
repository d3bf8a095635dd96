package executor

import (
	"context"
	"errors"
	"fmt"
	"syscall"
	"time"
)

// Identify checks that an executor answers in time, and is the one whose key was pinned. Its errors are for operators.
func Identify(ctx context.Context, e Executor, publicKey string, timeout time.Duration) (Info, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	info, err := e.Info(ctx)
	switch {
	case err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded):
		err = fmt.Errorf("it does not answer within %v: it may be frozen, overloaded or cut off", timeout)
	case errors.Is(err, syscall.ECONNREFUSED):
		err = fmt.Errorf("nothing is listening at its address: %w", syscall.ECONNREFUSED)
	case err != nil:
	case info.Protocol != Protocol:
		err = fmt.Errorf("it speaks protocol %d, and this server speaks %d", info.Protocol, Protocol)
	case info.PublicKey != publicKey:
		err = errors.New("its signing key is not the one given")
	}
	return info, err
}
