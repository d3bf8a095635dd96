package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/qilbee-tools/platform/contracts"
)

func (a *app) ship() *cobra.Command {
	var push pushFlags
	var eval evalFlags
	var publish contracts.PublishRequest
	command := a.command("ship FILE", "Push a file, evaluate it, and publish it if it is accepted", func(ctx context.Context, args []string) error {
		if err := push.read(a, args[0]); err != nil {
			return err
		}
		eval.request.Tool, eval.request.Push = push.name, &push.request
		judged, err := a.judge(ctx, eval)
		if err != nil {
			return err
		}
		if judged.Verdict != contracts.VerdictAccepted {
			return a.print(judged, func() { a.explain(judged) })
		}
		publish.Decision = judged.ID
		published, err := a.client.Publish(ctx, judged.Tool, publish)
		if err != nil {
			return contracts.Wrap(err, "decision "+judged.ID+" accepted the candidate, but publishing it failed")
		}
		judged.Release = &published
		return a.print(judged, func() {
			a.explain(judged)
			a.sayCurrent(published)
		})
	})
	push.register(command)
	eval.register(command)
	allowBreaking(command, &publish)
	return command
}
