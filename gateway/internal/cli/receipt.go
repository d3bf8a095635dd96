package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
)

func (a *app) printReceipt(ctx context.Context, receipt contracts.Receipt) error {
	return a.print(receipt, func() {
		a.noteLogs(receipt)
		a.say("%s", summary(receipt))
		if receipt.State == contracts.StateSucceeded && !receipt.PayloadErased {
			a.say("output: %s", receipt.Output)
		}
		if len(receipt.Children) > 0 {
			a.say("children:")
			a.sayChildren(ctx, receipt, 1)
		}
		if receipt.TreeUsage != nil {
			a.say("%s", treeTotal(*receipt.TreeUsage))
		}
	})
}

// printAnswer puts only the output on standard output, for a script to capture.
func (a *app) printAnswer(receipt contracts.Receipt) error {
	return a.print(receipt, func() {
		a.noteLogs(receipt)
		if receipt.State == contracts.StateSucceeded && !receipt.PayloadErased {
			a.say("%s", receipt.Output)
		}
		a.note("%s", summary(receipt))
		if receipt.TreeUsage != nil {
			a.note("%s; qilbee status %s shows each", treeTotal(*receipt.TreeUsage), receipt.ID)
		}
	})
}

func (a *app) sayChildren(ctx context.Context, parent contracts.Receipt, depth int) {
	margin := strings.Repeat("  ", depth)
	for _, id := range parent.Children {
		child, err := a.client.Status(ctx, id, 0)
		if err != nil {
			a.say("%scall %s cannot be read: %s", margin, id, oneLine(err))
			continue
		}
		parts := []string{headline(child)}
		if child.Error != nil {
			parts = append(parts, fmt.Sprintf("%s: %.200s", child.Error.Code, oneLine(child.Error.Message)))
		}
		a.say("%s%s", margin, strings.Join(append(parts, traffic(child.Hosts)...), "; "))
		for _, line := range requestLines(child) {
			a.say("%s  %s", margin, line)
		}
		if depth <= contracts.MaxDepth {
			a.sayChildren(ctx, child, depth+1)
		}
	}
	for _, refused := range parent.RefusedChildren {
		a.say("%sa call of %s was refused; %s: %.200s",
			margin, oneLine(cmp.Or(refused.Tool, "a child")), refused.Error.Code, oneLine(refused.Error.Message))
	}
}

func treeTotal(usage contracts.TreeUsage) string {
	bound := ""
	if usage.LowerBound {
		bound = "at least "
	}
	return fmt.Sprintf("in all: %s, %s%d ms, %[2]s%[4]d ms of processor time",
		count(int(usage.Calls), "call"), bound, usage.WallMS, usage.CPUMS)
}

func traffic(hosts *contracts.Traffic) (lines []string) {
	if hosts != nil && len(hosts.Reached) > 0 {
		lines = append(lines, "reached: "+commas(hosts.Reached))
	}
	if hosts != nil && len(hosts.Refused) > 0 {
		lines = append(lines, "refused: "+commas(hosts.Refused))
	}
	return lines
}

func headline(r contracts.Receipt) string {
	text := fmt.Sprintf("call %s %s: %s", r.ID, r.State, r.Tool)
	switch {
	case r.Release == nil:
		text += " artifact " + r.ArtifactDigest.Short()
	case r.Canary != "":
		text += fmt.Sprintf(" canary %s, in place of release %d", r.ArtifactDigest.Short(), *r.Release)
	default:
		text += fmt.Sprintf(" release %d", *r.Release)
	}
	if r.Replay {
		text += ", in a replay"
	}
	if r.Usage.WallMS != nil {
		text += fmt.Sprintf(", %d ms", *r.Usage.WallMS)
	}
	if r.Evidence != nil && r.Evidence.Isolation != "" {
		text += ", under " + oneLine(r.Evidence.Isolation)
	}
	return text
}

// noteLogs leaves out those that were shown while the call ran.
func (a *app) noteLogs(receipt contracts.Receipt) {
	if logs := strings.TrimPrefix(receipt.Logs, a.shownLogs); logs != "" {
		a.note("%s", indent("| ", logs))
	}
}

// summary says what is known of a call, and what to do if that is not enough.
func summary(r contracts.Receipt) string {
	text := strings.Join(append([]string{headline(r)}, traffic(r.Hosts)...), "\n")
	if r.Reason != "" {
		text += "\n" + oneLine(r.Reason)
	}
	switch {
	case r.PayloadErased && r.Recovered:
		text += "\nit was recovered after a restore, without its input and result"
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
	return strings.Join(append([]string{text}, requestLines(r)...), "\n")
}
