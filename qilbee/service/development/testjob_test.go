package development_test

import (
	"context"
	"sync/atomic"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
)

// unluckyRunner's first call is starved, its second is killed, and the rest return 1.
type unluckyRunner struct{ calls atomic.Int64 }

func (*unluckyRunner) Runtime() contracts.Runtime {
	return contracts.Runtime{Digest: digest.Bytes(nil)}
}
func (*unluckyRunner) Check(contracts.ProfileSpec) error { return nil }

func (*unluckyRunner) Describe(context.Context, executor.DescribeRequest) (executor.Description, error) {
	return executor.Description{
		Signature: contracts.Signature{InputSchema: []byte(`{}`), OutputSchema: []byte(`{}`)},
	}, nil
}

func (r *unluckyRunner) Call(context.Context, executor.Call) (executor.Execution, error) {
	result := contracts.Result{Output: []byte(`1`)}
	if code, ok := map[int64]contracts.FailureCode{1: contracts.FailStarved, 2: contracts.FailKilled}[r.calls.Add(1)]; ok {
		result = contracts.Result{Error: &contracts.Failure{Code: code}}
	}
	return executor.Execution{Result: result}, nil
}

func TestAStarvedOrKilledCaseDoesNotFailAnAttempt(t *testing.T) {
	ctx, c := t.Context(), qilbeetest.Start(t, qilbeetest.Options{Runner: new(unluckyRunner)}).Client
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	cases := []contracts.Case{{Input: []byte(`{}`), Expected: []byte(`1`)}}
	_, err := c.Develop(ctx, "d", contracts.DevelopmentRequest{Tool: "f", Objective: "return 1", Cases: cases})
	check(err)
	claim, err := c.Claim(ctx, "claim", contracts.ClaimRequest{LeaseMS: 600_000, WaitMS: 30_000})
	check(err)
	d := *claim.Development
	for _, report := range []contracts.WorkerReport{
		{Kind: contracts.ReportReserve, MaxTokens: new(int64(100))},
		{Kind: contracts.ReportCandidate, Source: "right", Tokens: new(int64(10))},
	} {
		report.Fence, report.Revision = claim.Fence, d.Revision
		d, err = c.ReportWork(ctx, "d", client.NewID(), report)
		check(err)
	}
	sandboxtest.Eventually(t, "the attempt is tested", func() bool {
		d, err = c.Development(ctx, "d", 0, 0)
		check(err)
		return d.Attempts[0].State != contracts.AttemptTesting
	})
	if attempt := d.Attempts[0]; attempt.State != contracts.AttemptPassed {
		t.Errorf("the attempt is %s, with %+v", attempt.State, attempt.Tests)
	}
}
