package main

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"time"

	"github.com/spf13/cobra"

	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/executor/builtin"
	"github.com/qilbee-tools/platform/executor/identity"
	"github.com/qilbee-tools/platform/executor/remote"
	"github.com/qilbee-tools/platform/executor/worker"
	"github.com/qilbee-tools/platform/refserver/config"
)

type executorOptions struct {
	worker       worker.Config
	runner       builtin.Config
	listen       string
	tls          config.TLS
	behindProxy  bool
	otlpEndpoint string
	grace        time.Duration
	joiner       joiner
	// supervised ends the executor with its standard input, and so with its parent.
	// The settings of its runners come first on that input.
	supervised bool
}

func executorCommand() *cobra.Command {
	var o executorOptions
	command := &cobra.Command{
		Use:   "executor --data DIR",
		Short: "Run tools in a sandbox, for the gateways that hold its credential",
		Args:  cobra.NoArgs,
		RunE:  func(command *cobra.Command, _ []string) error { return o.run(command.Context()) },
	}
	flags := command.Flags()
	flags.StringVar(&o.worker.Dir, "data", "", "the `folder` for its journal, signing key and credentials")
	flags.StringVar(&o.listen, "listen", "127.0.0.1:7471", "the `address` to listen on")
	flags.StringVar(&o.tls.CertFile, "tls-cert", "", "its certificate `file`, which is needed off loopback")
	flags.StringVar(&o.tls.KeyFile, "tls-key", "", "the certificate's key `file`")
	flags.BoolVar(&o.behindProxy, "behind-proxy", false,
		"serve plain HTTP off loopback, because a proxy in front ends TLS")
	flags.StringVar(&o.otlpEndpoint, "otlp-endpoint", "", "the `URL` of an OTLP/HTTP collector of traces")
	runnerFlags(flags, &o.runner)
	flags.StringVar(&o.runner.Bwrap.Program, "bwrap", "", "the bubblewrap `program` (default: bwrap)")
	packageFlags(flags, &o.runner.Python.Packages)
	flags.IntVar(&o.worker.Slots, "slots", 0,
		"how many calls run at once (default: two busy ones for each core, at least 8, "+
			"and as many waiting ones as fit in memory)")
	flags.DurationVar(&o.worker.Retention, "retention", worker.DefaultRetention,
		"how long the journal remembers a call, which bounds how old a backup can safely be restored")
	flags.DurationVar(&o.grace, "grace", 30*time.Second,
		"how long a shutdown may take, to finish the calls that were placed on it")
	o.joiner.addFlags(flags)
	flags.BoolVar(&o.supervised, "supervised", false, "")
	cobra.CheckErr(errors.Join(command.MarkFlagRequired("data"), flags.MarkHidden("supervised")))
	return command
}

func (o *executorOptions) run(ctx context.Context) (err error) {
	if err := config.CheckListener(o.listen, o.tls, o.behindProxy); err != nil {
		return err
	}
	if err := config.CheckEndpoint(o.otlpEndpoint); err != nil {
		return err
	}
	retention := cmp.Or(o.worker.Retention, worker.DefaultRetention)
	if err := o.joiner.prepare(identity.Dir(o.worker.Dir), retention); err != nil {
		return err
	}
	if o.supervised {
		if ctx, err = attachToSupervisor(ctx, &o.runner); err != nil {
			return err
		}
	} else {
		logAsJSON(slog.LevelInfo)
		o.runner.Python.Packages = withUserSettings(o.runner.Python.Packages)
	}
	o.runner.Dir, o.worker.CAFile = o.worker.Dir, o.runner.Python.Packages.CAFile
	o.runner.Node.Packages.MaxBytes = o.runner.Python.Packages.MaxBytes
	stopTracing, err := exportTraces(ctx, "qilbeed-executor", o.otlpEndpoint)
	if err != nil {
		return err
	}
	defer stopTracing()
	// First, since an executor that is still stopping shares this one's cgroup and packages.
	if o.worker.Lock, err = worker.LockDir(ctx, o.worker.Dir); err != nil {
		return err
	}
	defer o.worker.Lock.Close()
	runners, err := builtin.All(ctx, o.runner)
	if err != nil {
		return err
	}
	defer runners.Close()
	logMissing(ctx, runners.Missing...)
	cgroups := runners.First.Enforcement().Memory == executor.MemoryByCgroups
	slog.InfoContext(ctx, "the sandbox works", "runtime", runners.First.Runtime().Name, "cgroups", cgroups)
	o.worker.Runner, o.worker.OtherRunners = runners.First, runners.Others
	w, err := worker.Open(ctx, o.worker)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, w.Close()) }()
	info, err := w.Info(ctx)
	if err != nil {
		return err
	}
	listener, err := listen(ctx, o.listen, o.tls)
	if err != nil {
		return err
	}
	if err := announce(announcement{URL: listener.url, PublicKey: info.PublicKey}); err != nil {
		return err
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	mux.HandleFunc("GET /readyz", o.readiness(ctx))
	mux.Handle("/", remote.Handler(w, identity.Dir(o.worker.Dir).Accepts, slog.Default()))
	go o.joiner.run(ctx)
	return listener.serve(ctx, mux, func() { w.Stop(context.WithoutCancel(ctx), o.grace) })
}

// readiness needs no credential, so it gives no cause of a refused join.
func (o *executorOptions) readiness(running context.Context) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		switch {
		case running.Err() != nil:
			http.Error(w, "the executor is shutting down", http.StatusServiceUnavailable)
		case o.joiner.pending():
			http.Error(w, "the executor has not joined yet: see its log", http.StatusServiceUnavailable)
		default:
			_, _ = io.WriteString(w, "ok\n")
		}
	}
}
