package chaos_test

import (
	"context"
	"io"
	"math/rand/v2"
	"net/http"
	"path"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/executor/remote"
	"github.com/qilbee-tools/platform/qilbee/quota"
	"github.com/qilbee-tools/platform/refserver"
	"github.com/qilbee-tools/platform/storage"
	"github.com/qilbee-tools/platform/storage/postgres"
	"github.com/qilbee-tools/platform/storage/secretfile"
	"github.com/qilbee-tools/platform/storage/vault"
)

func gatewayPart(ctx context.Context, s settings) http.Handler {
	ledger, connector := openLedger(s.Ledger), remote.NewConnector(nil)
	config := refserver.Config{
		Store:   unreliableStore{must(postgres.Open(ctx, s.Database))},
		Secrets: secretfile.Dir(s.Dir),
		Limits:  quota.Limits{Rate: 1e6, Concurrency: 256, Queue: 1024},
		Connect: func(address, credential string) (executor.Executor, error) {
			client, err := connector.Connect(address, credential)
			if err != nil {
				return nil, err
			}
			return countedClient{client.(remoteExecutor), ledger}, nil
		},
	}
	if s.Vault != "" {
		roots := trusting(s.Certificate)
		connector = remote.NewConnector(roots)
		config.Secrets = must(vault.Open(ctx, vault.Config{
			Address: s.Vault, Roots: roots, Login: vault.Login{TokenFile: s.VaultTokenFile},
		}))
	}
	platform := must(refserver.New(config))
	must(0, platform.TrustOperatorToken(ctx, s.Token))
	return proxy{wire{platform, ledger}, ledger}
}

// unreliableStore embeds the concrete store, so that the platform finds all that it can do.
type unreliableStore struct{ *postgres.Store }

func (s unreliableStore) Now(ctx context.Context) (time.Time, error) {
	now, err := s.Store.Now(ctx)
	return now.Add(turned.Load().Skew), err
}

func (s unreliableStore) Commit(ctx context.Context, change storage.Change) error {
	err := s.Store.Commit(ctx, change)
	if err == nil && rand.Float64() < turned.Load().Lies {
		return io.ErrUnexpectedEOF
	}
	return err
}

type remoteExecutor interface {
	executor.Executor
	executor.FileStore
	executor.EventSource
}

// countedClient notes every dispatch that leaves a gateway, whether or not it arrives.
type countedClient struct {
	remoteExecutor
	ledger ledger
}

func (c countedClient) Dispatch(ctx context.Context, d executor.Dispatch) (contracts.Report, error) {
	c.ledger.note(dispatched, path.Base(d.Ticket.Operation), "")
	return c.remoteExecutor.Dispatch(ctx, d)
}
