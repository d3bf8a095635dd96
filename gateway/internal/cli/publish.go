package cli

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/qilbee/canary"
)

// publishFlags are shared by publish, ship and promote. Percent is 0 unless they ask for a canary.
type publishFlags contracts.CanaryRequest

func (p *publishFlags) register(cmd *cobra.Command) {
	addAllowBreaking(cmd, &p.PublishRequest)
	addAcceptChanges(cmd, &p.PublishRequest)
	const usage = "in place of a release, give it this `percent` of new calls, from 1 to 50"
	cmd.Flags().Func("canary", usage, func(value string) (err error) {
		if p.Percent, err = strconv.Atoi(strings.TrimSuffix(value, "%")); err != nil {
			return errors.New("it needs a whole number, like 10")
		}
		return canary.CheckPercent(p.Percent)
	})
}

func addAllowBreaking(cmd *cobra.Command, request *contracts.PublishRequest) {
	cmd.Flags().BoolVar(&request.AllowBreaking, "allow-breaking", false,
		"publish even if the schemas change so as to break callers")
}

func addAcceptChanges(cmd *cobra.Command, request *contracts.PublishRequest) {
	cmd.Flags().BoolVar(&request.AcceptChanges, "accept-changes", false,
		"publish even if a replay of recent calls gives other answers")
}

func addReplayNumber(cmd *cobra.Command, request *contracts.PublishRequest) {
	cmd.Flags().IntVar(&request.Replay, "replay", 0,
		"with --accept-changes, accept the replay of this `number` and no other")
}

// command is the publish that these flags make, without its acceptance of changes.
func (p *publishFlags) command(tool string) string {
	command := fmt.Sprintf("publish %s --decision %s", tool, p.Decision)
	if p.Percent > 0 {
		command += fmt.Sprint(" --canary ", p.Percent)
	}
	if p.AllowBreaking {
		command += " --allow-breaking"
	}
	if p.AllowUndo {
		command += " --allow-undo"
	}
	return command
}

// rollout is what an accepted candidate became: one of these, or nothing.
type rollout struct {
	Release *contracts.Release      `json:"release,omitzero"`
	Canary  *contracts.CanaryStatus `json:"canary,omitzero"`
}

func (r rollout) serves() bool { return r.Release != nil || r.Canary != nil }

func (a *app) publish() *cobra.Command {
	var flags publishFlags
	cmd := newCommand("publish NAME --decision ID", "Release the candidate of an accepted decision")
	cmd.Flags().StringVar(&flags.Decision, "decision", "", "the decision's `ID`, which qilbee eval prints")
	cmd.Flags().BoolVar(&flags.AllowUndo, "allow-undo", false,
		"publish even a development's candidate that would undo a later release")
	addReplayNumber(cmd, &flags.PublishRequest)
	flags.register(cmd)
	requireFlags(cmd, "decision")
	return a.withClient(cmd, func(ctx context.Context, args []string) error {
		made, err := a.publishDecision(ctx, args[0], flags)
		if err != nil {
			return a.adviseOnChanges(err, flags.command(args[0]))
		}
		var document any = made.Release
		if made.Canary != nil {
			document = made.Canary
		}
		return a.print(document, func() { a.sayRollout(made) })
	})
}

func (a *app) publishDecision(ctx context.Context, tool string, flags publishFlags) (rollout, error) {
	if flags.Percent > 0 {
		started, err := a.client.StartCanary(ctx, tool, client.NewID(), contracts.CanaryRequest(flags))
		if err == nil {
			return rollout{Canary: &started}, nil
		}
		// A revision that has all the calls already needs no canary, and so a folder's unchanged tools pass.
		if !errors.Is(err, contracts.AlreadyPublished) {
			return rollout{}, err
		}
	}
	published, err := a.client.Publish(ctx, tool, flags.PublishRequest)
	if err != nil {
		return rollout{}, err
	}
	if flags.Percent > 0 {
		a.note("%s: no canary was started, since this revision is already released", tool)
	}
	return rollout{Release: &published}, nil
}

// adviseOnChanges adds to a command's refusal for changed answers the form of it that accepts them.
func (a *app) adviseOnChanges(err error, command string) error {
	refusal, ok := errors.AsType[*contracts.Error](err)
	if !ok || refusal.Code != contracts.AnswersChanged {
		return err
	}
	if a.scope != "" {
		command = "--scope " + a.scope + " " + command
	}
	command += " --accept-changes"
	if refusal.Replay != nil && refusal.Replay.Number > 1 {
		command += fmt.Sprint(" --replay ", refusal.Replay.Number)
	}
	return fmt.Errorf("%w\nif the new answers are right: qilbee %s", err, command)
}

// sayRollout says what a candidate's replay found, and what the candidate became.
func (a *app) sayRollout(r rollout) {
	a.noteReplay(r)
	switch {
	case r.Release != nil:
		a.sayCurrent(*r.Release)
	case r.Canary != nil:
		a.say("%s", summariseCanary(*r.Canary))
		a.note("next: qilbee canary show %s, and if it does well, qilbee canary promote %[1]s", r.Canary.Tool)
	}
}

func (a *app) noteReplay(r rollout) {
	switch {
	case r.Canary != nil && r.Canary.Replay != nil:
		a.note("%s: %s", r.Canary.Tool, describeReplay(*r.Canary.Replay))
	case r.Release == nil || r.Release.Replay == nil:
	case r.Release.Replay.Outcome == contracts.ReplaySkipped:
		a.note("%s: %s. A canary protects such a tool: ship its next revision with --canary 10",
			r.Release.Tool, describeReplay(*r.Release.Replay))
	default:
		a.note("%s: %s", r.Release.Tool, describeReplay(*r.Release.Replay))
	}
}
