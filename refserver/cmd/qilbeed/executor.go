package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/qilbee-tools/platform/executor/identity"
	"github.com/qilbee-tools/platform/executor/packages"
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
	// The settings for packages come first on that input.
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
	flags.BoolVar(
		&o.behindProxy,
		"behind-proxy",
		false,
		"serve plain HTTP off loopback, because a proxy in front ends TLS",
	)
	flags.StringVar(&o.otlpEndpoint, "otlp-endpoint", "", "the `URL` of an OTLP/HTTP collector of traces")
	flags.StringVar(
		&o.worker.Python.Interpreter,
		"python",
		"",
		"the `interpreter` for tools (default: /usr/bin/python3, else python3)",
	)
	flags.StringVar(&o.worker.Python.Bwrap, "bwrap", "", "the bubblewrap `program` (default: bwrap)")
	packageFlags(flags, &o.worker.Python.Packages)
	flags.IntVar(
		&o.worker.Slots,
		"slots",
		0,
		"how many calls run at once (default: two busy ones for each core, at least 8, and as many waiting ones as fit in memory)",
	)
	flags.DurationVar(
		&o.worker.Retention,
		"retention",
		worker.DefaultRetention,
		"how long the journal remembers a call, which bounds how old a backup can safely be restored",
	)
	flags.DurationVar(&o.grace, "grace", 30*time.Second, "how long running calls get to finish at shutdown")
	flags.BoolVar(&o.supervised, "supervised", false, "")
	cobra.CheckErr(errors.Join(command.MarkFlagRequired("data"), flags.MarkHidden("supervised")))
	return command
}

func (o executorOptions) run(ctx context.Context) (err error) {
	if err := cmp.Or(
		config.CheckListener(o.listen, o.tls, o.behindProxy),
		config.CheckEndpoint(o.otlpEndpoint),
	); err != nil {
		return err
	}
	if o.supervised {
		if ctx, err = obeySupervisor(ctx, &o.worker.Python.Packages); err != nil {
			return err
		}
	} else {
		logAsJSON(slog.LevelInfo)
		o.worker.Python.Packages = withUserSettings(o.worker.Python.Packages)
	}
	o.worker.Python.CAFile = o.worker.Python.Packages.CAFile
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

func packageFlags(flags *pflag.FlagSet, c *packages.Config) {
	flags.StringVar(
		&c.UV,
		"uv",
		"",
		"the uv `program`, which installs packages (default: the one beside qilbeed, else uv)",
	)
	flags.StringVar(
		&c.Index,
		"index",
		"",
		"the package index's `URL` (default: $UV_DEFAULT_INDEX, which is the place for one with a password, else PyPI)",
	)
	flags.StringVar(
		&c.CAFile,
		"ca-file",
		"",
		"the `file` of authorities that the index and tools' HTTPS are checked by (default: $SSL_CERT_FILE, else the system's)",
	)
	flags.Func(
		"package-cache",
		fmt.Sprintf("the `size` that installed packages may take (default %dGiB)", packages.DefaultMaxBytes>>30),
		func(size string) error {
			found := regexp.MustCompile(`^([1-9]\d{0,5}) ?([KMGT])(?:I?B)?$`).FindStringSubmatch(strings.ToUpper(size))
			if found == nil {
				return errors.New("give a size like 500MiB or 20GiB")
			}
			count, err := strconv.ParseInt(found[1], 10, 64)
			c.MaxBytes = count << (10 * (1 + strings.Index("KMGT", found[2])))
			return err
		},
	)
}

// withUserSettings fills in what the flags left out, from the variables that uv and pip read.
func withUserSettings(c packages.Config) packages.Config {
	c.UV = cmp.Or(c.UV, findUV())
	// uv lets a name come before the URL.
	named := regexp.MustCompile(`^[\w.-]+=`).ReplaceAllString(os.Getenv("UV_DEFAULT_INDEX"), "")
	c.Index = cmp.Or(c.Index, named, os.Getenv("UV_INDEX_URL"), os.Getenv("PIP_INDEX_URL"))
	c.CAFile = cmp.Or(c.CAFile, os.Getenv("SSL_CERT_FILE"))
	for _, variable := range os.Environ() {
		switch name, _, _ := strings.Cut(variable, "="); strings.ToUpper(name) {
		case "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY":
			c.Proxy = append(c.Proxy, variable)
		}
	}
	return c
}

// findUV prefers a uv that came with this program, or with its checkout. It gives "" if there is none.
func findUV() string {
	if program, err := os.Executable(); err == nil {
		for _, relative := range []string{"uv", "../.tools/bin/uv"} {
			path := filepath.Join(filepath.Dir(program), relative)
			// Beside a program in /tmp, anyone could have left one.
			if _, err := exec.LookPath(path); err == nil && sameOwner(path, program) {
				return path
			}
		}
	}
	if path, err := exec.LookPath("uv"); err == nil {
		return path
	}
	return ""
}

func sameOwner(a, b string) bool {
	var first, second syscall.Stat_t
	return syscall.Lstat(a, &first) == nil && syscall.Lstat(b, &second) == nil && first.Uid == second.Uid
}
