package files

import (
	"context"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor"
)

// Transfers is how many of one call's files move at once.
const Transfers = 4

// ErrNotTaken marks a refusal that an executor's failure caused.
var ErrNotTaken = contracts.NoExecutor.Retryf("the executor did not take the files")

// Send gives an executor those files of a scope that it needs for an operation, and lacks.
func (s Service) Send(
	ctx context.Context,
	in contracts.Namespace,
	to executor.Executor,
	staging executor.Staging,
) error {
	store, takesFiles := to.(executor.FileStore)
	if !takesFiles {
		return ErrNotTaken
	}
	staging.Tenant = in.Tenant
	missing, err := store.Stage(ctx, staging)
	if err != nil {
		return notTaken(err)
	}
	sending, ctx := errgroup.WithContext(ctx)
	sending.SetLimit(Transfers)
	for _, file := range slices.Concat(staging.Inputs, staging.Data) {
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
