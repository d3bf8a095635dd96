package e2e_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/qilbee-tools/platform/conformance/internal/cluster"
	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
)

func TestDoctorFindsLimitsForAMistypedTenant(t *testing.T) {
	t.Parallel()
	c := cluster.New(t, bin, "[tenants.acme]\nrate = 5\n[tenants.acmee]\nrate = 5\n")
	must(c.Serve().Client.CreateTenant(t.Context(), "acme"))
	for _, says := range []string{"ok    limits under [tenants.acme]", `FAIL  limits under [tenants.acmee]: there is no tenant "acmee"`} {
		qilbeed(t, false, says, "doctor", "--config", c.ConfigFile)
	}
}

func TestTracesFollowOpenTelemetrysConventions(t *testing.T) {
	t.Parallel()
	var received atomic.Value
	collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		received.Store(r.URL.Path + " " + string(must(io.ReadAll(r.Body))))
	}))
	t.Cleanup(collector.Close)
	server := cluster.New(t, bin, "").Serve(
		"QILBEED_TELEMETRY_OTLP_ENDPOINT="+collector.URL+"/otlp/v1/traces", "OTEL_SERVICE_NAME=tools-eu",
		"OTEL_RESOURCE_ATTRIBUTES=deployment.environment=staging", "OTEL_BSP_SCHEDULE_DELAY=10",
	)
	must(server.Client.Me(t.Context()))
	sandboxtest.Eventually(t, "a span arrives", func() bool { return received.Load() != nil })
	got := received.Load().(string)
	if !strings.HasPrefix(got, "/otlp/v1/traces ") || !strings.Contains(got, "tools-eu") ||
		!strings.Contains(got, "staging") {
		t.Errorf("the collector got %q", got)
	}
}
