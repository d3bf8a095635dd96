package replay

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"fmt"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/contracts/strictjson"
	"github.com/qilbee-tools/platform/qilbee/replay"
	"github.com/qilbee-tools/platform/qilbee/service/caserun"
)

const (
	inputsAtOnce = 4
	// No input is begun after startTime, and no difference is looked into after confirmTime.
	startTime, confirmTime = 20 * time.Second, 30 * time.Second
	// maxBytes of inputs and outputs count as the end of the time, since every run stores its own.
	maxBytes = 256 << 20
	// shown is how many changes the findings have, and how many failed inputs beyond the plan's.
	shown = 5
)

// Compare carries out a plan on a new sample of calls. Its findings hold no payload: only IDs
// of calls, and codes of errors. It is for a service that has authorised its caller.
func (s *Service) Compare(ctx context.Context, plan Plan) (contracts.ReplayFindings, error) {
	calls, err := s.choose(ctx, plan)
	if err != nil {
		return contracts.ReplayFindings{}, err
	}
	return s.compare(ctx, plan, calls)
}

// comparison is one server's pass through a plan.
type comparison struct {
	Plan
	runner  *caserun.Runner
	covered map[digest.Digest]bool
	began   time.Time

	bytes           atomic.Int64
	changed, varied atomic.Bool
}

func (s *Service) compare(ctx context.Context, plan Plan, sample []string) (contracts.ReplayFindings, error) {
	c := &comparison{
		Plan: plan, runner: &caserun.Runner{Invoker: s.invoker, Store: s.store, In: plan.Namespace},
		covered: map[digest.Digest]bool{}, began: time.Now(),
	}
	for _, held := range plan.Cases {
		c.covered[valueOf(held.Input)] = true
	}
	sample = slices.DeleteFunc(slices.Clone(sample), func(id string) bool { return slices.Contains(plan.Failed, id) })
	calls := slices.Concat(plan.Failed, sample)
	calls = calls[:min(len(calls), contracts.MaxReplayInputs)]

	findings, sizes := make([]replay.Finding, len(calls)), make([]int, len(calls))
	together, running := errgroup.WithContext(ctx)
	together.SetLimit(inputsAtOnce)
	for i, id := range calls {
		together.Go(func() (err error) {
			if i >= len(plan.Failed) && !c.hasTime(startTime) {
				return nil
			}
			if findings[i], sizes[i], err = c.examine(running, id); errors.Is(err, errGone) {
				findings[i], err = replay.Finding{}, nil
			}
			return err
		})
	}
	if err := cmp.Or(together.Wait(), ctx.Err()); err != nil {
		return contracts.ReplayFindings{}, err
	}
	replay.Settle(findings)
	return c.report(calls, findings, sizes), nil
}

// valueOf is the same for inputs that a case would take as equal.
func valueOf(input []byte) digest.Digest { return digest.Bytes(strictjson.Normal(input)) }

func (c *comparison) hasTime(limit time.Duration) bool {
	return time.Since(c.began) < limit && c.bytes.Load() < maxBytes
}

// examine returns a finding with no outputs, and how large those were with the input.
func (c *comparison) examine(ctx context.Context, id string) (found replay.Finding, size int, _ error) {
	in, err := c.load(ctx, id)
	if err != nil {
		return found, 0, err
	}
	if c.covered[valueOf(in.content)] {
		return replay.Finding{Class: replay.Covered}, 0, nil
	}
	if found.New, err = in.first(c.Candidate); err != nil {
		return found, 0, err
	}
	if found.Old, err = in.first(c.Baseline); err != nil {
		return found, 0, err
	}
	found, err = replay.Examine(found, c.FailuresOnly, in)
	if found.Class == replay.Changed {
		c.changed.Store(true)
	}
	if found.Varied {
		c.varied.Store(true)
	}
	size = len(in.content) + len(found.Old.Output) + len(found.New.Output)
	found.Old.Output, found.New.Output = nil, nil
	return found, size, err
}

// Needed is less once the outcome is settled, since the rest only bears on the counts.
func (c *comparison) Needed() int {
	switch {
	case !c.hasTime(confirmTime):
		return 0
	case c.changed.Load() && !c.varied.Load():
		return 1
	}
	return replay.Convincing
}

func (c *comparison) report(calls []string, findings []replay.Finding, sizes []int) contracts.ReplayFindings {
	report := contracts.ReplayFindings{ReplayCounts: replay.Count(findings)}
	smallestFirst := make([]int, len(calls))
	for i := range smallestFirst {
		smallestFirst[i] = i
	}
	slices.SortStableFunc(smallestFirst, func(a, b int) int { return cmp.Compare(sizes[a], sizes[b]) })
	var mended []contracts.AnswerChange
	for _, i := range smallestFirst {
		f := findings[i]
		change := contracts.AnswerChange{Call: calls[i], Old: referTo(f.Old), New: referTo(f.New)}
		switch {
		case f.Class == replay.Changed && len(report.Changes) < shown:
			if f.New.Failure == "" && f.New.SlowerThan(f.Old) {
				change.New.Error = &contracts.Failure{Code: contracts.ReplayTooSlow, Message: fmt.Sprintf(
					"it took %d ms of processor time, where the release takes %d ms", f.New.CPUMS, f.Old.CPUMS,
				)}
			}
			report.Changes = append(report.Changes, change)
		case f.Class != replay.Failing:
		case i < len(c.Failed):
			report.Failed = append(report.Failed, change)
		case f.New.Failure == "" && len(mended) < shown:
			mended = append(mended, change)
		}
	}
	report.Failed = append(report.Failed, mended...)
	return report
}

func referTo(run replay.Run) contracts.Answer {
	if run.Failure != "" {
		return contracts.Answer{Call: run.Call, Error: &contracts.Failure{Code: run.Failure}}
	}
	return contracts.Answer{Call: run.Call}
}
