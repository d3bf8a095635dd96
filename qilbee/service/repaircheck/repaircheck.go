// Package repaircheck replays a development's candidate on recent calls. It must keep
// their answers, and meet no bug on the calls of the failure group that it repairs.
package repaircheck

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/development"
	"github.com/qilbee-tools/platform/qilbee/release"
	"github.com/qilbee-tools/platform/qilbee/service/briefing"
	"github.com/qilbee-tools/platform/qilbee/service/callstore"
	"github.com/qilbee-tools/platform/qilbee/service/caserun"
	"github.com/qilbee-tools/platform/qilbee/service/failures"
	"github.com/qilbee-tools/platform/qilbee/service/registry"
	"github.com/qilbee-tools/platform/qilbee/service/replay"
	"github.com/qilbee-tools/platform/qilbee/service/toolsecret"
	"github.com/qilbee-tools/platform/storage"
)

// Checker is for a service that has authorised its caller.
type Checker struct {
	Catalog registry.Catalog
	Secrets toolsecret.Service
	Replays *replay.Service
}

// Result is what to store of a replay. It holds no payload.
type Result struct {
	// Findings are nil if the requester may not read calls, since its model could copy them into the source.
	Findings *contracts.ReplayFindings
	// Failure is nil if the candidate passed.
	Failure *contracts.Failure
}

// Plan plans the replay of an attempt's candidate. It returns nil if there is to be none.
func (c Checker) Plan(
	ctx context.Context, d contracts.Development, attempt int, cases []contracts.Case,
) (*replay.Plan, error) {
	tool, err := c.Catalog.Tool(ctx, d.Namespace, d.Tool)
	if err != nil {
		return nil, err
	}
	plan, reason, err := c.Replays.Prepare(ctx, d.Namespace, d.Tool, d.Attempts[attempt-1].Candidate)
	// A group's calls are the only test of its repair, so they run even where the policy turns replay off.
	if err != nil || (reason != "" && !development.Automatic(d)) {
		return nil, err
	}
	// What a later release has changed is not the candidate's doing.
	if release.CheckUsable(tool.Value, d.Parent) == nil {
		plan.Baseline = d.Parent
	}
	plan.FailuresOnly = false // a policy that expects better answers of a revision does not expect them of a repair
	plan.Key, plan.Cases, plan.Failed = fmt.Sprintf("development/%s/%d", d.ID, attempt), cases, d.Repairs.Calls
	return &plan, nil
}

// Spend stages a place of the tool's cap for a replay, or refuses as contracts.BudgetExhausted.
func (c Checker) Spend(ctx context.Context, tx *storage.Tx, plan replay.Plan) error {
	tool, err := c.Catalog.Tool(ctx, plan.Namespace, plan.Tool)
	if err != nil {
		return err
	}
	return c.Replays.Spend(ctx, tx, plan.Namespace, tool.Value)
}

// Run carries out a plan. It returns development.ErrSamplesErased if no call of the group is left.
func (c Checker) Run(ctx context.Context, d contracts.Development, plan replay.Plan) (Result, error) {
	if d.HideReplays { // or a candidate could spell out an input in how long it takes
		defer caserun.PadDuration(ctx, time.Now())
	}
	result, err := c.compare(ctx, d, plan)
	if storage.IsDamage(err) { // which no retry mends
		return Result{Failure: development.ReplayFailure(contracts.ReplayCounts{Unknown: 1}, 0)}, nil
	}
	return result, err
}

func (c Checker) compare(ctx context.Context, d contracts.Development, plan replay.Plan) (Result, error) {
	found, err := c.Replays.Compare(ctx, plan)
	if err != nil {
		return Result{}, err
	}
	found.Failed = slices.DeleteFunc(found.Failed, func(other contracts.AnswerChange) bool {
		return !slices.Contains(d.Repairs.Calls, other.Call)
	})
	unfixed, err := c.unfixed(ctx, plan, found.Failed)
	if err != nil {
		return Result{}, err
	}
	// Last, so that no candidate passes for having been tested on nothing.
	if err := CheckSamples(ctx, c.Catalog.Store, d); err != nil {
		return Result{}, err
	}
	result := Result{Failure: development.ReplayFailure(found.ReplayCounts, len(unfixed))}
	if result.Failure != nil {
		found.Failed = unfixed
	}
	if !d.HideReplays {
		result.Findings = &found
	}
	return result, nil
}

// unfixed returns the runs in which the candidate neither answered nor refused on purpose.
func (c Checker) unfixed(
	ctx context.Context, plan replay.Plan, runs []contracts.AnswerChange,
) (unfixed []contracts.AnswerChange, err error) {
	candidate, err := c.Catalog.Artifact(ctx, plan.Namespace, plan.Tool, string(plan.Candidate))
	if err != nil {
		return nil, err
	}
	for _, run := range runs {
		if run.New.Error == nil || run.New.Call == "" { // an answer, or a refusal by its schema
			continue
		}
		call, err := callstore.Calls{Store: c.Catalog.Store}.Receipt(ctx, plan.Namespace, run.New.Call)
		if err != nil {
			return nil, err
		}
		if call.Error == nil { // it has just been erased
			continue
		}
		kind := failures.Classify(candidate.Manifest, *call.Error).Kind
		if kind != contracts.FailureRaised && kind != contracts.FailureCaller {
			unfixed = append(unfixed, run)
		}
	}
	return unfixed, nil
}

// CheckSamples returns development.ErrSamplesErased for a repair of a group none of whose calls is left.
func CheckSamples(ctx context.Context, store storage.Store, d contracts.Development) error {
	if !development.Automatic(d) {
		return nil
	}
	for _, id := range d.Repairs.Calls {
		call, err := callstore.Invocations.SalvageOne(ctx, store, d.Namespace, id)
		if err != nil || (call.Value.ID == id && !call.Value.Erased) {
			return err
		}
	}
	return development.ErrSamplesErased
}

// WithPayloads fills in stored findings from their calls, as those are now. It leaves out any that holds a secret.
func (c Checker) WithPayloads(
	ctx context.Context, in contracts.Namespace, stored contracts.ReplayFindings,
) (*contracts.ReplayFindings, error) {
	found, err := c.Replays.WithPayloads(ctx, in, stored)
	if err != nil {
		return nil, err
	}
	if found.Changes, err = c.withoutSecrets(ctx, in, found.Changes); err != nil {
		return nil, err
	}
	if found.Failed, err = c.withoutSecrets(ctx, in, found.Failed); err != nil {
		return nil, err
	}
	return &found, nil
}

func (c Checker) withoutSecrets(
	ctx context.Context, in contracts.Namespace, changes []contracts.AnswerChange,
) (kept []contracts.AnswerChange, err error) {
	for _, change := range changes {
		secret, err := briefing.HoldsSecret(ctx, c.Secrets, in, change)
		if err != nil {
			return nil, err
		}
		if !secret {
			kept = append(kept, change)
		}
	}
	return kept, nil
}
