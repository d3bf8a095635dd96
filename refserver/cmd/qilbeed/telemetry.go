package main

import (
	"context"
	"log/slog"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	"go.opentelemetry.io/otel/sdk/trace"

	"github.com/qilbee-tools/platform/refserver/config"
)

func logAsJSON(level slog.Level) {
	slog.SetDefault(slog.New(slog.NewJSONHandler(os.Stderr, &slog.HandlerOptions{Level: level})))
}

// exportTraces sends spans to an OTLP/HTTP collector, if there is one, until stop.
func exportTraces(ctx context.Context, service, endpoint string) (stop func(), err error) {
	if endpoint == "" {
		return func() {}, nil
	}
	// The endpoint is a collector's base URL, or its whole URL for traces.
	const path = "/v1/traces"
	base := strings.TrimSuffix(strings.TrimSuffix(endpoint, "/"), path)
	exporter, err := otlptracehttp.New(ctx, otlptracehttp.WithEndpointURL(base+path))
	if err != nil {
		return nil, err
	}
	// Later sources win, so OTEL_SERVICE_NAME and OTEL_RESOURCE_ATTRIBUTES override the name.
	named := resource.WithAttributes(attribute.String("service.name", service))
	described, err := resource.New(ctx, named, resource.WithFromEnv())
	if err != nil {
		slog.WarnContext(ctx, "read OTEL_RESOURCE_ATTRIBUTES", "error", err)
	}
	provider := trace.NewTracerProvider(trace.WithBatcher(exporter), trace.WithResource(described))
	otel.SetTracerProvider(provider)
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { slog.Warn("export traces", "error", err) }))
	return func() { within(ctx, 5*time.Second, func(ctx context.Context) { _ = provider.Shutdown(ctx) }) }, nil
}

// serveMetrics serves /metrics, if there is an address for it, until stop. It
// has a listener of its own because it names tenants and asks for no key.
func serveMetrics(ctx context.Context, address string) (url string, stop func(), err error) {
	if address == "" {
		return "", func() {}, nil
	}
	listener, err := listen(ctx, address, config.TLS{})
	if err != nil {
		return "", nil, err
	}
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.Handler())
	ctx, stop = context.WithCancel(context.WithoutCancel(ctx))
	go func() {
		if err := listener.serve(ctx, mux, func() {}); err != nil {
			slog.Error("serve metrics", "error", err)
		}
	}()
	return listener.url + "/metrics", stop, nil
}
