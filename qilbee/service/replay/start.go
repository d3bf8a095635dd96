package replay

import (
	"context"
	"path"
	"strconv"
	"time"

	"slices"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/internal/wait"
	"github.com/qilbee-tools/platform/qilbee/service/budget"
	"github.com/qilbee-tools/platform/storage"
)

const (
	// recent is the longest that a replay stands for a tool's traffic.
	recent = 15 * time.Minute
	// requestWait is above what most replays take, and below what proxies allow a request.
	requestWait  = 50 * time.Second
	pollInterval = 20 * time.Millisecond
)

// opening asks for a decision's recent replay.
type opening struct {
	contracts.Evaluation
	// capped is whether a key that may not read calls asks.
	capped bool
	// keepIncomplete is whether one that could not run everything will do.
	keepIncomplete bool
	failed         []string
}

// Ensure starts a replay for an accepted decision, unless it has a recent one. It does not wait.
// failed is Plan.Failed for it, and for every later one. It is for a service that has authorised its caller.
func (s *Service) Ensure(ctx context.Context, in contracts.Namespace, decision string, failed []string) error {
	decided, err := s.records.Find(ctx, in, decision)
	if err == nil {
		_, err = s.open(ctx, opening{Evaluation: decided.Value, failed: failed})
	}
	return err
}

// open returns a recent replay, or starts one. If there is nothing to run, the row does not Exist.
func (s *Service) open(ctx context.Context, o opening) (opened row, _ error) {
	plan, reason, err := s.Prepare(ctx, o.Namespace, o.Tool, o.Candidate)
	unrun := row{Value: record{Replay: contracts.Replay{Release: o.BaselineRelease, Candidate: o.Candidate}}}
	if err != nil || reason != "" {
		unrun.Value.Outcome, unrun.Value.Reason = contracts.ReplaySkipped, reason
		return unrun, err
	}
	unrun.Value.Outcome, unrun.Value.Findings = contracts.ReplayUnchanged, new(contracts.ReplayFindings)
	err = storage.Transact(ctx, s.store, func(tx *storage.Tx) error {
		last, err := s.latest(ctx, o.Namespace, o.ID)
		opened = last.Row
		stands := o.takes(last.Value.Replay, tx.Now)
		if err != nil || (stands && last.Value.isUndecided()) {
			return err
		}
		next := record{Replay: unrun.Value.Replay, Decision: o.ID, Failed: o.failed, Padded: o.capped}
		if next.Failed == nil {
			next.Failed = last.Value.Failed
		}
		if next.Calls, err = s.choose(ctx, plan); err != nil || len(next.Calls)+len(next.Failed) == 0 {
			opened = unrun
			return err
		}
		next.Sample = digest.Bytes([]byte(strings.Join(next.Calls, " ")))
		if stands && next.Sample == last.Value.Sample && slices.Equal(next.Failed, last.Value.Failed) {
			return nil
		}
		before, _ := strconv.Atoi(path.Base(last.Key.ID)) // from the key, which a damaged record still has
		next.Number, next.Outcome, next.Findings, next.StartedAt = before+1, contracts.ReplayRunning, nil, tx.Now
		opened = replays.New(o.Namespace, recordID(o.ID, next.Number), next)
		opened.Due = tx.Now
		opened.Put(tx)
		opened.Version++
		if !o.capped {
			return nil
		}
		tool, err := s.catalog.Tool(ctx, o.Namespace, o.Tool)
		if err != nil {
			return err
		}
		return s.Spend(ctx, tx, o.Namespace, tool.Value)
	})
	s.waker.Wake()
	return opened, err
}

func (o opening) takes(last contracts.Replay, now time.Time) bool {
	return last.Outcome == contracts.ReplayRunning ||
		(now.Sub(last.StartedAt) < recent && (last.Outcome != contracts.ReplayIncomplete || o.keepIncomplete))
}

// isUndecided reports whether a replay is running, or waits to be accepted. Newer calls outdate any other.
func (r record) isUndecided() bool {
	return r.Outcome != contracts.ReplayUnchanged && r.AcceptedBy == ""
}

// Spend stages one place of a tool's cap on hidden evaluations, or refuses as contracts.BudgetExhausted.
// A replay's outcome tells a little of callers' data, as a verdict does of hidden cases.
func (s *Service) Spend(ctx context.Context, tx *storage.Tx, in contracts.Namespace, tool contracts.Tool) error {
	allowance, err := budget.ReadAllowance(ctx, s.store, in, tool)
	if err != nil {
		return err
	}
	return allowance.SpendOnReplay(tx, tool.Name)
}

// await is open, and waits for the replay to end.
func (s *Service) await(ctx context.Context, o opening) (row, error) {
	opened, err := s.open(ctx, o)
	if err != nil || opened.Value.Outcome != contracts.ReplayRunning {
		return opened, err
	}
	ended, err := wait.Poll(ctx, requestWait, pollInterval, func() (row, bool, error) {
		current, err := replays.Find(ctx, s.store, o.Namespace, opened.Key.ID)
		return current, current.Value.Outcome != contracts.ReplayRunning, err
	})
	if err == nil && ended.Value.Outcome == contracts.ReplayRunning {
		err = contracts.StillOpen.Errorf("the recent calls of %s are still being replayed: repeat the request", o.Tool)
	}
	return ended, err
}
