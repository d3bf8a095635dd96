package refserver

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/invocation"
	"github.com/qilbee-tools/platform/qilbee/service/callstore"
	"github.com/qilbee-tools/platform/qilbee/service/executorstore"
	"github.com/qilbee-tools/platform/storage"
)

// collectTimeout is half of the time that Prometheus gives a scrape by default.
const collectTimeout = 5 * time.Second

var (
	unknownCalls = prometheus.NewDesc(
		"qilbee_unknown_calls", "Calls that are pending_or_unknown past their time to dispatch, on the whole platform.",
		[]string{"tenant", "scope"}, nil,
	)
	unknownAge = prometheus.NewDesc("qilbee_oldest_unknown_call_age_seconds",
		"Age of the oldest such call, or 0.", nil, nil)
	databaseUp = prometheus.NewDesc("qilbee_database_up",
		"Whether the unknown calls could be counted.", nil, nil)
	restorePending = prometheus.NewDesc("qilbee_restore_pending",
		"Whether new calls are refused because the database was restored.", nil, nil)
	damagedRecords = prometheus.NewDesc("qilbee_damaged_records",
		"Damaged records that this server has met in the last ten minutes.", nil, nil)
	executorUp = prometheus.NewDesc("qilbee_executor_up",
		"Whether an executor in service is healthy, as this server sees it.", []string{"executor"}, nil)
	executorDraining = prometheus.NewDesc("qilbee_executor_draining",
		"Whether an executor in service has been told to take no new calls.", []string{"executor"}, nil)
	executorHeld = prometheus.NewDesc("qilbee_executor_held_calls",
		"Calls that a healthy executor is running or has queued, for all servers.", []string{"executor"}, nil)
	secretsUp = prometheus.NewDesc("qilbee_secrets_up",
		"Whether this server can read from the keeper of secrets, such as Vault.", nil, nil)
	backgroundDelay = prometheus.NewDesc("qilbee_background_delay_seconds",
		"How long the oldest background work has been due, on the whole platform, or 0.", []string{"work"}, nil)
)

// backgroundWork names the kinds of record that a worker takes up as soon as they are due.
var backgroundWork = map[string]string{
	"feed": "usage_entry", "feed_consumers": "feed_cursor",
	"evaluations": "evaluation", "erasures": "erasure", "retention": "retention",
}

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
	for _, gauge := range []*prometheus.Desc{
		unknownCalls, unknownAge, databaseUp, restorePending, damagedRecords, executorUp, executorDraining,
		executorHeld, secretsUp, backgroundDelay,
	} {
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
	m.collectExecutors(gauge)

	ctx, cancel := context.WithTimeout(context.Background(), collectTimeout)
	defer cancel()
	// Each by itself, so that one which hangs does not make another look down.
	// A figure that is not known is left out, and is not 0.
	var reads sync.WaitGroup
	reads.Go(func() { gauge(secretsUp, oneIf(m.canReadSecrets(ctx))) })
	reads.Go(func() { m.collectUnknownCalls(ctx, gauge) })
	reads.Go(func() { m.collectDelays(ctx, gauge) })
	reads.Wait()
}

type setGauge func(desc *prometheus.Desc, value float64, labels ...string)

func (m metrics) collectExecutors(gauge setGauge) {
	executors, _ := m.platform.executors.Health()
	for _, e := range executors {
		if e.State == contracts.ExecutorActive || e.State == contracts.ExecutorDraining {
			gauge(executorUp, oneIf(e.Healthy), e.Name)
			gauge(executorDraining, oneIf(e.State == contracts.ExecutorDraining), e.Name)
		}
		if e.Held != nil {
			gauge(executorHeld, float64(*e.Held), e.Name)
		}
	}
}

// canReadSecrets asks for a secret that need not exist.
func (m metrics) canReadSecrets(ctx context.Context) bool {
	_, err := m.platform.config.Secrets.Get(ctx, executorstore.CredentialName("any"))
	return err == nil || errors.Is(err, storage.ErrNotFound)
}

func (m metrics) collectUnknownCalls(ctx context.Context, gauge setGauge) {
	byScope, err := callstore.Calls{Store: m.platform.config.Store}.CountUnknown(ctx)
	gauge(databaseUp, oneIf(err == nil))
	if err != nil {
		return
	}
	var oldest time.Duration
	for in, unknowns := range byScope {
		gauge(unknownCalls, float64(unknowns.Count), in.Tenant, in.Scope)
		oldest = max(oldest, unknowns.OldestAge)
	}
	gauge(unknownAge, oldest.Seconds())
}

// collectDelays reads the database and not this server's jobs, so that it also tells when no worker runs.
func (m metrics) collectDelays(ctx context.Context, gauge setGauge) {
	store := m.platform.config.Store
	now, err := store.Now(ctx)
	if err != nil {
		return
	}
	for work, kind := range backgroundWork {
		oldest, err := store.Scan(ctx, storage.Query{Index: storage.ByDue, Kind: kind, DueBy: now, Limit: 1})
		if err != nil {
			return
		}
		var delay time.Duration
		if len(oldest) > 0 {
			delay = now.Sub(oldest[0].Due)
		}
		gauge(backgroundDelay, delay.Seconds(), work)
	}
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
