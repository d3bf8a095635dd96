package refserver

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/service/notify"
)

// notifier checks the webhooks, and returns a service for them whose attempts are counted.
func (c Config) notifier(gate access.Gate) (notify.Service, error) {
	if err := notify.Check(c.Webhooks); err != nil {
		return notify.Service{}, err
	}
	attempts := prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "qilbee_webhook_attempts_total", Help: "This server's attempts to deliver a notification.",
	}, []string{"webhook", "outcome"})
	for _, webhook := range c.Webhooks { // an alert on an increase needs the 0 before it
		attempts.WithLabelValues(webhook.Name, string(notify.GivenUp))
	}
	count := func(webhook string, outcome notify.Outcome) { attempts.WithLabelValues(webhook, string(outcome)).Inc() }
	return notify.Service{Gate: gate, Webhooks: c.Webhooks, Attempted: count}, c.Metrics.Register(attempts)
}
