package main

import (
	"context"
	"fmt"
	"time"

	"github.com/qilbee-tools/platform/contracts"
)

const children = 100

var parentTool = tool{name: "parent", factor: 2 * children, push: contracts.PushRequest{
	Grant: true, GrantCalls: true, Source: fmt.Sprintf(`# /// script
# [tool.qilbee]
# calls = ["double"]
# ///
from qilbee import call

def parent(n: int) -> dict[str, int]:
    return {"n": sum(call("double", {"n": n + i})["n"] - 2 * i for i in range(%d))}
`, children),
}}

// composite compares a child's share of its parent's time with a direct call of the same tool.
func (b *bench) composite(ctx context.Context) error {
	s, err := b.startServer(ctx)
	if err != nil {
		return err
	}
	for _, t := range []tool{trivialTool, parentTool} {
		if err := t.ship(ctx, s.client); err != nil {
			return err
		}
	}
	child := party{name: "a child", do: parentTool.calls(s.client)}
	child.take = func(ctx context.Context, do operation, length time.Duration) (float64, error) {
		whole, err := p50.take(ctx, do, length)
		return whole / children, err
	}
	direct := party{name: "a direct call", do: trivialTool.calls(s.client)}
	title := fmt.Sprintf("composite, each of %d children in turn", children)
	return b.compare(ctx, b.turn/2, comparison{title, p50, child, direct, atMost(1.2)})
}

// evaluation compares the rate of one evaluation's cases with that of one tenant's direct calls.
func (b *bench) evaluation(ctx context.Context) error {
	s, err := b.startServer(ctx)
	if err != nil {
		return err
	}
	if err := trivialTool.ship(ctx, s.client); err != nil {
		return err
	}
	cases := party{name: "cases", take: s.takeCaseRate, catchUp: s.db.catchUp}
	direct := s.party(fmt.Sprint(busyCallers(), " direct callers"), trivialTool.calls(s.client))
	return b.compare(ctx, b.turn,
		comparison{"evaluation, throughput of cases", throughput(busyCallers()), cases, direct, atLeast(1)})
}

// takeCaseRate times an evaluation from its request to its decision.
// The tool and its cases are new, so there is no baseline, and no outcome on record.
func (s *server) takeCaseRate(ctx context.Context, _ operation, length time.Duration) (float64, error) {
	const casesPerSecond = 300
	push := trivialTool.push
	push.Function = trivialTool.name
	request := contracts.EvaluationRequest{Tool: "tool_" + newID()}
	pushed, err := s.client.Push(ctx, request.Tool, push)
	if err != nil {
		return 0, err
	}
	request.Artifact = string(pushed.Digest)
	first := newQuestion().N
	for i := range 1 + int(casesPerSecond*length.Seconds()) {
		request.Cases = append(request.Cases, trivialTool.testCase(message{first + i}))
	}
	start := time.Now()
	evaluation, err := s.client.Evaluate(ctx, newID(), request)
	if err != nil {
		return 0, err
	}
	if evaluation, err = s.client.Decide(ctx, evaluation, nil); err != nil {
		return 0, err
	}
	if d := evaluation.Decision; d.Candidate.Passed != len(request.Cases) {
		return 0, fmt.Errorf("%d of %d cases passed: %s", d.Candidate.Passed, len(request.Cases), d.Reason)
	}
	return float64(len(request.Cases)) / time.Since(start).Seconds(), nil
}
