package move

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/language"
	"github.com/qilbee-tools/platform/storage"
)

// MoveStranded does for a host whose runtime has changed what an operator does over HTTP. Each profile
// whose runtime no executor has is retired for a copy on that of its language's default, under the same
// isolation, and begun is told of each. It then moves the tools of all retired profiles, and returns what became of them.
func (s *Service) MoveStranded(
	ctx context.Context, begun func(from, to contracts.Profile),
) ([]contracts.MoveOutcome, error) {
	host := access.Operator("host")
	request, anyRetired, err := s.replaceStranded(ctx, begun)
	if err != nil || (!anyRetired && len(request.Profiles) == 0) {
		return nil, err
	}
	move, err := s.Start(ctx, host, storage.NewID(), request)
	for err == nil && move.FinishedAt.IsZero() {
		move, err = s.Get(ctx, host, move.ID, time.Minute)
		err = cmp.Or(err, ctx.Err())
	}
	if err != nil {
		return nil, err
	}
	return contracts.AllPages(func(page contracts.PageRequest) (contracts.Page[contracts.MoveOutcome], error) {
		return s.Outcomes(ctx, host, move.ID, page)
	})
}

func (s *Service) replaceStranded(
	ctx context.Context, begun func(from, to contracts.Profile),
) (request contracts.MoveRequest, anyRetired bool, err error) {
	profiles := s.registry.Profiles
	all, err := contracts.AllPages(func(page contracts.PageRequest) (contracts.Page[contracts.Profile], error) {
		return profiles.List(ctx, access.Operator("host"), page)
	})
	if err != nil {
		return request, false, err
	}
	for _, profile := range all {
		anyRetired = anyRetired || profile.Successor != ""
		if profile.Successor != "" || !s.registry.Executors.LacksRuntime(ctx, "", profile.Spec) {
			continue
		}
		standard, err := profiles.Default(ctx, language.Of(profile.Spec.Runtime))
		if err != nil && !errors.Is(err, contracts.NotFound) {
			return request, false, err
		}
		current := standard.Spec
		current.Runtime.Isolation = cmp.Or(profile.Spec.Runtime.Isolation, current.Runtime.Isolation)
		if s.registry.Executors.LacksRuntime(ctx, "", current) { // its language or its isolation is gone
			continue
		}
		successor, err := profiles.Copy(ctx, profile, current.Runtime, false)
		if err != nil {
			return request, false, err
		}
		request.Profiles = append(request.Profiles, contracts.Replacement{From: profile.Name, To: successor.Name})
		begun(profile, successor)
	}
	return request, anyRetired, nil
}
