package httpapi

import (
	"context"
	"errors"
	"net/http"
	"os"
	"reflect"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/strictjson"
	"github.com/qilbee-tools/platform/internal/transfer"
	"github.com/qilbee-tools/platform/qilbee/access"
)

// A body may be larger than its content's limit, so that the refusal can name that limit.
const (
	smallBody, pushBody = 1 << 20, 8 << 20
	callBody            = contracts.MaxPayloadBytes + smallBody
	suiteBody           = contracts.MaxSuiteBytes + pushBody
)

// bodyRule says whose body a route reads, and how much of it. Its service still authorises the act in full.
type bodyRule struct {
	limit int
	// action is what a refusal is audited as.
	action string
	anyOf  []contracts.Capability
}

func accept(limit int, action string, anyOf ...contracts.Capability) bodyRule {
	return bodyRule{limit, action, anyOf}
}

// statusError goes with a refusal that is not sent under its code's usual status.
type statusError int

func (s statusError) Error() string { return http.StatusText(int(s)) }

// handleBody is handle for a route with a body. Huma would read and decode that before anyone was authorised.
func handleBody[In, Body, Out any](
	s *server, r route, rule bodyRule, serve func(context.Context, contracts.Principal, *In, Body) (Out, error),
) {
	register(
		s,
		r,
		reflect.TypeFor[Body](),
		func(ctx context.Context, caller contracts.Principal, in *In) (none Out, err error) {
			request := exchangeOf(ctx).request
			text, err := s.readBody(ctx, caller, rule)
			if err != nil {
				transfer.Discard(request.Request)
				return none, err
			}
			body, err := decodeBody[Body](text)
			if err != nil {
				return none, err
			}
			return serve(ctx, caller, in, body)
		},
	)
}

func (s *server) readBody(ctx context.Context, caller contracts.Principal, rule bodyRule) (text []byte, err error) {
	gate, request := s.Directory.Gate, exchangeOf(ctx).request
	if scope, scoped := request.Params().Get("scope"); scoped {
		_, err = gate.InScope(ctx, caller, scope, rule.action, rule.anyOf...)
	} else {
		permit := access.Permit{In: contracts.Namespace{Tenant: caller.Tenant}, Caller: caller, Action: rule.action}
		err = gate.Require(ctx, permit, rule.anyOf...)
	}
	if err != nil {
		return nil, err
	}
	return receive(ctx, request.Request, rule.limit)
}

func receive(ctx context.Context, request *http.Request, limit int) ([]byte, error) {
	text, err := transfer.Read(ctx, request.Body, lengthOf(request), limit)
	switch _, refused := errors.AsType[*contracts.Error](err); {
	case refused:
		return nil, err
	case errors.Is(err, os.ErrDeadlineExceeded):
		return nil, errors.Join(
			contracts.InvalidRequest.Errorf("the body took over a minute to arrive"),
			statusError(http.StatusRequestTimeout),
		)
	case err != nil:
		return nil, contracts.Unavailable.Retryf("the body was cut short")
	case len(text) == 0:
		return nil, contracts.InvalidRequest.Errorf("this route needs a body")
	}
	return text, nil
}

// lengthOf is -1 if it is not known. A request that was made in this process says that with 0.
func lengthOf(r *http.Request) int64 {
	if r.ContentLength == 0 && r.Body != http.NoBody {
		return -1
	}
	return r.ContentLength
}

func decodeBody[Body any](text []byte) (body Body, err error) {
	switch into := any(&body).(type) {
	case *contracts.CallRequest:
		err = strictjson.UnmarshalWithInput(text, into, &into.Input)
	case *contracts.OutsideCallRequest:
		err = strictjson.UnmarshalWithInput(text, into, &into.Input)
	default:
		err = strictjson.UnmarshalBounded(text, into)
	}
	if err != nil && !errors.Is(err, contracts.LimitExceeded) {
		err = errors.Join(contracts.InvalidRequest.Errorf("body: %v", err), statusError(http.StatusUnprocessableEntity))
	}
	return body, err
}
