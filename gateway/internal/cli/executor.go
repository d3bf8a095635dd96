package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/strictjson"
)

func (a *app) executor() *cobra.Command {
	list := a.command("list", "List the executors, with their health", func(ctx context.Context, _ []string) error {
		return printList(
			a,
			a.client.Executors(ctx),
			"NAME\tSTATE\tRUNTIME\tURL\tHELD\tHEALTH",
			func(e contracts.ExecutorStatus) []any {
				columns := []any{e.Name, e.State, e.Runtime.Name + " " + e.Runtime.Digest.Short(), e.URL}
				if e.Held == nil {
					return append(columns, "", e.Fault)
				}
				return append(columns, *e.Held, "healthy")
			},
		)
	})
	return parent("executor", "Register, list, drain and retire executors", a.executorRegister(), list,
		a.executorState("drain", "Send it no new calls", contracts.ExecutorDraining),
		a.executorState("resume", "Send it calls again", contracts.ExecutorActive),
		a.executorState("retire", "Never contact or believe it again", contracts.ExecutorRetired))
}

func (a *app) executorRegister() *cobra.Command {
	var url string
	command := a.command(
		"register NAME --url URL",
		"Register an executor, given the output of qilbeed identity on standard input",
		func(ctx context.Context, args []string) error {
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
		},
	)
	command.Flags().StringVar(&url, "url", "", "where the servers reach it")
	return require(command, "url")
}

func (a *app) executorState(verb, short string, state contracts.ExecutorState) *cobra.Command {
	request := contracts.ExecutorStateRequest{State: state}
	command := a.command(verb+" NAME", short, func(ctx context.Context, args []string) error {
		return a.printExecutor(a.client.SetExecutorState(ctx, args[0], request))
	})
	if state == contracts.ExecutorRetired {
		command.Flags().BoolVar(
			&request.Force,
			"force",
			false,
			"even if it is unreachable or holds calls, which then stay unknown",
		)
	}
	return command
}

func (a *app) printExecutor(e contracts.ExecutorStatus, err error) error {
	if err != nil {
		return err
	}
	return a.print(e, func() {
		a.say("executor %s is %s, on %s (%s)", e.Name, e.State, e.Runtime.Name, e.Runtime.Digest.Short())
	})
}
