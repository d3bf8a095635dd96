package refserver

import (
	"context"
	"errors"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/access"
)

// TrustOperatorToken makes a token, such as one from access.NewToken, a key
// with every capability in the operator's tenant. A repeat changes nothing. A
// token that was revoked or has expired stays so, and is contracts.Unauthenticated.
func (p *Platform) TrustOperatorToken(ctx context.Context, token string) error {
	if err := p.directory.TrustOperatorToken(ctx, token); err != nil {
		return err
	}
	_, err := p.directory.Authenticate(ctx, token)
	return err
}

// AdoptExecutor does for a host's own executor what an operator does over HTTP:
// it registers the executor, and unless the default profile already has its
// runtime, makes the default a copy that has. MoveStranded brings the tools along.
func (p *Platform) AdoptExecutor(ctx context.Context, name string, request contracts.ExecutorRequest) error {
	host := access.Operator("host")
	registered, err := p.executors.Register(ctx, host, name, request)
	if err != nil {
		return err
	}
	current, err := p.profiles.Find(ctx, contracts.DefaultProfile)
	if (err != nil && !errors.Is(err, contracts.NotFound)) || registered.Offers(current.Spec.Runtime) {
		return err
	}
	if err != nil {
		current = contracts.Profile{Name: "standard", Spec: contracts.ProfileSpec{}.WithDefaults()}
	}
	_, err = p.profiles.Copy(ctx, current, registered.Runtime, true)
	return err
}

// MoveStranded does for a host whose runtime has changed what an operator does
// over HTTP. Each profile whose runtime no executor has is retired for a copy on
// the default profile's, and begun is told of each. It then moves the tools of
// all retired profiles, and returns what became of them.
func (p *Platform) MoveStranded(
	ctx context.Context, begun func(from, to contracts.Profile),
) ([]contracts.MoveOutcome, error) {
	return p.moves.MoveStranded(ctx, begun)
}
