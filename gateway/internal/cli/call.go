package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/gateway/client"
)

// callFlags are shared by call and try.
type callFlags struct {
	id      string
	wait    time.Duration
	files   []string
	request contracts.CallRequest
}

func (c *callFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&c.id, "id", "",
		"the call's ID: a call repeated under the same ID never runs again (default: a new one)")
	flags.DurationVar(&c.wait, "wait", time.Minute, "how long to wait for the call to end")
	flags.StringArrayVar(&c.files, "file", nil, "give a file to an argument that takes one, as `ARG=PATH` (repeatable)")
}

// read completes the request from the INPUT argument, which may be empty, and from the files.
func (c *callFlags) read(a *app, input string) (err error) {
	c.id, c.request.WaitMS = cmp.Or(c.id, client.NewID()), new(c.wait.Milliseconds())
	if c.request.Input, err = a.readInput(cmp.Or(input, "{}"), c.files); err != nil {
		return err
	}
	return contracts.CheckID(c.id)
}

func (a *app) call() *cobra.Command {
	var call callFlags
	cmd := newCommand("call NAME [INPUT]", "Call a tool. INPUT is a JSON object, @FILE, or - for standard input")
	call.register(cmd)
	cmd.Flags().IntVar(&call.request.ExpectedRelease, "expect-release", 0, "refuse unless this `release` is current")
	cmd.Flags().StringVar((*string)(&call.request.ExpectedArtifact), "expect-artifact", "",
		"refuse unless the revision with this full `digest` is current")
	return a.withClient(cmd, func(ctx context.Context, args []string) error {
		call.request.Tool = args[0]
		if err := call.read(a, optional(args, 1)); err != nil {
			return err
		}
		if expected := call.request.ExpectedArtifact; expected != "" && !expected.Valid() {
			return contracts.InvalidRequest.Errorf("--expect-artifact takes a whole digest, as qilbee show prints it")
		}
		_, err := a.invoke(ctx, call)
		return err
	})
}

// invoke makes a call, prints its answer, and sets the exit status.
func (a *app) invoke(ctx context.Context, call callFlags) (contracts.Receipt, error) {
	receipt, err := a.client.Call(ctx, call.id, call.request)
	if errors.Is(err, contracts.OutcomeUnknown) {
		advice := fmt.Sprintf("the call may have run. Ask with qilbee status %s, or repeat it with --id %[1]s; "+
			"a new ID could run it twice", call.id)
		return receipt, unknownError{call.id, advice, err}
	}
	if err != nil {
		return receipt, adviseOnFiles(err, call.files)
	}
	a.status = exitStatus(receipt.State)
	err = a.printAnswer(receipt)
	if receipt.State == contracts.StateNotStarted {
		a.note("hint: nothing ran, and the ID %s is used up: call again under a new one", receipt.ID)
	}
	return receipt, err
}

func (a *app) callStatus() *cobra.Command {
	var wait time.Duration
	cmd := newCommand("status ID", "Show a call's receipt, and the tree of its children")
	cmd.Flags().DurationVar(&wait, "wait", 0, "how long to wait for the call to end")
	return a.withClient(cmd, func(ctx context.Context, args []string) error {
		receipt, err := a.client.Status(ctx, args[0], wait)
		if err != nil {
			return err
		}
		a.status = exitStatus(receipt.State)
		return a.printReceipt(ctx, receipt)
	})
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
		return printList(a, a.client.OpenCalls(ctx), header, func(r contracts.Receipt) []any {
			return []any{r.ID, r.State, r.Tool, r.Caller, r.Executor, r.ReservedAt, r.Reason}
		})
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
	case contracts.StateNotStarted:
		return exitRefused
	default:
		return exitUnknown
	}
}
