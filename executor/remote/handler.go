package remote

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"strconv"
	"strings"

	"go.opentelemetry.io/otel/trace"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/problem"
	"github.com/qilbee-tools/platform/contracts/strictjson"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/internal/tracing"
	"github.com/qilbee-tools/platform/internal/transfer"
)

// Handler serves an executor to callers that present a credential which it accepts. It
// bounds the bytes of requests and replies in flight, and drops a peer that stalls.
func Handler(e executor.Executor, accepts func(credential string) bool, log *slog.Logger) http.Handler {
	s := &server{mux: http.NewServeMux(), log: log}
	route(s, pathInfo, func(ctx context.Context, _ nothing) (executor.Info, error) { return e.Info(ctx) })
	route(s, pathDescribe, e.Describe)
	route(s, pathDispatch, serveDispatch(e))
	route(s, pathStatus, e.Status)
	route(s, pathCancel, e.Cancel)
	route(s, pathAnswer, func(ctx context.Context, answer executor.Answer) (nothing, error) {
		return nothing{}, e.Answer(ctx, answer)
	})
	route(s, pathUnacknowledged, func(ctx context.Context, r unacknowledgedRequest) (unacknowledgedReply, error) {
		tickets, err := e.Unacknowledged(ctx, r.After)
		return unacknowledgedReply{tickets}, err
	})
	route(s, pathAcknowledge, func(ctx context.Context, acknowledgement executor.Acknowledgement) (nothing, error) {
		return nothing{}, e.Acknowledge(ctx, acknowledgement)
	})
	route(s, pathRecall, e.Recall)
	if store, ok := e.(executor.FileStore); ok {
		s.routeFiles(store)
	}
	if source, ok := e.(executor.EventSource); ok {
		route(s, pathEvents, source.Events)
	}
	if drainer, ok := e.(executor.Drainer); ok {
		route(s, pathCheckIn, drainer.CheckIn)
	}

	return transfer.WithDeadlines(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		credential, bearer := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
		if !bearer || !accepts(credential) {
			refusal := contracts.Unauthenticated.Errorf("the executor does not accept this credential")
			problem.From(refusal).ServeHTTP(w, r)
			return
		}
		s.mux.ServeHTTP(w, r)
	}))
}

type server struct {
	mux *http.ServeMux
	log *slog.Logger
	// inFlight is shared by path, so that dispatches cannot keep out the answers and results which end calls.
	inFlight transfer.Budget
}

// route serves a method whose request and reply are JSON.
func route[Request, Reply any](s *server, path string, method func(context.Context, Request) (Reply, error)) {
	s.handle(path, func(ctx context.Context, w http.ResponseWriter, r *http.Request) error {
		request, err := readRequest[Request](ctx, r)
		if err != nil {
			return err
		}
		reply, err := method(ctx, request)
		if err != nil {
			return err
		}
		return writeReply(ctx, w, reply)
	})
}

// handle turns an error into a refusal. serve must not have written anything by then.
func (s *server) handle(path string, serve func(context.Context, http.ResponseWriter, *http.Request) error) {
	s.mux.HandleFunc("POST "+path, func(w http.ResponseWriter, r *http.Request) {
		ctx, release := s.inFlight.Open(r.Context(), path)
		defer release()
		ctx, span := tracing.Continue(tracing.Extract(ctx, r.Header), "serve "+path, trace.SpanKindServer)
		defer span.End()
		if err := serve(ctx, w, r); err != nil {
			refusal := problem.From(err)
			if refusal.Code == contracts.Internal && r.Context().Err() == nil {
				s.log.ErrorContext(r.Context(), "request failed", "path", path, "error", err)
			}
			refusal.ServeHTTP(w, r)
		}
	})
}

func readRequest[Request any](ctx context.Context, r *http.Request) (request Request, _ error) {
	body, err := transfer.Read(ctx, r.Body, r.ContentLength, maxMessage)
	if errors.Is(err, contracts.Overloaded) {
		transfer.Discard(r)
		return request, err
	}
	if err == nil && strictjson.UnmarshalKnown(body, &request) {
		return request, nil
	}
	if err == nil {
		err = strictjson.UnmarshalInPlace(body, &request)
	}
	if err != nil {
		return request, contracts.InvalidRequest.Errorf("the request cannot be read: %v", err)
	}
	if d, isDispatch := any(&request).(*executor.Dispatch); isDispatch {
		err = checkClosed(body, d)
	}
	return request, err
}

func writeReply(ctx context.Context, w http.ResponseWriter, reply any) error {
	parts, err := strictjson.MarshalParts(reply)
	if err != nil {
		return err
	}
	if err := transfer.Resize(ctx, parts.Len()); err != nil {
		return err
	}
	w.Header().Set("Content-Type", jsonType)
	w.Header().Set("Content-Length", strconv.Itoa(parts.Len()))
	for _, part := range parts {
		_, _ = w.Write(part)
	}
	return nil
}
