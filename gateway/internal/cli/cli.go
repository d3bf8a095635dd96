// Package cli is the qilbee command.
package cli

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/gateway/client"
)

// The exit statuses.
const (
	exitDone = iota
	exitFailed
	exitRefused
	exitUnknown
	// exitUnsaved is for a call that succeeded, and whose files --out did not get.
	exitUnsaved
)

// app is one run of the command.
type app struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	// out and err pass through plainText.
	out, err  io.Writer
	json      bool
	scope     string
	client    *client.Client
	serverURL string
	// status is the exit status of a command that returns no error.
	status int

	files        localFiles
	quietUploads bool
	// largeInline has an element for each call in flight with a large inline input.
	largeInline chan struct{}
	// shownLogs is the start of a call's logs that was shown while it ran.
	shownLogs string
}

func newApp(stdin io.Reader, stdout, stderr io.Writer) *app {
	return &app{
		stdin: stdin, stdout: stdout, stderr: stderr, out: plainText{stdout}, err: plainText{stderr},
		files: newLocalFiles(), largeInline: make(chan struct{}, largeInlineCalls),
	}
}

// Run runs the command, and returns its exit status.
func Run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	a := newApp(stdin, stdout, stderr)
	defer a.files.close()
	root := &cobra.Command{
		Use:   "qilbee",
		Short: "Ship, call and roll back tools on a Qilbee server",
		Long: `Ship, call and roll back tools on a Qilbee server.

The server comes from QILBEE_URL and QILBEE_TOKEN, else from qilbee login, else
from a local qilbeed dev. Exit status: 0 done; 1 the tool failed or the
candidate was not accepted; 2 refused or misused; 3 outcome unknown; 4 the call
succeeded, but --out did not get its files.`,
		Version:       contracts.Version(),
		SilenceErrors: true, SilenceUsage: true,
	}
	root.PersistentFlags().BoolVar(&a.json, "json", false, "print one JSON document on standard output")
	root.PersistentFlags().StringVar(&a.scope, "scope", "",
		`the scope to act in (default: QILBEE_SCOPE, else "default")`)
	group(root, "Releasing", a.try(), a.ship(), a.push(), a.eval(), a.publish(), a.rollback(), a.revoke(), a.signal(),
		a.waiting(), a.decline(), a.canary(), a.promote(), a.archive(), a.decision(), a.verify())
	group(root, "Developing", a.develop(), a.repair(), a.development(), a.caseCommand())
	group(root, "Calling", a.call(), a.callStatus(), a.cancel(), a.pending(), a.resolve(), a.mcp())
	group(root, "Reading", a.list(), a.search(), a.show(), a.log(), a.diff(), a.pull(), a.calls(), a.failures(),
		a.usage(), a.scopes(), a.learning())
	group(root, "Administering", a.login(), a.policy(), a.grant(), a.secret(), a.suite(), a.key(), a.tenant(),
		a.erase(), a.executor(), a.profile(), a.audit())
	root.SetArgs(args)
	root.SetOut(a.out)
	root.SetErr(a.err)

	cmd, err := root.ExecuteContextC(ctx)
	if err != nil {
		// Parsing may have stopped short of the flag.
		a.json = a.json || slices.Contains(args, "--json")
		a.status = a.fail(err)
	}
	a.hintScope(ctx, cmd, err)
	return a.status
}

func group(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
	for _, cmd := range commands {
		cmd.GroupID = title
		root.AddCommand(cmd)
	}
}

// failure is an error as --json prints it.
type failure struct {
	Code    contracts.Code `json:"code"`
	Message string         `json:"message"`
	// Replay is set with contracts.AnswersChanged.
	Replay *contracts.Replay `json:"replay,omitzero"`
}

func failureOf(err error) failure {
	f := failure{Code: contracts.InvalidRequest, Message: strings.TrimSpace(err.Error())}
	if refusal, ok := errors.AsType[*contracts.Error](err); ok {
		f.Code, f.Replay = refusal.Code, refusal.Replay
	}
	if errors.As(err, new(unknownError)) {
		f.Code = contracts.OutcomeUnknown
	}
	return f
}

func (f failure) status() int {
	switch f.Code {
	case contracts.OutcomeUnknown:
		return exitUnknown
	case contracts.AnswersChanged:
		return exitFailed
	default:
		return exitRefused
	}
}

// fail reports an error, and returns the exit status for it.
func (a *app) fail(err error) int {
	document := struct {
		ID    string  `json:"id,omitzero"`
		Error failure `json:"error"`
	}{unknownID(err), failureOf(err)}
	if !a.json {
		a.explainRefusedChanges(err)
	}
	a.note("qilbee: %s", document.Error.Message)
	_ = a.print(document, func() {})
	return document.Error.status()
}
