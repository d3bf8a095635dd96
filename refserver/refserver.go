// Package refserver composes a platform from a store and a keeper of secrets.
// It links neither: a host picks its own back ends.
package refserver

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"sync"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/problem"
	"github.com/qilbee-tools/platform/executor/remote"
	"github.com/qilbee-tools/platform/gateway"
	"github.com/qilbee-tools/platform/gateway/httpapi"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/fleet"
	"github.com/qilbee-tools/platform/qilbee/publication"
	"github.com/qilbee-tools/platform/qilbee/registry"
	"github.com/qilbee-tools/platform/storage"
)

// Config is what a platform is made of. Store and Secrets are required.
type Config struct {
	Store   storage.Store
	Secrets storage.Secrets
	// Authenticator replaces the platform's own keys.
	Authenticator access.Authenticator
	// Connect replaces HTTP as the way to reach registered executors.
	Connect fleet.Connector
	Log     *slog.Logger
}

// Platform is an http.Handler, with the background work that goes with it.
type Platform struct {
	http.Handler

	store      storage.Store
	directory  access.Directory
	fleet      *fleet.Fleet
	gateway    *gateway.Gateway
	stop       context.CancelFunc
	background sync.WaitGroup
}

// New starts a platform. Call Shutdown before closing its store.
func New(config Config) (*Platform, error) {
	if config.Store == nil || config.Secrets == nil {
		return nil, errors.New("a platform needs a Store and Secrets")
	}
	if config.Connect == nil {
		config.Connect = remote.Connect
	}
	gate := access.Gate{Store: config.Store, Log: cmp.Or(config.Log, slog.Default())}
	p := &Platform{store: config.Store, directory: access.Directory{Gate: gate}, fleet: fleet.New(gate, config.Secrets, config.Connect)}
	if config.Authenticator == nil {
		config.Authenticator = p.directory
	}
	p.gateway = gateway.New(gate, p.fleet)
	tools := registry.Registry{Gate: gate, Fleet: p.fleet}
	publisher := publication.New(tools, p.gateway)

	mux := http.NewServeMux()
	mux.HandleFunc("GET /readyz", p.serveReady)
	mux.Handle("/", httpapi.New(httpapi.Services{
		Authenticator: config.Authenticator, Directory: p.directory, Fleet: p.fleet,
		Registry: tools, Publication: publisher, Gateway: p.gateway, Log: gate.Log,
	}))
	p.Handler = mux

	ctx, stop := context.WithCancel(context.Background())
	p.stop = stop
	for _, run := range []func(context.Context){p.fleet.Run, p.gateway.Run, publisher.Run} {
		p.background.Go(func() { run(ctx) })
	}
	return p, nil
}

// Shutdown stops the background work, refuses new calls, and follows those in
// flight until they settle or ctx ends. Whatever is left, another server finishes.
func (p *Platform) Shutdown(ctx context.Context) {
	p.stop()
	p.gateway.Drain(ctx)
	p.background.Wait()
}

// serveReady answers 200 once calls can run.
func (p *Platform) serveReady(w http.ResponseWriter, r *http.Request) {
	_, err := p.store.Now(r.Context())
	switch {
	case err != nil:
		problem.From(contracts.Unavailable.Retryf("the database is unavailable")).ServeHTTP(w, r)
	case !p.fleet.Ready():
		problem.From(contracts.NoExecutor.Retryf("no executor is available")).ServeHTTP(w, r)
	default:
		_, _ = w.Write([]byte("ready\n"))
	}
}
