package upgrade_test

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
	"github.com/qilbee-tools/platform/qilbee/service/subscription"
)

// subscriptions leaves a subscriber whose cursor is past a call.
func (s scene) subscriptions() {
	var told atomic.Bool
	ledger := subscription.Subscriber{Name: "ledger", Handle: func(_ context.Context, events []contracts.Event) error {
		if slices.ContainsFunc(events, func(e contracts.Event) bool { return e.Kind == contracts.CallSettled }) {
			told.Store(true)
		}
		return nil
	}}
	events := subscription.Service{Store: s.Config.Store, Log: s.Config.Log}
	must(0, events.Register(s.ctx, []subscription.Subscriber{ledger}))
	ctx, stop := context.WithCancel(s.ctx)
	var jobs sync.WaitGroup
	defer jobs.Wait()
	defer stop()
	jobs.Go(func() { events.Run(ctx) })
	jobs.Go(func() { events.Deliver(ctx, ledger) })
	s.call("subscribed", "divide", `{"a": 6, "b": 3}`)
	sandboxtest.Eventually(s.t, "the subscriber is told", told.Load)
}
