package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/gateway/client"
)

// forever is a wait that only the end of a call ends.
const forever = 10 * 365 * 24 * time.Hour

// callFlags are shared by call and try.
type callFlags struct {
	id      string
	wait    time.Duration
	files   []string
	folder  string
	out     outFolder
	changed func(flag string) bool
	// readsStdin reports whether the command reads standard input for anything but a --file.
	readsStdin func() bool
	// request has an object for each file of its input, and arguments are those of files.
	request   contracts.CallRequest
	arguments []fileArgument
}

func (c *callFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	c.changed = flags.Changed
	c.readsStdin = func() bool {
		each, _ := flags.GetString("each") // try has none
		return each == "-" || slices.Contains(flags.Args(), "-") || slices.Contains(flags.Args(), "@-")
	}
	flags.StringVar(&c.id, "id", "",
		"the call's ID: a call repeated under the same ID never runs again (default: a new one)")
	flags.DurationVar(&c.wait, "wait", time.Minute,
		"how long to wait for the call to end; unless this is given, a terminal waits for as long as it runs")
	flags.StringArrayVar(&c.files, "file", nil, "give a file to an argument that takes one, as `ARG=PATH` (repeatable)")
	flags.StringVar(&c.folder, "files-from", "", "let an input name the files in this `folder`, as {\"$file\": PATH}")
	c.out.register(cmd)
}

// prepare completes all of the request but its input, and reads the files of the flags.
func (c *callFlags) prepare(a *app) (err error) {
	c.id, c.request.WaitMS = cmp.Or(c.id, client.NewID()), new(c.wait.Milliseconds())
	if err := contracts.CheckID(c.id); err != nil {
		return err
	}
	stdin := a.stdin
	if c.readsStdin() {
		stdin = nil
	}
	c.arguments, err = a.files.readArguments(c.files, stdin)
	return err
}

// read completes the request from the INPUT argument, which may be empty, and from the files. It opens c.out.
func (c *callFlags) read(a *app, argument string) error {
	input, err := a.readJSON(cmp.Or(argument, "{}"))
	if err != nil {
		return err
	}
	if err := c.prepare(a); err != nil {
		return err
	}
	if c.request.Input, err = a.files.completeInput(input, c.folder, c.arguments); err != nil {
		return err
	}
	return c.out.open()
}

// send makes one call. If it is attended, it outwaits the default --wait for as long as it is known to be running.
func (c *callFlags) send(
	ctx context.Context, through *client.Client, id string, input []byte, attended bool,
) (contracts.Receipt, error) {
	request := c.request
	request.Input = input
	receipt, err := through.Call(ctx, id, request)
	for err == nil && attended && receipt.State == contracts.StateRunning && !c.changed("wait") {
		receipt, err = through.Await(ctx, receipt, c.wait)
	}
	return receipt, err
}

func (a *app) call() *cobra.Command {
	var call callFlags
	var each string
	cmd := newCommand("call NAME [INPUT]", "Call a tool. INPUT is a JSON object, @FILE, or - for standard input")
	call.register(cmd)
	cmd.Flags().StringVar(&each, "each", "",
		"make a call for each line of this JSON Lines `file`, or of - for standard input; --id is their IDs' prefix")
	cmd.Flags().IntVar(&call.request.ExpectedRelease, "expect-release", 0, "refuse unless this `release` is current")
	cmd.Flags().StringVar((*string)(&call.request.ExpectedArtifact), "expect-artifact", "",
		"refuse unless the revision with this full `digest` is current")
	return a.withClient(cmd, func(ctx context.Context, args []string) error {
		call.request.Tool = args[0]
		if expected := call.request.ExpectedArtifact; expected != "" && !expected.Valid() {
			return contracts.InvalidRequest.Errorf("--expect-artifact takes a whole digest, as qilbee show prints it")
		}
		switch {
		case each != "" && len(args) > 1:
			return errors.New("--each gives the inputs, so it does not go with an INPUT")
		case each != "":
			return a.callEach(ctx, call, each)
		}
		if err := call.read(a, optional(args, 1)); err != nil {
			return err
		}
		defer call.out.close()
		_, err := a.invoke(ctx, call)
		return err
	})
}

// invoke makes a call, prints its answer, and sets the exit status.
func (a *app) invoke(ctx context.Context, call callFlags) (contracts.Receipt, error) {
	_, attended := terminal(a.stderr)
	sendForm := func(input []byte) (contracts.Receipt, error) {
		send := func() (contracts.Receipt, error) { return call.send(ctx, a.client, call.id, input, attended) }
		if attended {
			return a.watch(ctx, call.id, followDelay, send)
		}
		return send()
	}
	// A tool that takes any object may read the inline form, so it gets that form whenever its profile allows it.
	receipt, err := a.callWithFiles(ctx, call.request.Input, contracts.MaxPayloadBytes, sendForm)
	if errors.Is(err, contracts.OutcomeUnknown) {
		advice := fmt.Sprintf("the call may have run. Ask with qilbee status %s, or repeat it with --id %[1]s; "+
			"a new ID could run it twice", call.id)
		return receipt, unknownError{call.id, advice, err}
	}
	if err != nil {
		return receipt, adviseOnFiles(err, call.request.Input)
	}
	a.status = exitStatus(receipt.State)
	err = a.printAnswer(receipt)
	if receipt.State == contracts.StateNotStarted {
		a.note("hint: nothing ran, and the ID %s is used up: call again under a new one", receipt.ID)
	}
	if receipt.State == contracts.StateFailed {
		if hint := hintAtLocalPath(call.request.Input); hint != "" {
			a.note("%s", hint)
		}
	}
	a.saveFiles(ctx, call.out, receipt)
	return receipt, err
}

func (a *app) callStatus() *cobra.Command {
	var wait time.Duration
	var follow, input bool
	var out outFolder
	cmd := newCommand("status ID", "Show a call's receipt, and the tree of its children")
	cmd.Flags().DurationVar(&wait, "wait", 0, "how long to wait for the call to end")
	cmd.Flags().BoolVar(&follow, "follow", false, "show its logs and progress until it ends, or until --wait is over")
	cmd.Flags().BoolVar(&input, "input", false, "print only the input that it was given")
	out.register(cmd)
	for _, other := range []string{"wait", "follow", "out"} {
		cmd.MarkFlagsMutuallyExclusive("input", other)
	}
	return a.withClient(cmd, func(ctx context.Context, args []string) (err error) {
		if input {
			return a.printInput(ctx, args[0])
		}
		if err := out.open(); err != nil {
			return err
		}
		defer out.close()
		var receipt contracts.Receipt
		if follow {
			receipt, err = a.followCall(ctx, args[0], cmp.Or(wait, forever))
		} else {
			receipt, err = a.client.Status(ctx, args[0], wait)
		}
		if err != nil {
			return err
		}
		a.status = exitStatus(receipt.State)
		err = a.printReceipt(ctx, receipt)
		a.saveFiles(ctx, out, receipt)
		return err
	})
}

func (a *app) printInput(ctx context.Context, id string) error {
	given, err := a.client.Input(ctx, id)
	if err != nil {
		return err
	}
	return a.print(given, func() { a.say("%s", given.Input) })
}

func (a *app) followCall(ctx context.Context, id string, wait time.Duration) (contracts.Receipt, error) {
	receipt, err := a.client.Status(ctx, id, 0)
	if err != nil || receipt.State.Final() {
		return receipt, err
	}
	return a.watch(ctx, id, 0, func() (contracts.Receipt, error) { return a.client.Await(ctx, receipt, wait) })
}

func (a *app) cancel() *cobra.Command {
	cmd := newCommand("cancel ID", "Ask for a call to be stopped")
	return a.withClient(cmd, func(ctx context.Context, args []string) error {
		receipt, err := a.client.Cancel(ctx, args[0])
		if err != nil {
			return err
		}
		if exitStatus(receipt.State) == exitUnknown {
			a.status = exitUnknown
		}
		return a.printReceipt(ctx, receipt)
	})
}

func (a *app) pending() *cobra.Command {
	cmd := newCommand("pending", "List the calls that are not final, oldest first")
	return a.withClient(cmd, func(ctx context.Context, _ []string) error {
		const header = "ID\tSTATE\tTOOL\tCALLER\tEXECUTOR\tRESERVED\tREASON"
		open, err := client.Collect(a.client.OpenCalls(ctx))
		if err != nil {
			return err
		}
		err = printTable(a, open, header, func(r contracts.Receipt) []any {
			return []any{r.ID, r.State, r.Tool, r.Caller, r.Executor, r.ReservedAt, r.Reason}
		})
		for _, r := range open {
			if lines := requestLines(r); len(lines) > 0 && !a.json {
				a.note("call %s: %s", r.ID, strings.Join(lines, "\n"))
			}
		}
		return err
	})
}

func (a *app) resolve() *cobra.Command {
	var reason string
	cmd := newCommand("resolve ID --reason TEXT", "Close a call whose outcome is unknown, as abandoned")
	cmd.Flags().StringVar(&reason, "reason", "", "what you found out, for the receipt and the audit log")
	requireFlags(cmd, "reason")
	return a.withClient(cmd, func(ctx context.Context, args []string) error {
		receipt, err := a.client.Resolve(ctx, args[0], reason)
		if err != nil {
			return err
		}
		return a.printReceipt(ctx, receipt)
	})
}

func exitStatus(state contracts.State) int {
	switch state {
	case contracts.StateSucceeded:
		return exitDone
	case contracts.StateFailed, contracts.StateCancelled:
		return exitFailed
	case contracts.StateNotStarted, stateRefused:
		return exitRefused
	default:
		return exitUnknown
	}
}
