package httpapi

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"runtime/debug"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humabunrouter"
	"github.com/uptrace/bunrouter"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/internal/tracing"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/service/join"
)

// exchange is what the middleware learns of a request.
type exchange struct {
	caller contracts.Principal
	// pod is set only for joinPath.
	pod  join.Caller
	code contracts.Code
	// unlogged keeps a flood of requests with no valid key from filling the log.
	unlogged bool
	request  bunrouter.Request
	writer   http.ResponseWriter
}

type exchangeKey struct{}

func exchangeOf(ctx context.Context) *exchange {
	e, _ := ctx.Value(exchangeKey{}).(*exchange)
	return e
}

// observe traces, counts and logs a request. It records nothing that the
// caller wrote: not the path, the body or a refusal's message.
func (s *server) observe(ctx huma.Context, next func(huma.Context)) {
	request, writer := humabunrouter.Unwrap(ctx)
	start, operation, e := time.Now(), ctx.Operation().OperationID, &exchange{request: request, writer: writer}
	traced := tracing.Extract(
		ctx.Context(),
		http.Header{"Traceparent": {ctx.Header("Traceparent")}, "Tracestate": {ctx.Header("Tracestate")}},
	)
	traced, span := tracing.Start(traced, operation, trace.SpanKindServer)
	defer span.End()
	ctx = huma.WithContext(ctx, context.WithValue(traced, exchangeKey{}, e))
	next(ctx)

	status, took := ctx.Status(), time.Since(start)
	span.SetAttributes(
		attribute.Int("http.response.status_code", status), attribute.String("qilbee.tenant", e.caller.Tenant),
	)
	if status >= http.StatusInternalServerError {
		span.SetStatus(codes.Error, string(e.code))
	}
	s.Answered(operation, status, took)
	if e.unlogged {
		return
	}
	s.Log.InfoContext(
		traced, "request", "operation", operation, "status", status, "code", string(e.code), "ms", took.Milliseconds(),
		"tenant", e.caller.Tenant, "key", e.caller.Key, "trace", span.SpanContext().TraceID().String(),
	)
}

// authenticate runs before the body is read, so a stranger cannot make the server hold one.
func (s *server) authenticate(ctx huma.Context, next func(huma.Context)) {
	e := exchangeOf(ctx.Context())
	var err error
	switch vouched, ok := ctx.Context().Value(vouchedKey{}).(access.Authenticator); {
	case ctx.Operation().Path == joinPath:
		e.caller, err = s.authenticatePod(ctx, e)
	case ok:
		e.caller, err = vouched.Authenticate(ctx.Context(), "")
		// A host's hook gets this context, and a request that it makes with it must not inherit the caller.
		ctx = huma.WithValue(ctx, vouchedKey{}, nil)
	default:
		e.caller, err = s.bearer(ctx)
	}
	if err == nil {
		err = s.Directory.Gate.CheckStanding(ctx.Context(), e.caller)
	}
	if err != nil {
		e.unlogged = errors.Is(err, access.ErrTooManyFailures)
		s.fail(ctx, err)
		return
	}
	next(ctx)
}

// bearer is the caller whose token a request has.
func (s *server) bearer(ctx huma.Context) (caller contracts.Principal, err error) {
	token := bearerToken(ctx)
	err = s.failures.Try(ctx.Context(), ctx.RemoteAddr(), token, func() (err error) {
		if token == "" {
			return contracts.Unauthenticated.Errorf("send a key in the header Authorization: Bearer TOKEN")
		}
		caller, err = s.Authenticator.Authenticate(ctx.Context(), token)
		return err
	})
	return caller, err
}

func bearerToken(ctx huma.Context) string {
	scheme, token, _ := strings.Cut(ctx.Header("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(token)
}

// claimBytes counts a request's body and its reply against its tenant's share of the bytes in flight.
func (s *server) claimBytes(ctx huma.Context, next func(huma.Context)) {
	claimed, end := s.Budget.Open(ctx.Context(), exchangeOf(ctx.Context()).caller.Tenant)
	defer end()
	next(huma.WithContext(ctx, claimed))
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
