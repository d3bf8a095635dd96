package files

import (
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor"
)

const (
	// Transfers is how many of one call's files move at once.
	Transfers = 4
	// StreamBytes is what one large file counts as, in a budget of memory, on its way in or out.
	StreamBytes = 4 << 20
)

// ErrNotTaken marks a refusal that an executor's failure caused.
var ErrNotTaken = contracts.NoExecutor.Retryf("the executor did not take the files")

// TransferTime is how long an executor gets to take or give some files.
func TransferTime(contents ...contracts.Content) time.Duration {
	allowed := 10 * time.Second
	for _, file := range contents {
		allowed += time.Duration(file.Size>>20) * 3 * time.Second
	}
	return allowed
}

// Send gives an executor those files of a scope that it needs for an operation, and lacks.
func (s Service) Send(
	ctx context.Context, in contracts.Namespace, to executor.Executor, staging executor.Staging,
) error {
	store, takesFiles := to.(executor.FileStore)
	if !takesFiles {
		return ErrNotTaken
	}
	staging.Tenant = in.Tenant
	asking, cancel := context.WithTimeout(ctx, TransferTime())
	defer cancel()
	missing, err := store.Stage(asking, staging)
	if err != nil {
		return notTaken(err)
	}
	needed := slices.Concat(staging.Inputs, staging.Data)
	ctx, cancel = context.WithTimeout(ctx, TransferTime(needed...))
	defer cancel()
	sending, ctx := errgroup.WithContext(ctx)
	sending.SetLimit(Transfers)
	for _, file := range needed {
		at := slices.Index(missing, file.Digest)
		if at < 0 {
			continue
		}
		missing = slices.Delete(missing, at, at+1)
		sending.Go(func() error { return s.sendOne(ctx, in, store, staging.Operation, file) })
	}
	return sending.Wait()
}

func (s Service) sendOne(
	ctx context.Context, in contracts.Namespace, to executor.FileStore, operation string, file contracts.Content,
) error {
	content, err := s.open(ctx, in, file.Digest)
	if err != nil {
		return err
	}
	defer content.Close()
	err = to.PutFile(ctx, operation, file, content)
	return content.failureOr(notTaken(err))
}

// notTaken hides an executor's other refusals, which are not about the caller.
func notTaken(err error) error {
	if err == nil || errors.Is(err, contracts.Overloaded) {
		return err
	}
	return errors.Join(ErrNotTaken, err)
}
