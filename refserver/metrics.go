package refserver

import (
	"context"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/invocation"
	"github.com/qilbee-tools/platform/qilbee/service/callstore"
)

const censusTimeout = 5 * time.Second

var (
	unknownCalls = prometheus.NewDesc(
		"qilbee_unknown_calls", "Calls that are pending_or_unknown past their time to dispatch, on the whole platform.",
		[]string{"tenant", "scope"}, nil,
	)
	unknownAge = prometheus.NewDesc("qilbee_oldest_unknown_call_age_seconds",
		"Age of the oldest such call, or 0.", nil, nil)
	censusUp = prometheus.NewDesc("qilbee_database_up",
		"Whether the unknown calls could be counted.", nil, nil)
	restorePending = prometheus.NewDesc("qilbee_restore_pending",
		"Whether new calls are refused because the database was restored.", nil, nil)
	damagedRecords = prometheus.NewDesc("qilbee_damaged_records",
		"Damaged records that this server has met in the last ten minutes.", nil, nil)
	executorUp = prometheus.NewDesc("qilbee_executor_up",
		"Whether an executor in service is healthy, as this server sees it.", []string{"executor"}, nil)
)

// metrics is a prometheus.Collector. No label holds anything that a caller
// without a key, or a tool, can choose.
type metrics struct {
	platform *Platform
	requests *prometheus.CounterVec
	latency  *prometheus.HistogramVec
	calls    *prometheus.CounterVec
}

func newMetrics(p *Platform) metrics {
	return metrics{
		platform: p,
		requests: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "qilbee_requests_total", Help: "API requests that this server answered.",
		}, []string{"operation", "status"}),
		latency: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "qilbee_request_duration_seconds", Help: "Time to answer, with any wait that was asked for.",
			Buckets: prometheus.ExponentialBuckets(0.002, 3, 10),
		}, []string{"operation"}),
		calls: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "qilbee_calls_settled_total", Help: "Calls that this server made final.",
		}, []string{"tenant", "state"}),
	}
}

func (m metrics) answered(operation string, status int, took time.Duration) {
	m.requests.WithLabelValues(operation, strconv.Itoa(status)).Inc()
	m.latency.WithLabelValues(operation).Observe(took.Seconds())
}

func (m metrics) settled(v invocation.Invocation) {
	m.calls.WithLabelValues(v.Tenant, string(v.State)).Inc()
}

func (m metrics) counters() []prometheus.Collector {
	return []prometheus.Collector{m.requests, m.latency, m.calls}
}

func (m metrics) Describe(out chan<- *prometheus.Desc) {
	for _, counter := range m.counters() {
		counter.Describe(out)
	}
	for _, gauge := range []*prometheus.Desc{unknownCalls, unknownAge, censusUp, restorePending, damagedRecords, executorUp} {
		out <- gauge
	}
}

func (m metrics) Collect(out chan<- prometheus.Metric) {
	for _, counter := range m.counters() {
		counter.Collect(out)
	}
	gauge := func(desc *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	gauge(restorePending, oneIf(m.platform.executors.Halted() != nil))
	gauge(damagedRecords, float64(len(m.platform.monitor.Damaged())))
	executors, _ := m.platform.executors.Health()
	for _, e := range executors {
		if e.State == contracts.ExecutorActive || e.State == contracts.ExecutorDraining {
			gauge(executorUp, oneIf(e.Healthy), e.Name)
		}
	}

	ctx, cancel := context.WithTimeout(context.Background(), censusTimeout)
	defer cancel()
	byScope, err := callstore.Calls{Store: m.platform.config.Store}.CountUnknown(ctx)
	gauge(censusUp, oneIf(err == nil))
	if err != nil {
		return // a count that is not known is left out, and is not 0
	}
	var oldest time.Duration
	for in, unknowns := range byScope {
		gauge(unknownCalls, float64(unknowns.Count), in.Tenant, in.Scope)
		oldest = max(oldest, unknowns.OldestAge)
	}
	gauge(unknownAge, oldest.Seconds())
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
