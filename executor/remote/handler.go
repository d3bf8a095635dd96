package remote

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"strings"

	"go.opentelemetry.io/otel/trace"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/problem"
	"github.com/qilbee-tools/platform/contracts/strictjson"
	"github.com/qilbee-tools/platform/contracts/tracing"
	"github.com/qilbee-tools/platform/executor"
)

// Handler serves an executor to callers that present a credential which it accepts.
func Handler(e executor.Executor, accepts func(credential string) bool, log *slog.Logger) http.Handler {
	mux := http.NewServeMux()
	route(mux, log, pathInfo, func(ctx context.Context, _ nothing) (executor.Info, error) { return e.Info(ctx) })
	route(mux, log, pathDescribe, e.Describe)
	route(mux, log, pathDispatch, e.Dispatch)
	route(mux, log, pathStatus, e.Status)
	route(mux, log, pathCancel, e.Cancel)
	route(mux, log, pathAnswer, func(ctx context.Context, answer executor.Answer) (nothing, error) {
		return nothing{}, e.Answer(ctx, answer)
	})
	route(mux, log, pathUnacknowledged, func(ctx context.Context, r unacknowledgedRequest) (unacknowledgedReply, error) {
		tickets, err := e.Unacknowledged(ctx, r.After)
		return unacknowledgedReply{tickets}, err
	})
	route(mux, log, pathAcknowledge, func(ctx context.Context, acknowledgement executor.Acknowledgement) (nothing, error) {
		return nothing{}, e.Acknowledge(ctx, acknowledgement)
	})
	route(mux, log, pathRecall, e.Recall)

	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if credential, bearer := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer "); !bearer || !accepts(credential) {
			problem.From(contracts.Unauthenticated.Errorf("the executor does not accept this credential")).ServeHTTP(w, r)
			return
		}
		mux.ServeHTTP(w, r)
	})
}

func route[Request, Reply any](mux *http.ServeMux, log *slog.Logger, path string, method func(context.Context, Request) (Reply, error)) {
	answer := func(w http.ResponseWriter, r *http.Request) ([]byte, error) {
		var request Request
		body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxMessage))
		if err == nil {
			err = strictjson.Unmarshal(body, &request)
		}
		if err != nil {
			return nil, contracts.InvalidRequest.Errorf("the request cannot be read: %v", err)
		}
		ctx, span := tracing.Continue(tracing.Extract(r.Context(), r.Header), "serve "+path, trace.SpanKindServer)
		defer span.End()
		reply, err := method(ctx, request)
		if err != nil {
			return nil, err
		}
		return strictjson.Marshal(reply)
	}
	mux.HandleFunc("POST "+path, func(w http.ResponseWriter, r *http.Request) {
		body, err := answer(w, r)
		if err != nil {
			refusal := problem.From(err)
			if refusal.Code == contracts.Internal && r.Context().Err() == nil {
				log.ErrorContext(r.Context(), "request failed", "path", path, "error", err)
			}
			refusal.ServeHTTP(w, r)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(body)
	})
}
