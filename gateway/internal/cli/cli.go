// Package cli is the qilbee command.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/gateway/client"
)

// The exit statuses.
const (
	exitDone = iota
	exitFailed
	exitRefused
	exitUnknown
)

// app is one run of the command.
type app struct {
	stdin  io.Reader
	stdout io.Writer
	// out and err pass through plainText.
	out, err io.Writer
	json     bool
	scope    string
	client   *client.Client
	// status is the exit status of a command that returns no error.
	status int
}

// Run runs the command, and returns its exit status.
func Run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	a := &app{stdin: stdin, stdout: stdout, out: plainText{stdout}, err: plainText{stderr}}
	root := &cobra.Command{
		Use:   "qilbee",
		Short: "Ship, call and roll back tools on a Qilbee server",
		Long: `Ship, call and roll back tools on a Qilbee server.

The server comes from QILBEE_URL and QILBEE_TOKEN, else from qilbee login, else
from a local qilbeed dev. Exit status: 0 done; 1 the tool failed or the
candidate was not accepted; 2 refused or misused; 3 outcome unknown.`,
		Version:       contracts.Version(),
		SilenceErrors: true, SilenceUsage: true,
	}
	root.PersistentFlags().BoolVar(&a.json, "json", false, "print one JSON document on standard output")
	root.PersistentFlags().StringVar(
		&a.scope,
		"scope",
		"",
		`the project to act in (default: QILBEE_SCOPE, else "default")`,
	)
	group(
		root,
		"Releasing",
		a.try(),
		a.ship(),
		a.push(),
		a.eval(),
		a.publish(),
		a.rollback(),
		a.revoke(),
		a.signal(),
		a.decision(),
		a.verify(),
	)
	group(root, "Developing", a.develop(), a.repair(), a.development())
	group(root, "Calling", a.call(), a.callStatus(), a.cancel(), a.pending(), a.resolve(), a.mcp())
	group(root, "Reading", a.list(), a.search(), a.show(), a.log(), a.diff(), a.usage(), a.learning())
	group(
		root,
		"Administering",
		a.login(),
		a.policy(),
		a.grant(),
		a.secret(),
		a.suite(),
		a.key(),
		a.tenant(),
		a.erase(),
		a.executor(),
		a.profile(),
		a.audit(),
	)
	root.SetArgs(args)
	root.SetOut(a.out)
	root.SetErr(a.err)

	if err := root.ExecuteContext(ctx); err != nil {
		// Parsing may have stopped short of the flag.
		a.json = a.json || slices.Contains(args, "--json")
		return a.fail(err)
	}
	return a.status
}

func group(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
	for _, command := range commands {
		command.GroupID = title
		root.AddCommand(command)
	}
}

// command makes a command that needs a server. Each upper-case word after the
// name in use is a required argument, up to the first flag or bracket.
func (a *app) command(use, short string, run func(ctx context.Context, args []string) error) *cobra.Command {
	words := strings.Fields(use)[1:]
	required := slices.IndexFunc(append(words, "-"), func(word string) bool { return word[0] == '-' || word[0] == '[' })
	optional := 0
	if required < len(words) && words[required][0] == '[' {
		optional = 1
	}
	return &cobra.Command{
		Use: use, Short: short,
		Args: func(command *cobra.Command, args []string) error {
			if len(args) < required || len(args) > required+optional {
				return fmt.Errorf("usage: %s", command.UseLine())
			}
			return checkGiven(command, args)
		},
		RunE: func(command *cobra.Command, args []string) error {
			id := ownID(command, args)
			if err := a.connect(id); err != nil {
				return err
			}
			return advise(command, qualify(id, run(command.Context(), args)))
		},
	}
}

// connect finds the server. id is the user's own ID, if there is one.
func (a *app) connect(id string) error {
	config, err := client.Discover()
	if err == nil {
		config.Scope = cmp.Or(a.scope, config.Scope)
		a.client, err = client.New(config)
	}
	switch {
	case a.client == nil && id != "":
		return unchecked(id, err)
	case err != nil:
		return err
	case id == "":
		a.client = a.client.WithGeneratedIDs()
	}
	return nil
}

// checkGiven refuses an empty or negative value, and release 0. In a script
// these are slips, and must not turn a guard off or make a new ID.
func checkGiven(command *cobra.Command, args []string) (err error) {
	command.Flags().Visit(func(flag *pflag.Flag) {
		value, kind := flag.Value.String(), flag.Value.Type()
		if repeated, ok := flag.Value.(pflag.SliceValue); ok && slices.Contains(repeated.GetSlice(), "") {
			value = ""
		}
		isRelease := flag.Name == "to" || flag.Name == "expect-release"
		if value == "" || (kind != "string" && value[0] == '-') || (isRelease && value == "0") {
			err = fmt.Errorf("--%s cannot be %q", flag.Name, value)
		}
	})
	if slices.Contains(args, "") {
		return fmt.Errorf("an argument is empty; usage: %s", command.UseLine())
	}
	return err
}

// parent makes a command that only holds others.
func parent(use, short string, children ...*cobra.Command) *cobra.Command {
	command := &cobra.Command{Use: use, Short: short, RunE: func(*cobra.Command, []string) error {
		names := make([]string, len(children))
		for i, child := range children {
			names[i] = child.Name()
		}
		return fmt.Errorf("usage: qilbee %s %s", use, strings.Join(names, "|"))
	}}
	command.AddCommand(children...)
	return command
}

func require(command *cobra.Command, flags ...string) *cobra.Command {
	for _, flag := range flags {
		cobra.CheckErr(command.MarkFlagRequired(flag))
	}
	return command
}

// failure is an error as --json prints it.
type failure struct {
	Code    contracts.Code `json:"code"`
	Message string         `json:"message"`
}

func failureOf(err error) failure {
	f := failure{contracts.InvalidRequest, strings.TrimSpace(err.Error())}
	if refusal, ok := errors.AsType[*contracts.Error](err); ok {
		f.Code = refusal.Code
	}
	if errors.As(err, new(unknownError)) {
		f.Code = contracts.OutcomeUnknown
	}
	return f
}

func (f failure) status() int {
	if f.Code == contracts.OutcomeUnknown {
		return exitUnknown
	}
	return exitRefused
}

// fail reports an error, and returns the exit status for it.
func (a *app) fail(err error) int {
	document := struct {
		ID    string  `json:"id,omitzero"`
		Error failure `json:"error"`
	}{unknownID(err), failureOf(err)}
	a.note("qilbee: %s", document.Error.Message)
	_ = a.print(document, func() {})
	return document.Error.status()
}
