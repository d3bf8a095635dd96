package chaos_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/gateway/client"
)

// releases changes a tool's release, and checks that the current one behaves as a single register.
//
// Release numbers only grow, and one change makes each. So the history is linearizable if no operation sees
// a release that is older than one seen before it began, or that no change has yet tried to make.
type releases struct {
	*workload
	tool string

	mu sync.Mutex
	// newest is the highest number that has been seen, and proposed the highest that a change has tried to make.
	newest, proposed int
	// artifacts are by number, as seen. made has those whose change was acknowledged.
	artifacts map[int]digest.Digest
	made      map[int]bool
}

func newReleases(l *workload, tool string) *releases {
	return &releases{workload: l, tool: tool, artifacts: map[int]digest.Digest{}, made: map[int]bool{}}
}

// floor is the oldest release that an operation may see if it begins now.
func (r *releases) floor() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.newest
}

// saw takes the release that an operation found. Its artifact is empty if the operation did not learn that.
func (r *releases) saw(id string, floor, number int, artifact digest.Digest) {
	r.mu.Lock()
	defer r.mu.Unlock()
	known := r.artifacts[number]
	if number < floor || number > r.proposed || (artifact != "" && known != "" && known != artifact) {
		const format = "it found release %d of %s as %q, where one from %d to %d was due, and that one was %q"
		r.violation(lostWrite, id, format, number, r.tool, artifact, floor, r.proposed, known)
	}
	r.newest = max(r.newest, number)
	if artifact != "" {
		r.artifacts[number] = artifact
	}
}

// change tries to make the release that follows after. If it lost a race, another change made that.
func (r *releases) change(id string, after int, to digest.Digest, try func() (contracts.Release, error)) error {
	r.mu.Lock()
	floor := r.newest
	r.proposed = max(r.proposed, after+1)
	r.mu.Unlock()
	release, err := try()
	if contracts.IsAny(err, contracts.DecisionStale, contracts.ReleaseMismatch) {
		r.done.add("changes of a release that lost a race", 1)
		r.saw(id, 0, after+1, "")
		return err
	}
	if err != nil {
		r.violation(wrongAnswer, id, "a change of %s after release %d gave %v", r.tool, after, err)
		return err
	}
	r.saw(id, floor+1, release.Number, release.Artifact)
	r.mu.Lock()
	defer r.mu.Unlock()
	if release.Number != after+1 || release.Artifact != to || r.made[release.Number] {
		r.violation(lostWrite, id, "a change to %s after release %d made %+v, or made it again", to, after, release)
	}
	r.made[release.Number] = true
	r.done.add("releases made", 1)
	return nil
}

// evaluate returns an error unless a new revision is accepted. A fault may leave it undecided, but never rejected.
func (r *releases) evaluate() (contracts.Evaluation, error) {
	id := client.NewID()
	e, err := persist(r.world, func(ctx context.Context, via *client.Client) (contracts.Evaluation, error) {
		return via.Evaluate(ctx, id, r.candidate(r.tool, id))
	})
	for err == nil && e.Decision == nil {
		e, err = persist(r.world, func(ctx context.Context, via *client.Client) (contracts.Evaluation, error) {
			return via.Evaluation(ctx, id, time.Second)
		})
	}
	if err != nil || e.Decision.Verdict == contracts.VerdictRejected {
		r.violation(wrongAnswer, id, "a sound revision of %s got %+v, %v", r.tool, e.Decision, err)
		return e, errors.New("a sound revision was refused")
	}
	if e.Decision.Verdict != contracts.VerdictAccepted {
		return e, fmt.Errorf("the verdict is %s", e.Decision.Verdict)
	}
	r.revisions.Store(e.Candidate, id)
	return e, nil
}

// publish releases a new revision, after it has been a canary for a time, if that is not zero.
func (r *releases) publish(asCanary time.Duration) error {
	e, err := r.evaluate()
	if err != nil {
		return err
	}
	if asCanary > 0 && r.startCanary(e) == nil {
		time.Sleep(asCanary)
	}
	return r.change(e.ID, e.BaselineRelease, e.Candidate, func() (contracts.Release, error) {
		release, err := persist(r.world, func(ctx context.Context, via *client.Client) (contracts.Release, error) {
			return via.Publish(ctx, r.tool, publishRequest(ctx, via, e.ID))
		})
		if errors.Is(err, contracts.AlreadyPublished) { // by a try whose reply was lost
			return contracts.Release{Number: e.BaselineRelease + 1, Artifact: e.Candidate}, nil
		}
		if replay := release.Replay; replay != nil && replay.Findings != nil && replay.Findings.Same > 0 {
			r.done.add("publishes of "+r.tool+" that passed a replay", 1)
		}
		return release, err
	})
}

// publishRequest accepts a third replay that is incomplete, since faults can leave one after another so.
func publishRequest(ctx context.Context, via *client.Client, decision string) contracts.PublishRequest {
	last, err := via.LastReplay(ctx, decision)
	if err == nil && last.Number >= 3 && last.Outcome == contracts.ReplayIncomplete {
		return contracts.PublishRequest{Decision: decision, AcceptChanges: true, Replay: last.Number}
	}
	return contracts.PublishRequest{Decision: decision}
}

func (r *releases) startCanary(e contracts.Evaluation) error {
	r.canaries.Store(e.ID, e.Candidate)
	_, err := persist(r.world, func(ctx context.Context, via *client.Client) (contracts.CanaryStatus, error) {
		return via.StartCanary(ctx, r.tool, e.ID, contracts.CanaryRequest{
			PublishRequest: publishRequest(ctx, via, e.ID), Percent: 50,
		})
	})
	if err == nil {
		r.done.add("canaries started", 1)
	} else if !contracts.IsAny(err, contracts.DecisionStale, contracts.ReleaseMismatch) {
		r.violation(wrongAnswer, e.ID, "the start of a canary of %s gave %v", r.tool, err)
	}
	return err
}

func (r *releases) rollBack(random *rand.Rand) {
	id, floor := client.NewID(), r.floor()
	tool, err := persist(r.world, func(ctx context.Context, via *client.Client) (contracts.Tool, error) {
		return via.Tool(ctx, r.tool)
	})
	if err != nil {
		r.violation(wrongAnswer, r.tool, "reading the tool gave %v", err)
		return
	}
	current := tool.Release
	r.saw(id, floor, current.Number, current.Artifact)
	if current.Number < 2 {
		return
	}
	request := contracts.RollbackRequest{To: 1 + random.IntN(current.Number-1), ExpectedRelease: current.Number}
	target := must(persist(r.world, func(ctx context.Context, via *client.Client) (contracts.Release, error) {
		return via.Release(ctx, r.tool, request.To)
	}))
	r.change(id, current.Number, target.Artifact, func() (contracts.Release, error) {
		return persist(r.world, func(ctx context.Context, via *client.Client) (contracts.Release, error) {
			return via.Rollback(ctx, r.tool, id, request)
		})
	})
}

// verify holds the stored releases to those that were acknowledged.
func (r *releases) verify() {
	stored := must(persist(r.world, func(ctx context.Context, via *client.Client) ([]contracts.Release, error) {
		return client.Collect(via.Releases(ctx, r.tool))
	}))
	for _, release := range stored {
		if !r.made[release.Number] || r.artifacts[release.Number] != release.Artifact {
			r.violation(lostWrite, r.tool, "%+v is stored, and is not what was acknowledged", release)
		}
	}
	if len(stored) != len(r.made) || len(stored) != r.newest {
		r.violation(
			lostWrite,
			r.tool,
			"%d releases are stored, %d were made and %d seen",
			len(stored),
			len(r.made),
			r.newest,
		)
	}
}

// moveReleases has three changes race, round after round. A replay makes 200 calls, so the calls pace the rounds.
func (l *workload) moveReleases() {
	defer l.moved.Store(true)
	tools, rounds := []string{scriptedTool}, min(max(*callCount/4000, 2), 80)
	if *full {
		tools = []string{scriptedTool, effectTool, scriptedTool, pureTool, effectTool}
	}
	for round := 0; round < rounds && l.ctx.Err() == nil; round++ {
		if round >= len(tools) && int(l.receipted.Load()) >= *callCount {
			return
		}
		l.awaitCalls((round + 1) * *callCount / (rounds + 1))
		r, random := l.releases[tools[round%len(tools)]], randomFor(-1_000_000-round)
		asCanary, lag := time.Duration(round%2)*3*time.Second, time.Duration(random.IntN(6000))*time.Millisecond
		var race sync.WaitGroup
		l.spawn(&race, func() { r.publish(asCanary) })
		l.spawn(&race, func() { time.Sleep(asCanary); r.publish(0) })
		l.spawn(&race, func() { time.Sleep(lag); r.rollBack(random) })
		race.Wait()
	}
}
