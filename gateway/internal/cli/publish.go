package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/qilbee-tools/platform/contracts"
)

// publishFlags are shared by publish, ship and promote.
type publishFlags struct {
	contracts.PublishRequest
}

func (p *publishFlags) register(cmd *cobra.Command) {
	addAllowBreaking(cmd, &p.PublishRequest)
	addAcceptChanges(cmd, &p.PublishRequest)
}

func addAllowBreaking(cmd *cobra.Command, request *contracts.PublishRequest) {
	cmd.Flags().BoolVar(&request.AllowBreaking, "allow-breaking", false,
		"publish even if the schemas change so as to break callers")
}

func addAcceptChanges(cmd *cobra.Command, request *contracts.PublishRequest) {
	cmd.Flags().BoolVar(&request.AcceptChanges, "accept-changes", false,
		"publish even if a replay of recent calls gives other answers")
}

func (a *app) publish() *cobra.Command {
	var flags publishFlags
	cmd := newCommand("publish NAME --decision ID", "Release the candidate of an accepted decision")
	cmd.Flags().StringVar(&flags.Decision, "decision", "", "the decision's `ID`, which qilbee eval prints")
	cmd.Flags().BoolVar(&flags.AllowUndo, "allow-undo", false,
		"publish even a development's candidate that would undo a later release")
	cmd.Flags().IntVar(&flags.Replay, "replay", 0,
		"with --accept-changes, accept the replay of this `number` and no other")
	flags.register(cmd)
	requireFlags(cmd, "decision")
	return a.withClient(cmd, func(ctx context.Context, args []string) error {
		if flags.Replay > 0 && !flags.AcceptChanges {
			return errors.New("--replay goes with --accept-changes")
		}
		published, err := a.client.Publish(ctx, args[0], flags.PublishRequest)
		if err != nil {
			return a.adviseOnChanges(err, args[0], flags)
		}
		return a.print(published, func() { a.sayPublished(published) })
	})
}

// adviseOnChanges adds to a refusal for changed answers the command that accepts them.
func (a *app) adviseOnChanges(err error, tool string, flags publishFlags) error {
	refusal, ok := errors.AsType[*contracts.Error](err)
	if !ok || refusal.Code != contracts.AnswersChanged {
		return err
	}
	command := "qilbee"
	if a.scope != "" {
		command += " --scope " + a.scope
	}
	command += fmt.Sprintf(" publish %s --decision %s --accept-changes", tool, flags.Decision)
	if refusal.Replay != nil && refusal.Replay.Number > 1 {
		command += fmt.Sprint(" --replay ", refusal.Replay.Number)
	}
	if flags.AllowBreaking {
		command += " --allow-breaking"
	}
	if flags.AllowUndo {
		command += " --allow-undo"
	}
	return fmt.Errorf("%w\nif the new answers are right: %s", err, command)
}

// sayPublished says what the replay of a new release found, and that the release is current.
func (a *app) sayPublished(r contracts.Release) {
	a.noteReplay(r)
	a.sayCurrent(r)
}

func (a *app) noteReplay(r contracts.Release) {
	switch {
	case r.Replay == nil:
	case r.Replay.Outcome == contracts.ReplaySkipped:
		a.note("%s was %s. A canary protects such a tool: ship its next revision with --canary 10",
			r.Tool, describeReplay(*r.Replay))
	default:
		a.note("%s: %s", r.Tool, describeReplay(*r.Replay))
	}
}
