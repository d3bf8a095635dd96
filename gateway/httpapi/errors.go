package httpapi

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/problem"
	"github.com/qilbee-tools/platform/storage"
)

// refusal is a problem in the form that huma sends.
type refusal struct{ problem.Problem }

func (r refusal) Error() string           { return r.Detail }
func (r refusal) GetStatus() int          { return r.Status }
func (refusal) ContentType(string) string { return problem.ContentType }

// GetHeaders leaves the content type to ContentType, or huma would send it twice.
func (r refusal) GetHeaders() http.Header {
	header := r.Header()
	header.Del("Content-Type")
	return header
}

// refuse turns any error into one that is safe to send, and logs those that are the server's.
func (s *server) refuse(ctx context.Context, operation string, err error) refusal {
	_, told := errors.AsType[*contracts.Error](storage.ReportDamage(s.Directory.Gate.Store, err))
	if (!told || errors.Is(err, storage.ErrUnavailable)) && ctx.Err() == nil {
		s.Log.ErrorContext(ctx, "request failed", "operation", operation, "error", err)
	}
	switch {
	case told:
	case errors.Is(err, storage.ErrUnknown):
		err = contracts.OutcomeUnknown.Retryf(
			"the database did not confirm the change; repeat the request to learn whether it was made",
		)
	case errors.Is(err, storage.ErrCorrupt):
		err = contracts.Internal.Errorf(
			"a stored record is damaged, which no retry mends: an operator must run qilbeed check",
		)
	case errors.Is(err, storage.ErrFull):
		err = &contracts.Error{
			Code:       contracts.DiskFull,
			Message:    "the database's disk is full, so this request changed nothing",
			RetryAfter: time.Minute,
		}
	case errors.Is(err, storage.ErrUnavailable):
		err = contracts.Unavailable.Retryf("the database is unavailable")
	}
	sent := problem.From(err)
	if status, ok := errors.AsType[statusError](err); ok {
		sent.Status, sent.Title = int(status), status.Error()
	}
	exchangeOf(ctx).code = sent.Code
	return refusal{sent}
}

// fail answers from middleware, where there is no handler to return an error.
func (s *server) fail(ctx huma.Context, err error) {
	r := s.refuse(ctx.Context(), ctx.Operation().OperationID, err)
	for name, values := range r.Header() {
		ctx.SetHeader(name, values[0])
	}
	ctx.SetStatus(r.Status)
	_ = jsonFormat.Marshal(ctx.BodyWriter(), r.Problem)
}

// restate gives huma's own refusals a code, and drops their echo of the
// request, which may hold a credential. Replacing huma.NewError would do it for
// the host's other APIs too.
func restate(_ huma.Context, _ string, body any) (any, error) {
	model, ok := body.(*huma.ErrorModel)
	if !ok {
		return body, nil
	}
	restated := problem.Problem{
		Title:  model.Title,
		Status: model.Status,
		Code:   contracts.InvalidRequest,
		Detail: model.Detail,
	}
	switch {
	case model.Status >= http.StatusInternalServerError:
		restated.Code, restated.Detail = contracts.Internal, "the request could not be read"
	case len(model.Errors) > 0:
		restated.Detail = model.Errors[0].Location + ": " + model.Errors[0].Message
	}
	return restated, nil
}
