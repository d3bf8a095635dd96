package main

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"syscall"

	"github.com/qilbee-tools/platform/conformance/internal/programs"
	"github.com/qilbee-tools/platform/gateway/client"
)

// server is the built qilbeed dev, with its executor, on a database of its own.
type server struct {
	programs.Dev
	db     *database
	client *client.Client
	bin    programs.Bin
	// executor and postgres are the IDs of processes.
	executor, postgres int
}

func (b *bench) startServer(ctx context.Context, flags ...string) (*server, error) {
	db, err := b.newDatabase(ctx)
	if err != nil {
		return nil, err
	}
	dir, err := b.tempDir()
	if err != nil {
		return nil, err
	}
	bin := programs.Bin(b.bin)
	flags = append(flags, "--database", db.url.String(), "--python", interpreter(ctx))
	dev, err := bin.Dev(ctx, os.Stderr, dir, flags...)
	if err != nil {
		return nil, err
	}
	b.afterGroup(func() error { return dev.Stop(syscall.SIGTERM) })
	s := &server{Dev: dev, db: db, bin: bin}
	if err := s.findProcesses(ctx); err != nil {
		return nil, err
	}
	s.client, err = client.New(s.connection(s.Token))
	return s, err
}

// connection never repeats a request, so that a refusal is an error and not a slow answer.
func (s *server) connection(token string) client.Config {
	return client.Config{URL: s.URL, Token: token, Patience: 1}
}

// busyTenants is one for every two cores, since dev has no setting for a tenant's limits.
func busyTenants() int { return (runtime.NumCPU() + 1) / 2 }

// tenants ships a tool to some new tenants.
func (s *server) tenants(
	ctx context.Context,
	t tool,
	n int,
) (keys []client.Config, clients []*client.Client, err error) {
	for i := range n {
		key, err := s.client.CreateTenant(ctx, fmt.Sprint("bench-", i))
		if err != nil {
			return nil, nil, err
		}
		c, err := client.New(s.connection(key.Token))
		if err != nil {
			return nil, nil, err
		}
		if err := t.ship(ctx, c); err != nil {
			return nil, nil, err
		}
		keys, clients = append(keys, s.connection(key.Token)), append(clients, c)
	}
	return keys, clients, nil
}

func (s *server) party(name string, do operation) party {
	return party{name: name, do: do, catchUp: s.db.catchUp, server: s}
}
