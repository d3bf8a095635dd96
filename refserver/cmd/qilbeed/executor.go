package main

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/qilbee-tools/platform/executor/identity"
	"github.com/qilbee-tools/platform/executor/remote"
	"github.com/qilbee-tools/platform/executor/worker"
	"github.com/qilbee-tools/platform/refserver/config"
)

type executorOptions struct {
	worker       worker.Config
	listen       string
	tls          config.TLS
	behindProxy  bool
	otlpEndpoint string
	grace        time.Duration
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
	flags.StringVar(&o.worker.Dir, "data", "", "the `folder` for its journal, signing key and credentials")
	flags.StringVar(&o.listen, "listen", "127.0.0.1:7471", "the `address` to listen on")
	flags.StringVar(&o.tls.CertFile, "tls-cert", "", "its certificate `file`, which is needed off loopback")
	flags.StringVar(&o.tls.KeyFile, "tls-key", "", "the certificate's key `file`")
	flags.BoolVar(&o.behindProxy, "behind-proxy", false, "serve plain HTTP off loopback, because a proxy in front ends TLS")
	flags.StringVar(&o.otlpEndpoint, "otlp-endpoint", "", "the `URL` of an OTLP/HTTP collector of traces")
	flags.StringVar(&o.worker.Python.Interpreter, "python", "", "the `interpreter` for tools (default: /usr/bin/python3, else python3)")
	flags.StringVar(&o.worker.Python.Bwrap, "bwrap", "", "the bubblewrap `program` (default: bwrap)")
	flags.IntVar(&o.worker.Slots, "slots", 0, "how many calls run at once (default: two for each core, and at least 8)")
	flags.DurationVar(&o.grace, "grace", 30*time.Second, "how long running calls get to finish at shutdown")
	flags.BoolVar(&o.supervised, "supervised", false, "")
	cobra.CheckErr(errors.Join(command.MarkFlagRequired("data"), flags.MarkHidden("supervised")))
	return command
}

func (o executorOptions) run(ctx context.Context) (err error) {
	if err := cmp.Or(config.CheckListener(o.listen, o.tls, o.behindProxy), config.CheckEndpoint(o.otlpEndpoint)); err != nil {
		return err
	}
	if o.supervised {
		slog.SetLogLoggerLevel(slog.LevelWarn)
		var orphaned context.CancelFunc
		ctx, orphaned = context.WithCancel(ctx)
		go func() {
			defer orphaned()
			_, _ = io.Copy(io.Discard, os.Stdin)
		}()
	} else {
		logAsJSON(slog.LevelInfo)
	}
	stopTracing, err := exportTraces(ctx, "qilbeed-executor", o.otlpEndpoint)
	if err != nil {
		return err
	}
	defer stopTracing()
	w, err := worker.Open(ctx, o.worker)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, w.Close()) }()
	info, errInfo := w.Info(ctx)
	listener, errListen := listen(ctx, o.listen, o.tls)
	if err := cmp.Or(errInfo, errListen); err != nil {
		return err
	}
	if err := announce(announcement{URL: listener.url, PublicKey: info.PublicKey}); err != nil {
		return err
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	mux.Handle("/", remote.Handler(w, identity.Dir(o.worker.Dir).Accepts, slog.Default()))
	return listener.serve(ctx, mux, func() { within(ctx, o.grace, w.Drain) })
}
