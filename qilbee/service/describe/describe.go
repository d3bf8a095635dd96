// Package describe has an executor load a source, to find how it is called.
package describe

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/qilbee/service/files"
	"github.com/qilbee-tools/platform/qilbee/service/placement"
	"github.com/qilbee-tools/platform/storage"
)

// allowance is for an executor's queue, and the 12 minutes that it allows for getting packages.
const allowance = 15 * time.Minute

// Service is for a service that has authorised its caller.
type Service struct {
	Executors *placement.Service
	Files     files.Service
}

// Source describes a source of a scope, on an executor of the request's profile.
func (s Service) Source(
	ctx context.Context, in contracts.Namespace, request executor.DescribeRequest,
) (none executor.Description, err error) {
	data := contracts.Contents(request.Files.List())
	need := executor.Need{Tenant: in.Tenant, Profile: request.Profile, Files: len(data) > 0}
	slot, err := s.Executors.Acquire(ctx, need)
	if err != nil {
		return none, err
	}
	defer slot.Release()
	if len(data) > 0 {
		request.Staged = storage.NewID()
		staging := executor.Staging{Operation: request.Staged, Data: data}
		if err := s.Files.Send(ctx, in, slot.Client, staging); err != nil {
			if errors.Is(err, files.ErrNotTaken) && ctx.Err() == nil {
				s.Executors.Suspect(slot.Executor, err)
			}
			return none, err
		}
	}
	limited, cancel := context.WithTimeout(ctx, request.Profile.Limits.Wall()+allowance)
	defer cancel()
	described, err := slot.Client.Describe(limited, request)
	// Other refusals, of the server's credential for one, are not about the caller.
	if err == nil || contracts.IsAny(err, contracts.InvalidSource, contracts.LimitExceeded,
		contracts.ReferenceMismatch, contracts.PackagesUnavailable, contracts.Overloaded) {
		return described, err
	}
	if ctx.Err() == nil {
		s.Executors.Suspect(slot.Executor, err)
	}
	return described, cmp.Or(ctx.Err(), contracts.NoExecutor.Retryf("the executor did not answer"))
}
