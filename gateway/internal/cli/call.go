package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/gateway/client"
)

func (a *app) call() *cobra.Command {
	var request contracts.CallRequest
	var id string
	var wait time.Duration
	command := a.command("call NAME [INPUT]", "Call a tool on JSON, on @file, or on - for standard input", func(ctx context.Context, args []string) (err error) {
		request.Tool, request.WaitMS = args[0], new(wait.Milliseconds())
		if request.Input, err = a.readInput(append(args, "{}")[1]); err != nil {
			return err
		}
		if expected := request.ExpectedArtifact; expected != "" && !expected.Valid() {
			return contracts.InvalidRequest.Errorf("--expect-artifact takes a whole digest, as qilbee show prints it")
		}
		id = cmp.Or(id, client.NewID())
		receipt, err := a.client.Call(ctx, id, request)
		if errors.Is(err, contracts.OutcomeUnknown) {
			return unknownError{id, fmt.Sprintf("the call may have run. Ask with qilbee status %s, or repeat it with --id %[1]s; a new ID could run it twice", id), err}
		}
		if err != nil {
			return err
		}
		a.status = exitStatus(receipt.State)
		return a.print(receipt, func() {
			a.noteLogs(receipt)
			if receipt.State == contracts.StateSucceeded && !receipt.PayloadErased {
				a.say("%s", receipt.Output)
			}
			a.note("%s", summary(receipt))
		})
	})
	flags := command.Flags()
	flags.StringVar(&id, "id", "", "the call's ID: a repeat under one ID never runs again (default: a new one)")
	flags.DurationVar(&wait, "wait", time.Minute, "how long to wait for the call to end")
	flags.IntVar(&request.ExpectedRelease, "expect-release", 0, "refuse unless this `release` is current")
	flags.StringVar((*string)(&request.ExpectedArtifact), "expect-artifact", "", "refuse unless this full `digest` is current")
	return command
}

func (a *app) readInput(argument string) ([]byte, error) {
	if path, isFile := strings.CutPrefix(argument, "@"); isFile || argument == "-" {
		return a.readText(path, contracts.MaxPayloadBytes)
	}
	return []byte(argument), nil
}

func (a *app) callStatus() *cobra.Command {
	var wait time.Duration
	command := a.command("status ID", "Show a call's receipt", func(ctx context.Context, args []string) error {
		receipt, err := a.client.Status(ctx, args[0], wait)
		if contracts.IsAny(err, contracts.Unavailable, contracts.Internal) {
			return unknownError{args[0], "the call's outcome cannot be read now; ask again", err}
		}
		a.status = exitStatus(receipt.State)
		return a.printReceipt(receipt, err)
	})
	command.Flags().DurationVar(&wait, "wait", 0, "how long to wait for the call to end")
	return command
}

func (a *app) cancel() *cobra.Command {
	return a.command("cancel ID", "Ask that a call stop", func(ctx context.Context, args []string) error {
		receipt, err := a.client.Cancel(ctx, args[0])
		if exitStatus(receipt.State) == exitUnknown {
			a.status = exitUnknown
		}
		return a.printReceipt(receipt, err)
	})
}

func (a *app) pending() *cobra.Command {
	return a.command("pending", "List the calls that are not final, oldest first", func(ctx context.Context, _ []string) error {
		return printList(a, a.client.OpenCalls(ctx), "ID\tSTATE\tTOOL\tCALLER\tEXECUTOR\tRESERVED\tREASON", func(r contracts.Receipt) []any {
			return []any{r.ID, r.State, r.Tool, r.Caller, r.Executor, r.ReservedAt, r.Reason}
		})
	})
}

func (a *app) resolve() *cobra.Command {
	var reason string
	command := a.command("resolve ID --reason TEXT", "Close a call whose outcome is unknown", func(ctx context.Context, args []string) error {
		return a.printReceipt(a.client.Resolve(ctx, args[0], reason))
	})
	command.Flags().StringVar(&reason, "reason", "", "what you found out, for the receipt and the audit log")
	return require(command, "reason")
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

func (a *app) printReceipt(receipt contracts.Receipt, err error) error {
	if err != nil {
		return err
	}
	return a.print(receipt, func() {
		a.noteLogs(receipt)
		a.say("%s", summary(receipt))
		if receipt.State == contracts.StateSucceeded && !receipt.PayloadErased {
			a.say("output: %s", receipt.Output)
		}
	})
}

func (a *app) noteLogs(receipt contracts.Receipt) {
	if receipt.Logs != "" {
		a.note("%s", indent("| ", receipt.Logs))
	}
}

// summary says what is known of a call, and what to do if that is not enough.
func summary(r contracts.Receipt) string {
	text := fmt.Sprintf("call %s %s: %s", r.ID, r.State, r.Tool)
	if r.Release != nil {
		text += fmt.Sprintf(" release %d", *r.Release)
	}
	if r.Usage.WallMS != nil {
		text += fmt.Sprintf(", %d ms", *r.Usage.WallMS)
	}
	if r.Reason != "" {
		text += "\n" + oneLine(r.Reason)
	}
	switch {
	case r.PayloadErased:
		text += "\nits input and result were erased"
	case r.Error != nil && r.Error.Traceback != "":
		text += fmt.Sprintf("\n%s:\n%s", r.Error.Code, indent("  ", r.Error.Traceback))
	case r.Error != nil:
		text += fmt.Sprintf("\n%s: %s", r.Error.Code, oneLine(r.Error.Message))
	case r.Late != nil:
		text += fmt.Sprintf("\nits executor later reported it %s; --json has the result", r.Late.Evidence.Outcome)
	case !r.State.Final() && r.CancelRequested:
		text += "\na cancel was requested, and is not confirmed yet"
	case !r.State.Final():
		text += fmt.Sprintf("\nask again with qilbee status %s; a new ID could run it twice", r.ID)
	}
	return text
}
