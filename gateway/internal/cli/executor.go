package cli

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/strictjson"
)

func (a *app) executor() *cobra.Command {
	return newParent("executor", "Register, list, drain and retire executors", a.executorRegister(), a.executorList(),
		a.executorState("drain", "Stop sending new calls to an executor", contracts.ExecutorDraining),
		a.executorState("resume", "Send calls to a drained executor again", contracts.ExecutorActive),
		a.executorState("retire", "Never contact an executor or accept its evidence again", contracts.ExecutorRetired))
}

func (a *app) executorList() *cobra.Command {
	cmd := newCommand("list", "List the executors, with their health")
	return a.withClient(cmd, func(ctx context.Context, _ []string) error {
		const header = "NAME\tSTATE\tRUNTIME\tURL\tHELD\tHEALTH"
		return printList(a, a.client.Executors(ctx), header, func(e contracts.ExecutorStatus) []any {
			columns := []any{e.Name, e.State, runtimesText(e.Executor), e.URL}
			if e.HasLeft() && e.State != contracts.ExecutorRetired {
				columns[1] = "left"
				return append(columns, "", leftText(e))
			}
			if !e.FaultSince.IsZero() {
				e.Fault += " (since " + oneLine(e.FaultSince) + ")"
			}
			if e.Held == nil {
				return append(columns, "", e.Fault)
			}
			return append(columns, *e.Held, "healthy")
		})
	})
}

// leftText says whether the volume of an executor that has left is still needed.
func leftText(e contracts.ExecutorStatus) string {
	left := "left at " + oneLine(e.LeftAt)
	switch {
	case e.OpenCalls == nil:
		return left + ", and its open calls cannot be counted now: keep its volume"
	case *e.OpenCalls > 0:
		return fmt.Sprintf("%s, with open calls (%d): start it again on its volume", left, *e.OpenCalls)
	case !e.Collected:
		return left + ", and may have results: start it again on its volume"
	case e.Expired(time.Now()):
		return left + ", with no open call: its volume can be deleted"
	}
	return left + ", with no open call: keep its volume until " + oneLine(e.KeepUntil())
}

func (a *app) executorRegister() *cobra.Command {
	var url string
	cmd := newCommand("register NAME --url URL", "Register an executor, given its qilbeed identity on standard input")
	cmd.Flags().StringVar(&url, "url", "", "the address at which the servers reach the executor")
	requireFlags(cmd, "url")
	return a.withClient(cmd, func(ctx context.Context, args []string) error {
		identity, err := a.readSecret("output of qilbeed identity")
		if err != nil {
			return err
		}
		var request contracts.ExecutorRequest
		if strictjson.Unmarshal([]byte(identity), &request) != nil || request.Credential == "" {
			return contracts.InvalidRequest.Errorf(
				"standard input must be what qilbeed identity prints on the executor's machine",
			)
		}
		request.URL = url
		return a.printExecutor(a.client.RegisterExecutor(ctx, args[0], request))
	})
}

func (a *app) executorState(verb, short string, state contracts.ExecutorState) *cobra.Command {
	request := contracts.ExecutorStateRequest{State: state}
	cmd := newCommand(verb+" NAME", short)
	if state == contracts.ExecutorRetired {
		cmd.Flags().BoolVar(&request.Force, "force", false,
			"retire it even if it is unreachable or holds calls, which then stay unknown")
	}
	return a.withClient(cmd, func(ctx context.Context, args []string) error {
		return a.printExecutor(a.client.SetExecutorState(ctx, args[0], request))
	})
}

func (a *app) printExecutor(e contracts.ExecutorStatus, err error) error {
	if err != nil {
		return err
	}
	return a.print(e, func() {
		a.say("executor %s is %s, on %s", e.Name, e.State, runtimesText(e.Executor))
	})
}

// runtimesText has the first runtime in full, and the names of the others.
func runtimesText(e contracts.Executor) string {
	texts := []string{e.Runtime.String()}
	for _, other := range e.OtherRuntimes {
		texts = append(texts, other.Label())
	}
	return strings.Join(texts, ", ")
}
