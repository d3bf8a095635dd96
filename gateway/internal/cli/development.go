package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/internal/plaintext"
)

const (
	// workerGrace is how long a request waits for a worker that is only just starting.
	workerGrace = 3 * time.Second
	// cancelGrace is how long a cancel waits to be confirmed.
	cancelGrace = 5 * time.Second
)

func (a *app) development() *cobra.Command {
	return newParent("development", "List, show, cancel and resolve developments: requests for tools and repairs",
		a.developmentList(), a.developmentShow(), a.developmentCancel(), a.developmentResolve())
}

func (a *app) developmentShow() *cobra.Command {
	var attempt int
	cmd := newCommand("show ID", "Show a development, with each attempt")
	cmd.Flags().IntVar(
		&attempt,
		"attempt",
		0,
		"show only the attempt with this `number`: its source, and all of why it failed",
	)
	return a.withClient(cmd, func(ctx context.Context, args []string) error {
		d, err := a.client.Development(ctx, args[0], 0, 0)
		a.status = developmentStatus(d.State)
		if err != nil {
			return err
		}
		if cmd.Flags().Changed("attempt") {
			return a.showAttempt(ctx, d, attempt)
		}
		return a.print(d, func() {
			a.say("%s", strings.Join(describeAttempts(d), "\n"))
			a.sayOutcome(ctx, developmentReport{Development: d, Diff: a.finalDiff(ctx, d)})
			a.sayNextStep(d)
		})
	})
}

func (a *app) showAttempt(ctx context.Context, d contracts.Development, number int) error {
	if number < 1 || number > len(d.Attempts) {
		return contracts.NotFound.Errorf("development %s has no attempt %d", d.ID, number)
	}
	detail, err := a.client.Attempt(ctx, d.ID, number)
	if err != nil && !contracts.IsAny(err, contracts.NotFound) { // which means that it gave no source
		return err
	}
	attempt := struct {
		contracts.DevelopmentAttempt
		contracts.AttemptDetail
	}{d.Attempts[number-1], detail}
	return a.print(attempt, func() {
		a.say("attempt %d: %s", number, attempt.State)
		if attempt.Failure != nil {
			a.say("%s", attempt.Failure.Message)
		}
		a.explainAttempt(detail)
		a.say("\n%s", cmp.Or(detail.Source, "it gave no source"))
		for _, path := range slices.Sorted(maps.Keys(detail.Modules)) {
			a.say("==> %s <==\n%s", path, detail.Modules[path])
		}
	})
}

func (a *app) explainAttempt(detail contracts.AttemptDetail) {
	for _, report := range detail.Failures {
		a.explainCase(report)
	}
	if detail.Replay != nil {
		a.explainChanges(*detail.Replay)
	}
}

func (a *app) developmentCancel() *cobra.Command {
	cmd := newCommand("cancel ID", "Ask for a development to be stopped")
	return a.withClient(cmd, func(ctx context.Context, args []string) error {
		d, err := a.cancelDevelopment(ctx, args[0])
		if !d.State.Final() {
			a.status = exitUnknown
		}
		return a.printDevelopment(d, err)
	})
}

func (a *app) developmentResolve() *cobra.Command {
	var reason string
	cmd := newCommand("resolve ID --reason TEXT", "Close a development whose token usage or cancel is unknown")
	cmd.Flags().StringVar(&reason, "reason", "", "what you found out, for the receipt and the audit log")
	requireFlags(cmd, "reason")
	return a.withClient(cmd, func(ctx context.Context, args []string) error {
		return a.printDevelopment(a.client.ResolveDevelopment(ctx, args[0], reason))
	})
}

func (a *app) developmentList() *cobra.Command {
	cmd := newCommand("list [NAME]", "List the developments of the scope, or of one tool")
	return a.withClient(cmd, func(ctx context.Context, args []string) error {
		const header = "ID\tTOOL\tSTATE\tATTEMPTS\tTOKENS\tBY\tAT"
		return printList(a, a.client.Developments(ctx, optional(args, 0)), header, func(d contracts.Development) []any {
			return []any{d.ID, d.Tool, d.State, len(d.Attempts), tokens(d.Usage), d.RequestedBy, d.History[0].At}
		})
	})
}

func (a *app) printDevelopment(d contracts.Development, err error) error {
	if err != nil {
		return err
	}
	return a.print(d, func() {
		a.say("%s", strings.Join(describeAttempts(d), "\n"))
		a.sayDevelopment(d)
	})
}

func (a *app) cancelDevelopment(ctx context.Context, id string) (contracts.Development, error) {
	d, err := a.client.CancelDevelopment(ctx, id)
	if err != nil || d.State.Final() {
		return d, err
	}
	return a.client.Development(ctx, id, 0, cancelGrace)
}

// followDevelopment shows a development's progress until it ends or is unknown. An interrupt cancels it.
func (a *app) followDevelopment(ctx context.Context, d contracts.Development) (contracts.Development, error) {
	id, shown := d.ID, map[string]bool{}
	for {
		for _, line := range append(describeAttempts(d), oneLine(d.Progress)) {
			if line != "-" && !shown[line] {
				shown[line] = true
				a.note("%s", line)
			}
		}
		if d.State.Final() || d.State == contracts.DevelopmentUnknown {
			return d, nil
		}
		var err error
		d, err = a.client.Development(ctx, id, d.Revision, workerGrace)
		switch {
		case ctx.Err() != nil:
			d, err = a.cancelDevelopment(context.WithoutCancel(ctx), id)
		case d.Unattended:
			// Left waiting, it would spend tokens whenever a worker next came.
			_, _ = a.client.CancelDevelopment(ctx, id)
			return d, contracts.Unavailable.Errorf("%s", d.Reason)
		}
		if err != nil {
			return d, unknownError{id, "the work goes on; follow it with qilbee development show " + id, err}
		}
		if ctx.Err() != nil {
			return d, nil
		}
	}
}

func developmentStatus(state contracts.DevelopmentState) int {
	switch {
	case state == contracts.DevelopmentSucceeded:
		return exitDone
	case state.Final():
		return exitFailed
	}
	return exitUnknown
}

// describeAttempts returns a line for a development's cause, and one for each attempt.
func describeAttempts(d contracts.Development) []string {
	cause := fmt.Sprintf("%.200s", oneLine(d.Objective))
	switch repair := d.Repairs; {
	case repair.Group != "":
		cause = fmt.Sprintf("failure group %s of %s (%s), on calls %s",
			repair.Group, d.Parent.Short(), repair.Code, strings.Join(repair.Calls, ", "))
	case repair.Code != "":
		cause = fmt.Sprintf("call %s of %s failed: %s", repair.Invocation, d.Parent.Short(), repair.Code)
	case repair.Invocation != "":
		cause = fmt.Sprintf("call %s of %s gave a wrong answer", repair.Invocation, d.Parent.Short())
	}
	lines := []string{fmt.Sprintf("development %s: %s", d.ID, cause)}
	if d.PayloadErased {
		lines = append(lines, "some of its cases, or its failed call, were erased")
	}
	for _, attempt := range d.Attempts {
		line := fmt.Sprintf("attempt %d of %d: %s", attempt.Number, d.Budget.Attempts, describeAttempt(attempt))
		lines = append(lines, line)
	}
	return lines
}

func describeAttempt(attempt contracts.DevelopmentAttempt) string {
	text := string(attempt.State)
	switch {
	case attempt.State == contracts.AttemptGenerating:
		return "asking " + oneLine(cmp.Or(attempt.Model, attempt.Worker))
	case attempt.State == contracts.AttemptTesting:
		return "testing " + attempt.Candidate.Short()
	case attempt.Failure != nil:
		text = oneLine(plaintext.Summary(attempt.Failure.Message))
	}
	if attempt.Candidate != "" {
		text = attempt.Candidate.Short() + ": " + text
	}
	if attempt.Tokens == nil {
		return text + " (usage unknown)"
	}
	return fmt.Sprintf("%s (%d tokens)", text, *attempt.Tokens)
}

func tokens(usage contracts.TokenUsage) string {
	if usage.Tokens == nil {
		return fmt.Sprint("at least ", usage.AtLeast)
	}
	return fmt.Sprint(*usage.Tokens)
}

func (a *app) sayDevelopment(d contracts.Development) {
	a.say("development %s %s, with %s tokens used: %s",
		d.ID, d.State, tokens(d.Usage), oneLine(cmp.Or(d.Reason, "see qilbee development show "+d.ID)))
}

// sayOutcome shows the candidate, or else why the last one failed.
func (a *app) sayOutcome(ctx context.Context, result developmentReport) {
	fmt.Fprint(a.out, result.Diff)
	if result.State == contracts.DevelopmentFailed || (result.Candidate != "" && result.KeepAnswers) {
		if last, err := a.client.Attempt(ctx, result.ID, len(result.Attempts)); err == nil {
			a.explainAttempt(last)
		}
	}
	a.sayDevelopment(result.Development)
}

// sayNextStep says how a success becomes a release.
func (a *app) sayNextStep(d contracts.Development) {
	switch decision := d.Decision; {
	case d.State != contracts.DevelopmentSucceeded:
	case d.Undoes > 0:
		a.note("%s is at release %d, which the candidate would undo", d.Tool, d.Undoes)
	case decision == nil && d.Repairs.Group != "":
		a.note("the platform is evaluating the candidate")
	case decision == nil:
		a.note("next: qilbee eval %s --artifact %s", d.Tool, d.Candidate.Short())
	case decision.Verdict == contracts.VerdictAccepted:
		a.say("decision %s: %s", decision.ID, decision.Verdict)
		a.note("next: qilbee publish %s --decision %s", d.Tool, decision.ID)
	default:
		a.say("the candidate was not accepted: %s", oneLine(cmp.Or(decision.Refusal, string(decision.Verdict))))
		a.note("next: qilbee eval %s --artifact %s", d.Tool, d.Candidate.Short())
	}
}

// finalDiff is empty without a candidate, or for a key that cannot read it.
func (a *app) finalDiff(ctx context.Context, d contracts.Development) string {
	if d.Candidate == "" {
		return ""
	}
	var parent contracts.Artifact
	candidate, err := a.client.Artifact(ctx, d.Tool, string(d.Candidate))
	if err == nil && d.Parent != "" {
		parent, err = a.client.Artifact(ctx, d.Tool, string(d.Parent))
	}
	if err != nil {
		a.note("the diff cannot be shown: %v", err)
		return ""
	}
	return unifiedDiff(parent, candidate)
}
