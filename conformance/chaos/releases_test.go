package chaos_test

import (
	"context"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/gateway/client"
)

// change is a publish or a rollback, which is to follow release after. The zero change is a read.
type change struct {
	after    int
	artifact digest.Digest
}

// seen is the current release, as a read found it or a change left it. It is zero for a change that was refused.
type seen struct {
	number   int
	artifact digest.Digest
}

// register is what a tool's current release must behave as.
var register = porcupine.Model{
	Init: func() any { return seen{} },
	Step: func(state, in, out any) (bool, any) {
		current, c, result := state.(seen), in.(change), out.(seen)
		switch {
		case c == change{}:
			return result == current, current
		case result == seen{}:
			return current.number != c.after, current
		}
		return current.number == c.after && result == seen{c.after + 1, c.artifact}, result
	},
}

// releases publishes and rolls back, and keeps the history of that and of what callers saw.
type releases struct {
	*world
	origin time.Time

	mu                   sync.Mutex
	operations           []porcupine.Operation
	made                 []seen
	sources              map[digest.Digest]string
	publishes, rollbacks int
}

func (r *releases) record(began time.Time, c change, result seen) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.operations = append(r.operations, porcupine.Operation{
		Input:  c,
		Output: result,
		Call:   int64(began.Sub(r.origin)),
		Return: int64(time.Since(r.origin)),
	})
	if c != (change{}) && result != (seen{}) {
		r.made = append(r.made, result)
	}
}

func (r *releases) publish(gateway int) {
	id := client.NewID()
	e, err := persist(r.world, gateway, func(ctx context.Context, via *client.Client) (contracts.Evaluation, error) {
		return via.Evaluate(ctx, id, contracts.EvaluationRequest{
			Tool:  tool,
			Push:  &contracts.PushRequest{Source: id},
			Cases: []contracts.Case{{Input: must(json.Marshal(input{ID: "case"})), Expected: []byte(`"case"`)}},
		})
	})
	for err == nil && e.Decision == nil {
		e, err = persist(r.world, gateway, func(ctx context.Context, via *client.Client) (contracts.Evaluation, error) {
			return via.Evaluation(ctx, id, time.Second)
		})
	}
	if err != nil || e.Decision.Verdict == contracts.VerdictRejected {
		r.Errorf("a sound candidate got %+v, %v", e.Decision, err)
	}
	if err != nil || e.Decision.Verdict != contracts.VerdictAccepted {
		return
	}
	r.mu.Lock()
	r.sources[e.Candidate] = id
	r.publishes++
	r.mu.Unlock()

	began := time.Now()
	release, err := persist(r.world, gateway, func(ctx context.Context, via *client.Client) (contracts.Release, error) {
		return via.Publish(ctx, tool, contracts.PublishRequest{Decision: id})
	})
	if errors.Is(err, contracts.AlreadyPublished) { // by a try whose reply was lost
		release, err = contracts.Release{Number: e.BaselineRelease + 1, Artifact: e.Candidate}, nil
	}
	r.conclude(began, change{e.BaselineRelease, e.Candidate}, release, err, contracts.DecisionStale)
}

func (r *releases) rollBack(gateway int, random *rand.Rand) {
	began := time.Now()
	current := must(persist(
		r.world, gateway,
		func(ctx context.Context, via *client.Client) (contracts.Tool, error) { return via.Tool(ctx, tool) },
	)).Release
	r.record(began, change{}, seen{current.Number, current.Artifact})
	if current.Number < 2 {
		return
	}
	request := contracts.RollbackRequest{To: 1 + random.IntN(current.Number-1), ExpectedRelease: current.Number}
	target := must(persist(r.world, gateway, func(ctx context.Context, via *client.Client) (contracts.Release, error) {
		return via.Release(ctx, tool, request.To)
	}))
	r.mu.Lock()
	r.rollbacks++
	r.mu.Unlock()

	id, began := client.NewID(), time.Now()
	release, err := persist(r.world, gateway, func(ctx context.Context, via *client.Client) (contracts.Release, error) {
		return via.Rollback(ctx, tool, id, request)
	})
	r.conclude(began, change{current.Number, target.Artifact}, release, err, contracts.ReleaseMismatch)
}

func (r *releases) conclude(began time.Time, c change, release contracts.Release, err error, lostRace contracts.Code) {
	if err != nil && !errors.Is(err, lostRace) {
		r.Errorf("%+v gave %v", c, err)
		return
	}
	r.record(began, c, seen{release.Number, release.Artifact})
}

func (r *releases) verify() {
	if result := porcupine.CheckOperationsTimeout(register, r.operations, 5*time.Minute); result != porcupine.Ok {
		r.Errorf("the history of releases is not shown to be linearizable: %s", result)
	}
	var stored []seen
	for _, release := range must(client.Collect(r.clients[0].Releases(r.Context(), tool))) {
		stored = append(stored, seen{release.Number, release.Artifact})
	}
	slices.SortFunc(r.made, func(a, b seen) int { return b.number - a.number })
	if !slices.Equal(stored, r.made) {
		r.Errorf("%d releases are stored and %d were acknowledged, or they differ", len(stored), len(r.made))
	}
}
