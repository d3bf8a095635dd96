package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/canary"
)

func (a *app) canary() *cobra.Command {
	return newParent("canary", "Show, promote and stop the revisions that serve a share of calls",
		a.canaryShow(), a.canaryPromote(), a.canaryStop())
}

func (a *app) canaryShow() *cobra.Command {
	cmd := newCommand("show [NAME]", "Compare a tool's canary with its release, or list the running canaries")
	return a.withClient(cmd, func(ctx context.Context, args []string) error {
		if len(args) == 0 {
			const header = "NAME\tSHARE\tARTIFACT\tCANARY\tRELEASE\tSTARTED"
			return printList(a, a.client.RunningCanaries(ctx), header, func(c contracts.CanaryStatus) []any {
				share := fmt.Sprint(c.Percent, "%")
				return []any{
					c.Tool,
					share,
					c.Artifact.Short(),
					describeArm(c.Calls.Canary),
					describeArm(c.Calls.Release),
					c.StartedAt,
				}
			})
		}
		found, err := a.client.Canaries(ctx, args[0])
		if err != nil {
			return err
		}
		return a.print(found, func() {
			if found.Running == nil {
				a.say("%s has no canary running", args[0])
			} else {
				a.explainCanary(*found.Running)
			}
			if found.LastEnded != nil {
				a.say("")
				a.explainCanary(*found.LastEnded)
			}
		})
	})
}

func (a *app) canaryPromote() *cobra.Command {
	var request contracts.PublishRequest
	cmd := newCommand("promote NAME", "Publish a tool's canary, if it is still running")
	addAcceptChanges(cmd, &request)
	addReplayNumber(cmd, &request)
	return a.withClient(cmd, func(ctx context.Context, args []string) error {
		running, err := a.client.RunningCanary(ctx, args[0])
		if err != nil {
			return err
		}
		promotion := contracts.CanaryPromotion{AcceptChanges: request.AcceptChanges, Replay: request.Replay}
		published, err := a.client.PromoteCanary(ctx, args[0], running.ID, promotion)
		if err != nil {
			return a.adviseOnChanges(err, "canary promote "+args[0])
		}
		return a.print(published, func() { a.sayCurrent(published) })
	})
}

func (a *app) canaryStop() *cobra.Command {
	cmd := newCommand("stop NAME", "Return all of a tool's calls to its release")
	return a.withClient(cmd, func(ctx context.Context, args []string) error {
		running, err := a.client.RunningCanary(ctx, args[0])
		if err != nil {
			return err
		}
		ended, err := a.client.StopCanary(ctx, args[0], running.ID)
		if err != nil {
			return err
		}
		return a.print(ended, func() { a.explainCanary(ended) })
	})
}

func (a *app) explainCanary(c contracts.CanaryStatus) {
	a.say("%s", summariseCanary(c))
	a.sayField("started", "%s by %s, on decision %s", oneLine(c.StartedAt), c.StartedBy, c.Decision)
	if c.Ended != nil {
		a.sayField("ended", "%s by %s", oneLine(c.Ended.At), c.Ended.By)
	}
	a.sayField("canary", "%s", describeArm(c.Calls.Canary))
	a.sayField(fmt.Sprint("release ", c.Release), "%s", describeArm(c.Calls.Release))
	a.sayField("evidence", "%.3g that it fails more often; %d stops it", c.Evidence, canary.StopAt)
}

func summariseCanary(c contracts.CanaryStatus) string {
	if c.Ended != nil {
		return fmt.Sprintf("the %d%% canary of %s (artifact %s) ended because %s",
			c.Percent, c.Tool, c.Artifact.Short(), oneLine(c.Ended.Reason))
	}
	return fmt.Sprintf("%s has %s, beside release %d", c.Tool, describeCanary(c.Canary), c.Release)
}

func describeCanary(c contracts.Canary) string {
	return fmt.Sprintf("a canary on %d%% of new calls (artifact %s)", c.Percent, c.Artifact.Short())
}

func describeArm(arm contracts.ArmCounts) string {
	text := fmt.Sprintf("%d succeeded, %d failed", arm.Succeeded, arm.Failed)
	if arm.Refused > 0 {
		text += fmt.Sprintf(", %d refused as invalid", arm.Refused)
	}
	if arm.Other > 0 {
		text += fmt.Sprintf(", %d not counted", arm.Other)
	}
	return text
}
