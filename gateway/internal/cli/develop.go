package cli

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/gateway/client"
)

// commission is a request for a tool or a repair, and what to do with its candidate.
type commission struct {
	id           string
	request      contracts.DevelopmentRequest
	time         time.Duration
	eval         evalFlags
	publish      contracts.PublishRequest
	ship, detach bool
	given        func(flag string) bool
}

func (c *commission) register(command *cobra.Command) {
	flags, r := command.Flags(), &c.request
	c.given = flags.Changed
	usual := contracts.DefaultBudget()
	flags.StringVar(
		&c.eval.cases,
		"cases",
		"",
		"a `file` of cases that a candidate must pass, beside those that the tool holds",
	)
	flags.StringVar(
		&c.id,
		"id",
		"",
		"the request's ID: a repeat under one ID follows the same work (default: a new one)",
	)
	flags.IntVar(&r.Budget.Attempts, "attempts", usual.Attempts, "the most model calls")
	flags.Int64Var(&r.Budget.Tokens, "tokens", usual.Tokens, "the most tokens, in and out")
	flags.DurationVar(
		&c.time,
		"time",
		time.Duration(usual.TimeMS)*time.Millisecond,
		"the longest that the work may take",
	)
	flags.BoolVar(&c.ship, "ship", false, "then evaluate the candidate, and publish it if it is accepted")
	flags.BoolVar(&c.detach, "detach", false, "leave the request for a worker, and return at once")
	flags.StringVar(&r.Function, "function", "", "the function's name (default: its parent's, else the tool's)")
	flags.StringVar(&r.Profile, "profile", "", "where it runs (default: where its parent does)")
	flags.StringArrayVar(&r.Packages, "with", nil, "a `package` that it may import (repeatable)")
	flags.StringArrayVar(&r.Hosts, "allow-host", nil, "a `host` that the tool was granted (repeatable)")
	flags.StringArrayVar(&r.Secrets, "secret", nil, "the `name` of a secret that the tool was granted (repeatable)")
	flags.BoolVar(
		&r.NoInherit,
		"no-inherit",
		false,
		"keep only what its parent's file declares, and none of the flags that the parent was given",
	)
	allowBreaking(command, &c.publish)
	command.MarkFlagsMutuallyExclusive("ship", "detach")
}

func (a *app) develop() *cobra.Command {
	var c commission
	command := a.command(
		"develop NAME OBJECTIVE",
		"Have a model write a tool, or change one, until it passes its cases",
		func(ctx context.Context, args []string) error {
			c.request.Tool, c.request.Objective = args[0], args[1]
			return a.commission(ctx, c)
		},
	)
	c.register(command)
	return command
}

func (a *app) repair() *cobra.Command {
	var c commission
	var expected string
	command := a.command(
		"repair NAME --from INVOCATION",
		"Have a model fix what made a call go wrong",
		func(ctx context.Context, args []string) (err error) {
			if c.request.Tool = args[0]; expected != "" {
				c.request.Expected, err = a.readInput(expected, nil)
			}
			if err != nil {
				return contracts.Wrap(err, "--expect")
			}
			return a.commission(ctx, c)
		},
	)
	c.register(command)
	command.Flags().StringVar(&c.request.From, "from", "", "the call's `ID`; its input becomes a case")
	command.Flags().StringVar(
		&expected,
		"expect",
		"",
		"what it should have returned, as `JSON` or @file (default: any output)",
	)
	command.Flags().StringVar(&c.request.Objective, "objective", "", "more for the model to go on")
	return require(command, "from")
}

// developed is what develop and repair print.
type developed struct {
	contracts.Development
	Diff       string             `json:"diff,omitzero"`
	Evaluation *judgement         `json:"evaluation,omitzero"`
	Release    *contracts.Release `json:"release,omitzero"`
}

func (a *app) commission(ctx context.Context, c commission) error {
	if err := c.read(a); err != nil {
		return err
	}
	c.request.Ship = c.ship
	c.id = cmp.Or(c.id, client.NewID())
	d, err := a.client.Develop(ctx, c.id, c.request)
	if errors.Is(err, contracts.OutcomeUnknown) {
		return unknownError{c.id, "the request may have been made. Repeat this with --id " + c.id, err}
	}
	if err != nil {
		return c.eval.file.visible().locate(err)
	}
	a.noteInherited(d.Tool, d.Inherited)
	if d.Undoes > 0 {
		a.note("%s is at release %d, which the candidate would undo", d.Tool, d.Undoes)
	}
	if c.detach {
		return a.print(d, func() { a.sayDevelopment(d) })
	}
	if d, err = a.follow(ctx, d); err != nil {
		return err
	}
	if ctx.Err() != nil {
		c.ship, ctx = false, context.WithoutCancel(ctx) // a success beat the interrupt
	}
	result := developed{Development: d, Diff: a.finalDiff(ctx, d)}
	if a.status = developmentStatus(d.State); !a.json {
		a.sayOutcome(ctx, result)
	}
	switch {
	case d.State != contracts.DevelopmentSucceeded:
	case c.ship:
		err = a.shipCandidate(ctx, c, &result)
	default:
		a.note("next: qilbee eval %s --artifact %s", d.Tool, d.Candidate.Short())
	}
	if err != nil {
		return err
	}
	return a.print(result, func() {})
}

// read keeps a file's hidden cases for the evaluation, so that they never leave for the model.
func (c *commission) read(a *app) error {
	if c.request.Budget.TimeMS = c.time.Milliseconds(); min(
		c.request.Budget.TimeMS,
		c.request.Budget.Tokens,
		int64(c.request.Budget.Attempts),
	) < 1 {
		return contracts.InvalidRequest.Errorf("--attempts, --tokens and --time must be positive")
	}
	// Defaults are left to the server, so that a request can be repeated after they have changed.
	if !c.given("attempts") {
		c.request.Budget.Attempts = 0
	}
	if !c.given("tokens") {
		c.request.Budget.Tokens = 0
	}
	if !c.given("time") {
		c.request.Budget.TimeMS = 0
	}
	if err := c.eval.read(a); err != nil {
		return err
	}
	c.request.Cases = c.eval.file.visible().cases
	if hidden := len(c.eval.file.cases) - len(c.request.Cases); hidden > 0 {
		a.note(
			"%s of %s will be kept from the model, and used only by an evaluation that is given the file",
			count(hidden, "hidden case"),
			c.eval.cases,
		)
	}
	return nil
}

func (f casesFile) visible() casesFile {
	kept := casesFile{path: f.path}
	for i, c := range f.cases {
		if !c.Hidden {
			kept.cases, kept.lines = append(kept.cases, c), append(kept.lines, f.lines[i])
		}
	}
	return kept
}

// shipCandidate goes on with the caller's own key. The worker's could not.
func (a *app) shipCandidate(ctx context.Context, c commission, result *developed) error {
	c.eval.request.Tool, c.eval.request.Artifact = result.Tool, string(result.Candidate)
	judged, err := a.judge(ctx, c.eval)
	if err == nil {
		err = a.publishIfAccepted(ctx, &judged, c.publish)
	}
	if err != nil {
		return contracts.Wrap(err, "development "+result.ID+" succeeded, but shipping its candidate failed")
	}
	if result.Evaluation, result.Release = &judged, judged.Release; !a.json {
		if a.explain(judged); judged.Release != nil {
			a.sayCurrent(*judged.Release)
		}
	}
	return nil
}
