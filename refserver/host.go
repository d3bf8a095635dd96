package refserver

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/gateway"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/gateway/httpapi"
	"github.com/qilbee-tools/platform/qilbee/service/subscription"
)

// registerTimeout bounds New's wait for the store, if there are subscribers.
const registerTimeout = 30 * time.Second

// NewCall is what Config.BeforeCall is asked about. The hook returns nil to allow the call, contracts.CallDeclined
// to refuse it, or contracts.Overloaded or contracts.Unavailable to have it tried again. Any other error refuses it too,
// and is only logged. An ID may be asked about more than once until it is reserved, and an allowed call may never run.
type NewCall = gateway.NewCall

// Subscriber is given the settled calls, releases and decisions of every tenant, each at least once.
type Subscriber = subscription.Subscriber

// Client returns a client that acts as a caller, in this process, with no key and no socket. The host
// vouches for the caller, as its Authenticator would, and the rest is as over HTTP. It is cheap to make.
// It needs a server with RoleAPI or RoleGateway, and on either it has every route.
func (p *Platform) Client(caller contracts.Principal) *client.Client {
	caller.Scopes, caller.Capabilities = slices.Clone(caller.Scopes), slices.Clone(caller.Capabilities)
	return client.Embedded(httpapi.As(p.local, caller))
}

func (p *Platform) subscriptions() subscription.Service {
	return subscription.Service{Store: p.config.Store, Log: p.config.Log}
}

// attachHost applies the host's hooks, and returns the worker role's jobs for them.
func (p *Platform) attachHost() ([]func(context.Context), error) {
	p.gateway.BeforeCall = p.config.BeforeCall
	if len(p.config.Subscribers) == 0 {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), registerTimeout)
	defer cancel()
	events := p.subscriptions()
	if err := events.Register(ctx, p.config.Subscribers); err != nil {
		return nil, fmt.Errorf("register the subscribers: %w", err)
	}
	jobs := []func(context.Context){events.Run}
	for _, subscriber := range p.config.Subscribers {
		jobs = append(jobs, func(ctx context.Context) { events.Deliver(ctx, subscriber) })
	}
	return jobs, nil
}
