package httpapi

import (
	"context"
	"reflect"

	"github.com/danielgtaylor/huma/v2"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/internal/transfer"
)

// joinPath is the one route that takes a pod's token, and no key.
const joinPath = "/v1/join"

func (s *server) joinRoute() {
	register(
		s,
		route{"POST " + joinPath, "join-executor", "Register the executor in the pod whose token this is"},
		reflect.TypeFor[contracts.JoinRequest](),
		func(ctx context.Context, _ contracts.Principal, _ *struct{}) (none contracts.ExecutorStatus, err error) {
			e := exchangeOf(ctx)
			text, err := receive(ctx, e.request.Request, smallBody)
			if err != nil {
				transfer.Discard(e.request.Request)
				return none, err
			}
			request, err := decodeBody[contracts.JoinRequest](text)
			if err != nil {
				return none, err
			}
			return s.Joins.Join(ctx, e.pod, request)
		},
	)
	s.api.OpenAPI().Paths[joinPath].Post.Security = []map[string][]string{{"pod": {}}}
}

// authenticatePod is bearer for joinPath.
func (s *server) authenticatePod(ctx huma.Context, e *exchange) (contracts.Principal, error) {
	token := bearerToken(ctx)
	err := s.podFailures.TryStrictly(ctx.Context(), ctx.RemoteAddr(), token, func() (err error) {
		e.pod, err = s.Joins.Authenticate(ctx.Context(), token)
		return err
	})
	if err != nil {
		return contracts.Principal{}, err
	}
	return e.pod.Principal(), nil
}
