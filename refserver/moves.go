package refserver

import (
	"cmp"
	"context"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/storage"
)

// MoveStranded does for a host whose Python has changed what an operator does
// over HTTP. Each profile whose runtime no executor has is retired for a copy on
// the default profile's, and begun is told of each. It then moves the tools of
// all retired profiles, and returns what became of them.
func (p *Platform) MoveStranded(
	ctx context.Context, begun func(from, to contracts.Profile),
) ([]contracts.MoveOutcome, error) {
	host := access.Operator("host")
	request, anyRetired, err := p.replaceStranded(ctx, begun)
	if err != nil || (!anyRetired && len(request.Profiles) == 0) {
		return nil, err
	}
	moves := p.publication
	move, err := moves.Move(ctx, host, storage.NewID(), request)
	for err == nil && move.FinishedAt.IsZero() {
		move, err = moves.MoveStatus(ctx, host, move.ID, time.Minute)
		err = cmp.Or(err, ctx.Err())
	}
	if err != nil {
		return nil, err
	}
	return contracts.AllPages(func(page contracts.PageRequest) (contracts.Page[contracts.MoveOutcome], error) {
		return moves.MoveOutcomes(ctx, host, move.ID, page)
	})
}

func (p *Platform) replaceStranded(
	ctx context.Context, begun func(from, to contracts.Profile),
) (request contracts.MoveRequest, anyRetired bool, err error) {
	standard, errStandard := p.profiles.Find(ctx, contracts.DefaultProfile)
	profiles, errProfiles := contracts.AllPages(
		func(page contracts.PageRequest) (contracts.Page[contracts.Profile], error) {
			return p.profiles.List(ctx, access.Operator("host"), page)
		},
	)
	if err := cmp.Or(errStandard, errProfiles); err != nil {
		return request, false, err
	}
	for _, profile := range profiles {
		anyRetired = anyRetired || profile.Successor != ""
		if profile.Successor != "" || profile.Spec.Runtime == standard.Spec.Runtime ||
			!p.executors.LacksRuntime(ctx, profile.Spec) {
			continue
		}
		successor, err := p.profiles.Copy(ctx, profile, standard.Spec.Runtime, false)
		if err != nil {
			return request, false, err
		}
		request.Profiles = append(request.Profiles, contracts.Replacement{From: profile.Name, To: successor.Name})
		begun(profile, successor)
	}
	return request, anyRetired, nil
}
