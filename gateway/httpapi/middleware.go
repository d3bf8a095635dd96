package httpapi

import (
	"context"
	"fmt"
	"runtime/debug"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/qilbee-tools/platform/contracts"
)

type callerKey struct{}

func caller(ctx context.Context) contracts.Principal {
	principal, _ := ctx.Value(callerKey{}).(contracts.Principal)
	return principal
}

// authenticate runs before the body is read, so a stranger cannot make the server hold one.
func (s *server) authenticate(ctx huma.Context, next func(huma.Context)) {
	scheme, token, _ := strings.Cut(ctx.Header("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") || token == "" {
		s.fail(ctx, contracts.Unauthenticated.Errorf("send a key in the header Authorization: Bearer TOKEN"))
		return
	}
	principal, err := s.Authenticator.Authenticate(ctx.Context(), strings.TrimSpace(token))
	if err != nil {
		s.fail(ctx, err)
		return
	}
	next(huma.WithValue(ctx, callerKey{}, principal))
}

// recoverPanics must be inside huma, whose adapter turns a panic into an empty 200.
func (s *server) recoverPanics(ctx huma.Context, next func(huma.Context)) {
	defer func() {
		if cause := recover(); cause != nil {
			s.fail(ctx, fmt.Errorf("panic: %v\n%s", cause, debug.Stack()))
		}
	}()
	next(ctx)
}
