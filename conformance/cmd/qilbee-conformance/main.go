// Command qilbee-conformance checks a running implementation of Qilbee.
package main

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"time"

	"github.com/spf13/cobra"

	"github.com/qilbee-tools/platform/conformance"
	"github.com/qilbee-tools/platform/contracts"
)

var exitStatuses = map[conformance.Status]int{
	conformance.Passed:       0,
	conformance.Failed:       1,
	conformance.HarnessError: 2,
	conformance.Skipped:      3,
}

type options struct {
	target                    conformance.Target
	levels                    []string
	caFile, certFile, keyFile string
	json                      bool
	junit                     string
	// status is the exit status, once a report has been made.
	status int
}

func main() {
	var o options
	command := &cobra.Command{
		Use:   "qilbee-conformance --url URL",
		Short: "Check a running implementation of Qilbee",
		Long: `Check a running implementation of Qilbee, with an operator's key in QILBEE_TOKEN.

A run leaves tenants, profiles and retired executors behind, so use a deployment
made for the purpose. Exit status: 0 passed; 1 a check failed; 2 a harness error
or misuse; 3 a required check was skipped.`,
		Version: contracts.Version(), Args: cobra.NoArgs, SilenceErrors: true, SilenceUsage: true,
		RunE: func(command *cobra.Command, _ []string) error { return o.run(command.Context()) },
	}
	o.register(command)
	command.AddCommand(o.executorCommand())
	command.CompletionOptions.DisableDefaultCmd = true
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	context.AfterFunc(ctx, stop)
	if err := command.ExecuteContext(ctx); err != nil {
		fmt.Fprintln(os.Stderr, "qilbee-conformance:", err)
		o.status = exitStatuses[conformance.HarnessError]
	}
	os.Exit(o.status)
}

func (o *options) register(command *cobra.Command) {
	flags, shared, target := command.Flags(), command.PersistentFlags(), &o.target
	flags.StringVar(&target.URL, "url", "", "a server that has every route")
	flags.StringSliceVar(&target.Replicas, "replica", nil, "the `URL` of a further gateway of the same platform")
	shared.StringVar(&o.caFile, "ca-file", "", "the certificate authorities to trust for the target")
	flags.StringSliceVar(&o.levels, "level", []string{string(conformance.Core)},
		"the `levels` to check: core, python, paired, composition, development, learning, mcp, files, effects, traffic")
	shared.StringSliceVar(&target.Only, "only", nil, "run these `checks`, and skip the rest")
	shared.DurationVar(&target.Patience, "patience", 90*time.Second,
		"how long the target gets to reach a state that it owes")
	flags.StringVar(&target.Executor.Listen, "executor-listen", "127.0.0.1:0",
		"the `address` for the suite's own executor")
	flags.StringVar(&target.Executor.Host, "executor-host", "", "the `name` by which the target reaches it")
	flags.StringVar(&o.certFile, "executor-cert", "", "its certificate `file`, which is needed off loopback")
	flags.StringVar(&o.keyFile, "executor-key", "", "the certificate's key `file`")
	shared.BoolVar(&o.json, "json", false, "print the report as JSON, and progress on standard error")
	shared.StringVar(&o.junit, "junit", "", "also write the report to a JUnit `file`")
	addHookFlags(command, "gateway", &target.Gateway)
	addHookFlags(command, "executor", &target.RealExecutor)
	addHookFlags(command, "database", &target.Database)
	command.MarkFlagsRequiredTogether("executor-cert", "executor-key")
	cobra.CheckErr(command.MarkFlagRequired("url"))
}

func addHookFlags(command *cobra.Command, part string, hooks *conformance.Hooks) {
	command.Flags().Func("kill-"+part, "a shell `command` that crashes the target's "+part,
		func(line string) error { hooks.Kill = shell(line); return nil })
	command.Flags().Func("start-"+part, "a shell `command` that starts it again, and returns",
		func(line string) error { hooks.Start = shell(line); return nil })
	command.MarkFlagsRequiredTogether("kill-"+part, "start-"+part)
}

func shell(line string) func(context.Context) error {
	return func(ctx context.Context) error {
		// A file, not a pipe, which a server started in the background would keep open.
		hook := exec.CommandContext(ctx, "sh", "-c", line)
		hook.Stdout, hook.Stderr = os.Stderr, os.Stderr
		return hook.Run()
	}
}

func (o *options) run(ctx context.Context) error {
	if o.target.Token = os.Getenv("QILBEE_TOKEN"); o.target.Token == "" {
		return errors.New("set QILBEE_TOKEN to a key of the operator's tenant")
	}
	for _, level := range o.levels {
		o.target.Levels = append(o.target.Levels, conformance.Level(level))
	}
	if err := o.loadCertificates(); err != nil {
		return err
	}
	return o.report(ctx, func(ctx context.Context, progress func(conformance.Result)) conformance.Report {
		return conformance.Check(ctx, o.target, progress)
	})
}

// report runs some checks, and shows their results as they come.
func (o *options) report(
	ctx context.Context, check func(context.Context, func(conformance.Result)) conformance.Report,
) error {
	terminal := os.Stdout
	if o.json {
		terminal = os.Stderr
	}
	report := check(ctx, func(result conformance.Result) { fmt.Fprintln(terminal, result) })
	fmt.Fprintf(terminal, "\nverdict: %s (%s)\n", report.Verdict, report.Summary())
	o.status = exitStatuses[report.Verdict]
	return o.write(report)
}

// write gives the report in the forms that were asked for. A closed standard output must not lose the file.
func (o *options) write(report conformance.Report) error {
	var errJSON, errJUnit error
	if o.json {
		errJSON = json.NewEncoder(os.Stdout).Encode(report)
	}
	if o.junit != "" {
		errJUnit = writeJUnit(o.junit, report)
	}
	if errJSON != nil {
		return errJSON
	}
	return errJUnit
}

func writeJUnit(path string, report conformance.Report) error {
	var document bytes.Buffer
	if err := report.WriteJUnit(&document); err != nil {
		return err
	}
	return os.WriteFile(path, document.Bytes(), 0o644)
}

func (o *options) loadCertificates() error {
	if o.certFile != "" {
		pair, err := tls.LoadX509KeyPair(o.certFile, o.keyFile)
		if err != nil {
			return err
		}
		o.target.Executor.TLS = &tls.Config{Certificates: []tls.Certificate{pair}}
	}
	roots, err := o.roots()
	if roots != nil {
		o.target.Transport = &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}
	}
	return err
}

// roots returns nil for the system's.
func (o *options) roots() (roots *x509.CertPool, _ error) {
	if o.caFile != "" {
		roots = x509.NewCertPool()
		if content, err := os.ReadFile(o.caFile); !roots.AppendCertsFromPEM(content) {
			return nil, cmp.Or(err, fmt.Errorf("%s holds no PEM certificate", o.caFile))
		}
	}
	return roots, nil
}
