package main

import (
	"context"
	"fmt"
	"time"

	"github.com/qilbee-tools/platform/contracts"
)

// replay compares a publish that replays 200 inputs with the 200 calls, made in turn, that gave them.
func (b *bench) replay(ctx context.Context) error {
	s, err := b.startServer(ctx)
	if err != nil {
		return err
	}
	if err := trivialTool.ship(ctx, s.client); err != nil {
		return err
	}
	calls := party{name: "200 calls", do: trivialTool.calls(s.client), take: timeCalls, catchUp: s.db.catchUp}
	publish := party{name: "a publish", do: calls.do, take: s.timePublish, catchUp: s.db.catchUp}
	return b.compare(ctx, b.turn, comparison{"replay, of 200 inputs", p50, publish, calls, atMost(1)})
}

func timeCalls(ctx context.Context, call operation, _ time.Duration) (float64, error) {
	start := time.Now()
	for range contracts.MaxReplayInputs {
		if err := call(ctx); err != nil {
			return 0, err
		}
	}
	return time.Since(start).Seconds() * 1000, nil
}

// timePublish times the whole publish of a harmless revision, after new calls.
func (s *server) timePublish(ctx context.Context, call operation, _ time.Duration) (float64, error) {
	if _, err := timeCalls(ctx, call, 0); err != nil {
		return 0, err
	}
	push := trivialTool.push
	push.Source += "# " + newID() + "\n"
	evaluation, err := s.client.Evaluate(ctx, newID(), contracts.EvaluationRequest{Tool: trivialTool.name, Push: &push})
	if err != nil {
		return 0, err
	}
	if _, err := s.client.Decide(ctx, evaluation, nil); err != nil {
		return 0, err
	}
	start := time.Now()
	released, err := s.client.Publish(ctx, trivialTool.name, contracts.PublishRequest{Decision: evaluation.ID})
	if err != nil {
		return 0, err
	}
	if found := released.Replay.Findings; found.Same != contracts.MaxReplayInputs {
		return 0, fmt.Errorf("the replay found %+v", found.ReplayCounts)
	}
	return time.Since(start).Seconds() * 1000, nil
}
