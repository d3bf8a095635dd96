// Package tracing carries a trace from client to executor, in the W3C
// traceparent header. Spans go to the global OpenTelemetry provider, and never
// hold an input, an output or a secret.
package tracing

import (
	"context"
	"net/http"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
)

// Start begins a span, with attributes given as names and values in turn.
func Start(ctx context.Context, name string, kind trace.SpanKind, attributes ...string) (context.Context, trace.Span) {
	pairs := make([]attribute.KeyValue, 0, len(attributes)/2)
	for i := 1; i < len(attributes); i += 2 {
		pairs = append(pairs, attribute.String("qilbee."+attributes[i-1], attributes[i]))
	}
	tracer := otel.Tracer("github.com/qilbee-tools/platform")
	return tracer.Start(ctx, name, trace.WithSpanKind(kind), trace.WithAttributes(pairs...))
}

// Continue is Start within a trace, and does nothing outside one, so that
// health probes and other housekeeping start none.
func Continue(
	ctx context.Context, name string, kind trace.SpanKind, attributes ...string,
) (context.Context, trace.Span) {
	if !trace.SpanContextFromContext(ctx).IsValid() {
		return ctx, trace.SpanFromContext(ctx)
	}
	return Start(ctx, name, kind, attributes...)
}

// CopyTrace puts the trace of one context into another, for work that outlives a request.
func CopyTrace(from, into context.Context) context.Context {
	return trace.ContextWithSpanContext(into, trace.SpanContextFromContext(from))
}

// Inject adds the context's trace to a request.
func Inject(ctx context.Context, header http.Header) {
	propagation.TraceContext{}.Inject(ctx, propagation.HeaderCarrier(header))
}

// Extract continues the trace of a request.
func Extract(ctx context.Context, header http.Header) context.Context {
	return propagation.TraceContext{}.Extract(ctx, propagation.HeaderCarrier(header))
}
