package refserver

import (
	"context"
	"errors"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/language"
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
// it registers the executor, and unless the default profile of each of its languages
// already has its runtime, makes the default a copy that has. MoveStranded brings the tools along.
func (p *Platform) AdoptExecutor(ctx context.Context, name string, request contracts.ExecutorRequest) error {
	host := access.Operator("host")
	registered, err := p.executors.Register(ctx, host, name, request)
	if err != nil {
		return err
	}
	for _, l := range language.All() {
		if err := p.adoptLanguage(ctx, l, registered.Executor); err != nil {
			return err
		}
	}
	return nil
}

// adoptLanguage never gives a default a weaker isolation than it has.
func (p *Platform) adoptLanguage(ctx context.Context, l language.Language, executor contracts.Executor) error {
	current, err := p.profiles.Default(ctx, l)
	if (err != nil && !errors.Is(err, contracts.NotFound)) || executor.Offers(current.Spec.Runtime) {
		return err
	}
	if err != nil {
		current = contracts.Profile{Name: "standard", Spec: contracts.ProfileSpec{}.WithDefaults()}
		if l.ID != language.Default().ID {
			current.Name += "-" + l.ID
		}
	}
	for _, runtime := range executor.Runtimes() {
		isolation := current.Spec.Runtime.Isolation
		if language.Of(runtime).ID == l.ID && (isolation == "" || isolation == runtime.Isolation) {
			_, err = p.profiles.Copy(ctx, current, runtime, true)
			return err
		}
	}
	return nil
}

// MoveStranded does for a host whose runtime has changed what an operator does
// over HTTP. Each profile whose runtime no executor has is retired for a copy on
// that of its language's default profile, and begun is told of each. It then moves the tools of
// all retired profiles, and returns what became of them.
func (p *Platform) MoveStranded(
	ctx context.Context, begun func(from, to contracts.Profile),
) ([]contracts.MoveOutcome, error) {
	return p.moves.MoveStranded(ctx, begun)
}
