package conformance

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/executor/executortest"
	"github.com/qilbee-tools/platform/executor/remote"
	"github.com/qilbee-tools/platform/internal/wait"
)

// executorLevel is that of every result of CheckExecutor.
const executorLevel Level = "executor"

// ExecutorTarget is a running executor, in any language. A run leaves entries and marks
// in its journal that a platform would take for signs of a restore, so it must serve none.
type ExecutorTarget struct {
	// URL, Credential and PublicKey are as in its registration.
	URL, Credential, PublicKey string
	// Roots, if set, replace the system's certificate authorities.
	Roots *x509.CertPool
	// Isolation, if set, is the one under which to check its first language, such as "gvisor".
	Isolation string
	// Sources may be left out if its language is Python.
	Sources executortest.Sources

	// Only, if set, names the checks to run. Patience is how long each may take: 90 seconds unless set.
	Only     []string
	Patience time.Duration

	// Hooks must bring it back at the same address. A run cannot pass without them.
	Hooks Hooks
	// Wipe, if set, removes its journal while it is down, and leaves its key and credential.
	Wipe func(context.Context) error
}

// CheckExecutor runs the checks of package executortest. It tells progress, if not nil, of each result as it comes.
func CheckExecutor(ctx context.Context, target ExecutorTarget, progress func(Result)) Report {
	target.Patience = cmp.Or(target.Patience, 90*time.Second)
	subject, info, errSetUp := target.connect(ctx)
	var results []Result
	for _, c := range executortest.Checks() {
		result := Result{
			Name: c.Name, Level: executorLevel, Guarantees: strings.Fields(c.Guarantees), Required: c.Required(info),
		}
		switch {
		case errSetUp != nil:
			result.Status, result.Detail = HarnessError, "the run could not be set up"
		case len(target.Only) > 0 && !slices.Contains(target.Only, c.Name):
			result.Status, result.Detail = Skipped, "it was not selected"
		default:
			start := time.Now()
			result.Status, result.Detail = target.run(ctx, c, subject)
			result.Seconds = time.Since(start).Seconds()
		}
		results = append(results, result)
		if progress != nil {
			progress(result)
		}
	}
	return newReport([]Level{executorLevel}, results, errSetUp)
}

func (e ExecutorTarget) run(ctx context.Context, c executortest.Check, subject executortest.Target) (Status, string) {
	limited, cancel := context.WithTimeout(ctx, e.Patience)
	defer cancel()
	switch finding := c.Run(limited, subject); {
	case ctx.Err() != nil:
		return HarnessError, "interrupted"
	case len(finding.Faults) > 0:
		return Failed, fmt.Sprintf("%.4000s", strings.Join(slices.Compact(finding.Faults), "; "))
	case finding.Obstacle != nil:
		return HarnessError, finding.Obstacle.Error()
	case finding.Skipped != "":
		return Skipped, finding.Skipped
	}
	return Passed, ""
}

func (e ExecutorTarget) connect(ctx context.Context) (subject executortest.Target, info executor.Info, err error) {
	for _, name := range e.Only {
		if !slices.ContainsFunc(executortest.Checks(), func(c executortest.Check) bool { return c.Name == name }) {
			return subject, info, fmt.Errorf("there is no check %q of executors", name)
		}
	}
	connector := remote.NewConnector(e.Roots)
	subject = executortest.Target{Sources: e.Sources, PublicKey: e.PublicKey}
	if subject.Executor, err = connector.Connect(e.URL, e.Credential); err != nil {
		return subject, info, err
	}
	if subject.Stranger, err = connector.Connect(e.URL, rand.Text()); err != nil {
		return subject, info, err
	}
	ctx, cancel := context.WithTimeout(ctx, e.Patience)
	defer cancel()
	if info, err = subject.Executor.Info(ctx); err != nil {
		return subject, info, fmt.Errorf("ask the executor for its info: %w", err)
	}
	if subject.Runtime, err = runtimeUnder(e.Isolation, info); err != nil {
		return subject, info, err
	}
	if e.Sources == (executortest.Sources{}) {
		if language := info.Runtime.Language(); language != "python" {
			return subject, info, fmt.Errorf(
				"the executor's language is %.40q, so it needs sources of its own",
				language,
			)
		}
		subject.Sources = executortest.Python()
	}
	if e.Hooks.Kill != nil && e.Hooks.Start != nil {
		subject.Restart = e.restart(subject.Executor, func(context.Context) error { return nil })
		if e.Wipe != nil {
			subject.Wipe = e.restart(subject.Executor, e.Wipe)
		}
	}
	return subject, info, checkUnused(ctx, subject.Executor)
}

func runtimeUnder(isolation string, info executor.Info) (contracts.Runtime, error) {
	wanted := info.Runtime
	wanted.Isolation = cmp.Or(isolation, wanted.Isolation)
	if wanted != info.Runtime && !slices.Contains(info.OtherRuntimes, wanted) {
		return wanted, fmt.Errorf("the executor does not offer %.40q under the isolation %q", wanted.Name, isolation)
	}
	return wanted, nil
}

// checkUnused refuses an executor that has served a platform. A fault of recall is for its own check to report.
func checkUnused(ctx context.Context, client executor.Executor) error {
	for _, after := range []executor.Position{{}, {Mark: executor.Unmarked}} {
		page, _ := client.Recall(ctx, after)
		for _, entry := range page.Entries {
			if name := entry.Evidence.Operation; !strings.HasPrefix(name, executortest.OperationPrefix) {
				const format = "the executor's journal has the call %.80q, and a run would make that call's " +
					"platform stop as if it had been restored: check an executor with an empty journal"
				return fmt.Errorf(format, name)
			}
		}
	}
	return nil
}

// restart returns a function that kills the executor, runs meanwhile, and waits until the executor is back.
func (e ExecutorTarget) restart(
	client executor.Executor, meanwhile func(context.Context) error,
) func(context.Context) (executor.Executor, error) {
	return func(ctx context.Context) (executor.Executor, error) {
		if err := e.Hooks.Kill(ctx); err != nil {
			return nil, fmt.Errorf("the kill hook: %w", err)
		}
		if !e.await(ctx, client, false) {
			return nil, errors.New("the executor still answers after the kill hook")
		}
		errMeanwhile := meanwhile(ctx)
		// Even after an interrupt, the executor is not left dead.
		starting, cancel := context.WithTimeout(context.WithoutCancel(ctx), e.Patience)
		defer cancel()
		switch err := e.Hooks.Start(starting); {
		case err != nil:
			return nil, fmt.Errorf("the start hook: %w", err)
		case !e.await(ctx, client, true):
			return nil, errors.New("the executor does not answer after the start hook")
		case errMeanwhile != nil:
			return nil, fmt.Errorf("the wipe hook: %w", errMeanwhile)
		}
		return client, nil
	}
}

func (e ExecutorTarget) await(ctx context.Context, client executor.Executor, up bool) bool {
	reached, _ := wait.Poll(ctx, e.Patience, 50*time.Millisecond, func() (bool, bool, error) {
		_, err := client.Info(ctx)
		reached := (err == nil) == up && ctx.Err() == nil
		return reached, reached, nil
	})
	return reached
}
