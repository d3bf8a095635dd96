package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/qilbee-tools/platform/executor/remote"
	"github.com/qilbee-tools/platform/executor/worker"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/storage"
	"github.com/qilbee-tools/platform/storage/secretfile"
)

// credentialFile, in an executor's data folder, holds what gateways must present.
const credentialFile = "credential"

// announcement is the one line that an executor prints, once it is ready.
type announcement struct {
	URL       string `json:"url"`
	PublicKey string `json:"public_key"`
}

type executorOptions struct {
	worker worker.Config
	listen string
	grace  time.Duration
	// supervised ends the executor with its standard input, and so with its parent.
	supervised bool
}

func executorCommand() *cobra.Command {
	var o executorOptions
	command := &cobra.Command{
		Use: "executor --data DIR", Short: "Run tools in a sandbox, for the gateways that hold its credential", Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return o.run(command.Context()) },
	}
	flags := command.Flags()
	flags.StringVar(&o.worker.Dir, "data", "", "the `folder` for its journal, signing key and credential")
	flags.StringVar(&o.listen, "listen", "127.0.0.1:7471", "the `address` to listen on")
	flags.StringVar(&o.worker.Python.Interpreter, "python", "", "the `interpreter` for tools (default: /usr/bin/python3, else python3)")
	flags.StringVar(&o.worker.Python.Bwrap, "bwrap", "", "the bubblewrap `program` (default: bwrap)")
	flags.IntVar(&o.worker.Slots, "slots", 0, "how many calls run at once (default: two for each core, and at least 8)")
	flags.DurationVar(&o.grace, "grace", 30*time.Second, "how long running calls get to finish at shutdown")
	flags.BoolVar(&o.supervised, "supervised", false, "")
	cobra.CheckErr(errors.Join(command.MarkFlagRequired("data"), flags.MarkHidden("supervised")))
	return command
}

func (o executorOptions) run(ctx context.Context) (err error) {
	if host, _, _ := net.SplitHostPort(o.listen); !remote.IsLoopback(host) {
		return fmt.Errorf("%s is not a loopback address, and the executor's credential must not cross a network in the clear", o.listen)
	}
	o.worker.Log = slog.Default()
	if o.supervised {
		var orphaned context.CancelFunc
		ctx, orphaned = context.WithCancel(ctx)
		go func() {
			defer orphaned()
			_, _ = io.Copy(io.Discard, os.Stdin)
		}()
	}
	w, err := worker.Open(ctx, o.worker)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, w.Close()) }()
	credential, errCredential := keepSecret(ctx, secretfile.Dir(o.worker.Dir), credentialFile)
	info, errInfo := w.Info(ctx)
	listener, errListen := new(net.ListenConfig).Listen(ctx, "tcp", o.listen)
	if err := errors.Join(errCredential, errInfo, errListen); err != nil {
		return err
	}
	if err := json.NewEncoder(os.Stdout).Encode(announcement{localURL(listener), info.PublicKey}); err != nil {
		return err
	}
	return serveHTTP(ctx, listener, remote.Handler(w, credential, o.worker.Log), o.worker.Log, func() {
		grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), o.grace)
		defer cancel()
		w.Drain(grace)
	})
}

// keepSecret returns a secret, after making it up if there is none.
func keepSecret(ctx context.Context, secrets storage.Secrets, name string) (string, error) {
	secret, err := secrets.Get(ctx, name)
	if errors.Is(err, storage.ErrNotFound) {
		secret = access.NewToken()
		err = secrets.Put(ctx, name, secret)
	}
	return secret, err
}
