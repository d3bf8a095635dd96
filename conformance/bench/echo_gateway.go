package main

import (
	"context"
	"net/http/httptest"
	"sync"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor/remote"
	"github.com/qilbee-tools/platform/gateway"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/internal/wait"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/invocation"
	"github.com/qilbee-tools/platform/qilbee/quota"
	"github.com/qilbee-tools/platform/qilbee/service/feed"
	"github.com/qilbee-tools/platform/qilbee/service/files"
	"github.com/qilbee-tools/platform/qilbee/service/placement"
	"github.com/qilbee-tools/platform/qilbee/service/toolsecret"
	"github.com/qilbee-tools/platform/qilbee/service/usage"
	"github.com/qilbee-tools/platform/refserver"
	"github.com/qilbee-tools/platform/storage"
	"github.com/qilbee-tools/platform/storage/postgres"
	"github.com/qilbee-tools/platform/storage/secretfile"
)

// startGateway starts a gateway in this process, with all the background work that calls cause.
func (b *bench) startGateway(ctx context.Context, server contracts.ExecutorRequest) (party, error) {
	db, err := b.newDatabase(ctx)
	if err != nil {
		return party{}, err
	}
	store, err := postgres.Open(ctx, db.url.String())
	if err != nil {
		return party{}, err
	}
	b.afterGroup(store.Close)
	dir, err := b.tempDir()
	if err != nil {
		return party{}, err
	}
	secrets := secretfile.Dir(dir)
	caller, err := releaseEcho(ctx, refserver.Config{Store: store, Secrets: secrets, Log: quiet}, server)
	if err != nil {
		return party{}, err
	}

	gate := access.NewGate(store, quiet)
	executors := placement.New(gate, secrets, remote.NewConnector(nil).Connect, 0)
	unlimited := &quota.Quota{Default: quota.Limits{Concurrency: 2 * echoCallers, Rate: 1e6}}
	g := gateway.New(
		gate, executors, unlimited, toolsecret.Service{Gate: gate, Secrets: secrets},
		files.Service{Gate: gate, Quota: unlimited, Restores: executors}, func(invocation.Invocation) {},
	)
	settled := feed.Feed{
		Store:     store,
		Consumers: map[string]feed.Consumer{"usage": usage.Service{Gate: gate}.Count},
		Log:       quiet,
	}
	running, stop := context.WithCancel(ctx)
	var background sync.WaitGroup
	maintain := func(ctx context.Context) { storage.Maintain(ctx, store, quiet) }
	for _, job := range []func(context.Context){executors.Run, g.Run, settled.Run, maintain} {
		background.Go(func() { job(running) })
	}
	b.afterGroup(func() error {
		g.Drain(ctx)
		stop()
		background.Wait()
		return nil
	})

	call := func(ctx context.Context) error {
		id, question := newID(), newQuestion()
		receipt, err := g.Call(ctx, caller, contracts.DefaultScope, id, echoTool.request(question), 30*time.Second)
		if err != nil {
			return err
		}
		return echoTool.checkReceipt(id, question, receipt)
	}
	// Calls are refused until placement has found the executor.
	_, _ = wait.Poll(ctx, 10*time.Second, 50*time.Millisecond, func() (any, bool, error) {
		return nil, call(ctx) == nil, nil
	})
	return party{name: "Qilbee", do: call, catchUp: db.catchUp}, ctx.Err()
}

// releaseEcho registers the executor and ships the tool through a whole platform, which it then stops.
func releaseEcho(
	ctx context.Context, config refserver.Config, server contracts.ExecutorRequest,
) (caller contracts.Principal, err error) {
	platform, err := refserver.New(config)
	if err != nil {
		return caller, err
	}
	defer platform.Shutdown(ctx)
	api, token := httptest.NewServer(platform), access.NewToken()
	defer api.Close()
	c, err := client.New(client.Config{URL: api.URL, Token: token})
	if err != nil {
		return caller, err
	}
	if err := platform.TrustOperatorToken(ctx, token); err != nil {
		return caller, err
	}
	if err := platform.AdoptExecutor(ctx, "echo", server); err != nil {
		return caller, err
	}
	if err := echoTool.ship(ctx, c); err != nil {
		return caller, err
	}
	return c.Me(ctx)
}
