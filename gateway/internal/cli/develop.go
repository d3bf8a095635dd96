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

// developFlags are shared by develop and repair.
type developFlags struct {
	id           string
	request      contracts.DevelopmentRequest
	time         time.Duration
	eval         evalFlags
	publish      contracts.PublishRequest
	ship, detach bool
	changed      func(flag string) bool
}

func (f *developFlags) register(cmd *cobra.Command) {
	flags, r := cmd.Flags(), &f.request
	f.changed = flags.Changed
	defaults := contracts.DefaultBudget()
	flags.StringVar(&f.eval.cases, "cases", "",
		"a `file` of cases that a candidate must pass, beside those that the tool holds")
	flags.StringVar(&f.id, "id", "",
		"the development's ID: a repeat under the same ID follows the same work (default: a new one)")
	flags.IntVar(&r.Budget.Attempts, "attempts", defaults.Attempts, "the most model calls that it may make")
	flags.Int64Var(&r.Budget.Tokens, "tokens", defaults.Tokens, "the most tokens that it may use, in and out")
	flags.DurationVar(&f.time, "time", time.Duration(defaults.TimeMS)*time.Millisecond,
		"the longest that the work may take")
	flags.BoolVar(&f.ship, "ship", false, "then evaluate the candidate, and publish it if it is accepted")
	flags.BoolVar(&f.detach, "detach", false, "leave the request for a worker, and return at once")
	flags.StringVar(&r.Function, "function", "",
		"the function's name (default: as in the parent revision, else the tool's name)")
	flags.StringVar(&r.Profile, "profile", "", "the profile to run under (default: the parent revision's)")
	flags.StringArrayVar(&r.Packages, "with", nil, "a `package` that the tool may import (repeatable)")
	flags.StringArrayVar(&r.Hosts, "allow-host", nil, "a `host` that the tool was granted (repeatable)")
	flags.StringArrayVar(&r.Secrets, "secret", nil, "the `name` of a secret that the tool was granted (repeatable)")
	flags.BoolVar(&r.NoInherit, "no-inherit", false,
		"keep only what the parent revision's file declares, and none of the flags that it was pushed with")
	addAllowBreaking(cmd, &f.publish)
	cmd.MarkFlagsMutuallyExclusive("ship", "detach")
}

func (a *app) develop() *cobra.Command {
	var f developFlags
	cmd := newCommand("develop NAME OBJECTIVE", "Have a model write a tool, or change one, until it passes its cases")
	f.register(cmd)
	cmd.Flags().BoolVar(&f.request.KeepAnswers, "keep-answers", false,
		"fail a candidate that changes the answer to a recent call, as repair does")
	cmd.Flags().StringVar(&f.request.Language, "language", "",
		"python, typescript or javascript (default: the parent revision's, else python)")
	return a.withClient(cmd, func(ctx context.Context, args []string) error {
		f.request.Tool, f.request.Objective = args[0], args[1]
		return a.runDevelopment(ctx, f)
	})
}

func (a *app) repair() *cobra.Command {
	var f developFlags
	var expected, caseFile string
	cmd := newCommand("repair NAME --from INVOCATION", "Have a model fix a tool, given a call that went wrong")
	f.register(cmd)
	cmd.Flags().StringVar(&f.request.From, "from", "", "the call's `ID`; its input becomes a case")
	cmd.Flags().StringVar(&expected, "expect", "",
		"what it should have returned, as `JSON` or @file (default: any output)")
	cmd.Flags().StringVar(&caseFile, "case", "",
		"a `file` of one case, whose http and now go with the call's input, as try --record --save writes it")
	cmd.Flags().StringVar(&f.request.Objective, "objective", "", "further instructions for the model")
	requireFlags(cmd, "from")
	return a.withClient(cmd, func(ctx context.Context, args []string) (err error) {
		f.request.Tool = args[0]
		if expected != "" {
			if f.request.Expected, err = a.readExpected(expected); err != nil {
				return contracts.Wrap(err, "--expect")
			}
		}
		if caseFile != "" {
			if f.request.Conditions, err = a.readConditions(caseFile); err != nil {
				return contracts.Wrap(err, "--case")
			}
		}
		return a.runDevelopment(ctx, f)
	})
}

// readConditions leaves out the case's answer, since a recording has the one that went wrong.
func (a *app) readConditions(path string) (none contracts.Conditions, _ error) {
	file, err := a.readCases(path)
	if err != nil {
		return none, err
	}
	if len(file.cases) != 1 {
		const several = "%s has %s: give one, or give the file to --cases"
		return none, contracts.InvalidRequest.Errorf(several, path, count(len(file.cases), "case"))
	}
	switch only := file.cases[0]; {
	case only.Hidden:
		return none, contracts.InvalidRequest.Errorf("the case in %s is hidden, so a model must not see it", path)
	case only.HTTP == nil && only.Now.IsZero():
		return none, contracts.InvalidRequest.Errorf(`the case in %s has neither "http" nor "now"`, path)
	default:
		return only.Conditions, nil
	}
}

// developmentReport is what develop and repair print.
type developmentReport struct {
	contracts.Development
	Diff       string             `json:"diff,omitzero"`
	Evaluation *evaluationReport  `json:"evaluation,omitzero"`
	Release    *contracts.Release `json:"release,omitzero"`
}

func (a *app) runDevelopment(ctx context.Context, f developFlags) error {
	if err := f.read(a); err != nil {
		return err
	}
	f.request.Ship = f.ship
	f.id = cmp.Or(f.id, client.NewID())
	d, err := sendWithFiles(ctx, a, filesOfCases(f.request.Cases), func() (contracts.Development, error) {
		return a.client.Develop(ctx, f.id, f.request)
	})
	if errors.Is(err, contracts.OutcomeUnknown) {
		return unknownError{f.id, "the request may have been made. Repeat this with --id " + f.id, err}
	}
	if err != nil {
		return f.eval.file.visible().locate(err)
	}
	a.notePushed(d.Tool, d.Inherited)
	if d.Undoes > 0 {
		a.note("%s is at release %d, which the candidate would undo", d.Tool, d.Undoes)
	}
	if f.detach {
		return a.print(d, func() { a.sayDevelopment(d) })
	}
	if d, err = a.followDevelopment(ctx, d); err != nil {
		return err
	}
	if ctx.Err() != nil {
		f.ship, ctx = false, context.WithoutCancel(ctx) // a success beat the interrupt
	}
	result := developmentReport{Development: d, Diff: a.finalDiff(ctx, d)}
	a.status = developmentStatus(d.State)
	if !a.json {
		a.sayOutcome(ctx, result)
	}
	switch {
	case d.State != contracts.DevelopmentSucceeded:
	case f.ship:
		err = a.shipCandidate(ctx, f, &result)
	default:
		a.note("next: qilbee eval %s --artifact %s", d.Tool, d.Candidate.Short())
	}
	if err != nil {
		return err
	}
	return a.print(result, func() {})
}

// read completes the request. It keeps a file's hidden cases out of it, so that no model sees them.
func (f *developFlags) read(a *app) error {
	budget := &f.request.Budget
	budget.TimeMS = f.time.Milliseconds()
	if budget.Attempts < 1 || budget.Tokens < 1 || budget.TimeMS < 1 {
		return contracts.InvalidRequest.Errorf("--attempts, --tokens and --time must be positive")
	}
	// Defaults are left to the server, so that a request can be repeated after they have changed.
	if !f.changed("attempts") {
		budget.Attempts = 0
	}
	if !f.changed("tokens") {
		budget.Tokens = 0
	}
	if !f.changed("time") {
		budget.TimeMS = 0
	}
	if err := f.eval.read(a); err != nil {
		return err
	}
	f.request.Cases = f.eval.file.visible().cases
	if hidden := len(f.eval.file.cases) - len(f.request.Cases); hidden > 0 {
		a.note("%s of %s will be kept from the model, and used only by an evaluation that is given the file",
			count(hidden, "hidden case"), f.eval.cases)
	}
	return nil
}

// shipCandidate evaluates and publishes with the caller's key, since a worker's key may do neither.
func (a *app) shipCandidate(ctx context.Context, f developFlags, result *developmentReport) error {
	f.eval.request.Tool, f.eval.request.Artifact = result.Tool, string(result.Candidate)
	evaluated, err := a.evaluate(ctx, f.eval)
	if err == nil {
		err = a.publishIfAccepted(ctx, &evaluated, f.publish)
	}
	if err != nil {
		return contracts.Wrap(err, "development "+result.ID+" succeeded, but shipping its candidate failed")
	}
	result.Evaluation, result.Release = &evaluated, evaluated.Release
	if !a.json {
		a.explainDecision(evaluated)
		if evaluated.Release != nil {
			a.sayCurrent(*evaluated.Release)
		}
	}
	return nil
}
