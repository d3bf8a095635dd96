package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/qilbee-tools/platform/executor/remote"
	"github.com/qilbee-tools/platform/executor/worker"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/refserver"
	"github.com/qilbee-tools/platform/storage"
	"github.com/qilbee-tools/platform/storage/postgres"
	"github.com/qilbee-tools/platform/storage/secretfile"
	"github.com/qilbee-tools/platform/storage/sqlite"
)

// devGrace is how long calls get to finish when dev is asked to stop.
const devGrace = 3 * time.Second

type devOptions struct{ data, listen, database, python string }

func devCommand() *cobra.Command {
	var o devOptions
	command := &cobra.Command{
		Use: "dev", Short: "Run everything, for one person", Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return o.run(command.Context()) },
	}
	flags := command.Flags()
	flags.StringVar(&o.data, "data", "", "the `folder` for all state (default: ~/.qilbee/dev, where qilbee looks)")
	flags.StringVar(&o.listen, "listen", "127.0.0.1:7470", "the `address` to listen on")
	flags.StringVar(&o.database, "database", "", "a PostgreSQL `URL` (default: SQLite in the data folder)")
	flags.StringVar(&o.python, "python", "", "the `interpreter` for tools (default: /usr/bin/python3, else python3)")
	return command
}

func (o devOptions) run(ctx context.Context) error {
	usual, err := client.DevDir()
	if o.data == "" && err != nil {
		return fmt.Errorf("%w: choose a folder with --data", err)
	}
	if o.data, err = filepath.Abs(cmp.Or(o.data, usual)); err != nil {
		return err
	}
	lock, err := worker.LockDir(ctx, o.data)
	if err != nil {
		return err
	}
	defer lock.Close()
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", o.listen)
	if err != nil {
		return fmt.Errorf("%w; choose another address with --listen", err)
	}
	defer listener.Close()
	store, err := o.openStore(ctx)
	if err != nil {
		return err
	}
	defer store.Close()

	secrets := secretfile.Dir(filepath.Join(o.data, "secrets"))
	platform, err := refserver.New(refserver.Config{Store: store, Secrets: secrets})
	if err != nil {
		return err
	}
	shutdown := func() {
		grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), devGrace)
		defer cancel()
		platform.Shutdown(grace)
	}
	defer shutdown()
	stopExecutor, err := superviseExecutor(ctx, platform, filepath.Join(o.data, "executor"), o.python)
	if err != nil {
		return err
	}
	defer stopExecutor()
	if err := o.admit(ctx, platform, secrets, localURL(listener)); err != nil {
		return err
	}
	o.greet(localURL(listener), o.data == usual)
	return serveHTTP(ctx, listener, platform, slog.Default(), shutdown)
}

type closingStore interface {
	storage.Store
	io.Closer
}

func (o devOptions) openStore(ctx context.Context) (closingStore, error) {
	if o.database != "" {
		return postgres.Open(ctx, o.database)
	}
	return sqlite.Open(ctx, filepath.Join(o.data, "qilbee.db"))
}

// admit gives the person their key. It is saved before it is trusted, so a crash cannot lose it.
func (o devOptions) admit(ctx context.Context, platform *refserver.Platform, secrets storage.Secrets, url string) error {
	token, err := keepSecret(ctx, secrets, "operator-token")
	if err != nil {
		return err
	}
	config, err := json.Marshal(client.Config{URL: url, Token: token})
	return errors.Join(err, platform.TrustOperatorToken(ctx, token), secretfile.Write(filepath.Join(o.data, client.ConfigFile), config))
}

func (o devOptions) greet(url string, usualFolder bool) {
	fmt.Printf("Qilbee is ready at %s, with its data in %s\n", url, o.data)
	if !usualFolder {
		fmt.Printf("For qilbee, set QILBEE_URL and QILBEE_TOKEN from %s\n", filepath.Join(o.data, client.ConfigFile))
	}
	if host, _, _ := net.SplitHostPort(o.listen); !remote.IsLoopback(host) {
		slog.Warn("listening off loopback with plain HTTP: keys cross the network in the clear", "address", o.listen)
	}
}
