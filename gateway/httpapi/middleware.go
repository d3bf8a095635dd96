package httpapi

import (
	"context"
	"fmt"
	"net/http"
	"runtime/debug"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/tracing"
)

// exchange is what the middleware learns of a request.
type exchange struct {
	caller contracts.Principal
	code   contracts.Code
}

type exchangeKey struct{}

func exchangeOf(ctx context.Context) *exchange {
	e, _ := ctx.Value(exchangeKey{}).(*exchange)
	return e
}

// observe traces, counts and logs a request. It records nothing that the
// caller wrote: not the path, the body or a refusal's message.
func (s *server) observe(ctx huma.Context, next func(huma.Context)) {
	start, operation, e := time.Now(), ctx.Operation().OperationID, new(exchange)
	traced := tracing.Extract(ctx.Context(), http.Header{"Traceparent": {ctx.Header("Traceparent")}, "Tracestate": {ctx.Header("Tracestate")}})
	traced, span := tracing.Start(traced, operation, trace.SpanKindServer)
	defer span.End()
	ctx = huma.WithContext(ctx, context.WithValue(traced, exchangeKey{}, e))
	next(ctx)

	status, took := ctx.Status(), time.Since(start)
	span.SetAttributes(attribute.Int("http.response.status_code", status), attribute.String("qilbee.tenant", e.caller.Tenant))
	if status >= http.StatusInternalServerError {
		span.SetStatus(codes.Error, string(e.code))
	}
	s.Answered(operation, status, took)
	s.Log.InfoContext(traced, "request", "operation", operation, "status", status, "code", string(e.code), "ms", took.Milliseconds(),
		"tenant", e.caller.Tenant, "key", e.caller.Key, "trace", span.SpanContext().TraceID().String())
}

func (s *server) checkRole(ctx huma.Context, next func(huma.Context)) {
	role, served := "api", s.Rest
	if strings.HasPrefix(ctx.Operation().Path, inScope+"/invocations") {
		role, served = "gateway", s.Calls
	}
	if !served {
		s.fail(ctx, contracts.Misdirected.Errorf("this route needs a server with the %s role", role))
		return
	}
	next(ctx)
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
	exchangeOf(ctx.Context()).caller = principal
	next(ctx)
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
