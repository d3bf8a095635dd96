package refserver

import (
	"cmp"
	"context"
	"regexp"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/publication"
	"github.com/qilbee-tools/platform/qilbee/service/registry"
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
	moves := publication.New(registry.Registry{Gate: p.directory.Gate, Fleet: p.fleet}, p.gateway)
	move, err := moves.Move(ctx, host, storage.NewID(), request)
	for err == nil && move.FinishedAt.IsZero() {
		move, err = moves.MoveStatus(ctx, host, move.ID, time.Minute)
		err = cmp.Or(err, ctx.Err())
	}
	if err != nil {
		return nil, err
	}
	return allPages(func(page contracts.PageRequest) (contracts.Page[contracts.MoveOutcome], error) {
		return moves.MoveOutcomes(ctx, host, move.ID, page)
	})
}

func (p *Platform) replaceStranded(
	ctx context.Context, begun func(from, to contracts.Profile),
) (request contracts.MoveRequest, anyRetired bool, err error) {
	standard, errStandard := p.fleet.Profile(ctx, contracts.DefaultProfile)
	profiles, errProfiles := allPages(func(page contracts.PageRequest) (contracts.Page[contracts.Profile], error) {
		return p.fleet.Profiles(ctx, access.Operator("host"), page)
	})
	if err := cmp.Or(errStandard, errProfiles); err != nil {
		return request, false, err
	}
	for _, profile := range profiles {
		anyRetired = anyRetired || profile.Successor != ""
		if profile.Successor != "" || profile.Spec.Runtime == standard.Spec.Runtime ||
			!p.fleet.Stranded(ctx, profile.Spec) {
			continue
		}
		successor, err := p.copyProfile(ctx, profile, standard.Spec.Runtime, false)
		if err != nil {
			return request, false, err
		}
		request.Profiles = append(request.Profiles, contracts.Replacement{From: profile.Name, To: successor.Name})
		begun(profile, successor)
	}
	return request, anyRetired, nil
}

var digestSuffix = regexp.MustCompile(`-[0-9a-f]{12}$`)

// copyProfile names the copy after its digest, so that a repeat finds it.
func (p *Platform) copyProfile(
	ctx context.Context, profile contracts.Profile, runtime contracts.Runtime, asDefault bool,
) (contracts.Profile, error) {
	const longestStem = 51
	profile.Spec.Runtime = runtime
	sum, err := digest.Of(profile.Spec)
	if err != nil {
		return profile, err
	}
	stem := digestSuffix.ReplaceAllString(profile.Name, "")
	name := stem[:min(len(stem), longestStem)] + "-" + sum.Short()
	return p.fleet.CreateProfile(
		ctx, access.Operator("host"), name,
		contracts.ProfileRequest{Spec: profile.Spec, Tenants: profile.Tenants, Default: asDefault},
	)
}

func allPages[T any](read func(contracts.PageRequest) (contracts.Page[T], error)) (all []T, err error) {
	for request := (contracts.PageRequest{}); ; {
		page, err := read(request)
		if all, request.Cursor = append(all, page.Items...), page.Next; err != nil || page.Next == "" {
			return all, err
		}
	}
}
