package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"
)

// batch compares call --each with the trivial tool's throughput, which is measured before and after each batch.
func (b *bench) batch(ctx context.Context) error {
	s, err := b.startServer(ctx)
	if err != nil {
		return err
	}
	if err := trivialTool.ship(ctx, s.client); err != nil {
		return err
	}
	callers, turn := s.party("callers", trivialTool.calls(s.client)), 10*b.turn
	before, err := callers.turn(ctx, throughput(busyCallers()), turn)
	if err != nil {
		return err
	}
	ratios, batches, direct := []float64{}, []float64{}, []float64{before}
	for round := range min(b.rounds, longRounds) {
		rate, err := s.runBatch(ctx, b.inputs)
		if err == nil {
			err = s.db.catchUp(ctx)
		}
		if err != nil {
			return err
		}
		after, err := callers.turn(ctx, throughput(busyCallers()), turn)
		if err != nil {
			return err
		}
		ratios, batches, direct = append(
			ratios,
			2*rate/(direct[round]+after),
		), append(
			batches,
			rate,
		), append(
			direct,
			after,
		)
	}
	b.judge(
		fmt.Sprintf("batch, %d inputs against %d callers", b.inputs, busyCallers()),
		atLeast(0.9),
		"times",
		ratios...)
	detail("call --each", "%s", spread(batches, "/s"))
	detail(callers.name, "%s", spread(direct, "/s"))
	return nil
}

// runBatch gives the rate of a whole run of the command.
func (s *server) runBatch(ctx context.Context, count int) (float64, error) {
	questions, inputs := make([]message, count), []byte{}
	for i := range questions {
		questions[i] = newQuestion()
		inputs = fmt.Appendf(inputs, "%s\n", trivialTool.json(questions[i]))
	}
	start := time.Now()
	result, err := s.bin.Qilbee(ctx, s.Config, inputs, "call", trivialTool.name, "--each", "-", "--id", newID())
	rate := float64(count) / time.Since(start).Seconds()
	if err != nil {
		return 0, err
	}
	lines := slices.Collect(bytes.Lines(result.Stdout))
	if result.Status != 0 || len(lines) != count {
		return 0, fmt.Errorf(
			"the batch exited with %d after %d lines: %.300s",
			result.Status,
			len(lines),
			result.Stderr,
		)
	}
	for i, line := range lines {
		var answer struct{ Output json.RawMessage }
		if err := json.Unmarshal(line, &answer); err != nil {
			return 0, err
		}
		if err := trivialTool.checkOutput(questions[i], answer.Output); err != nil {
			return 0, err
		}
	}
	return rate, nil
}
