package worker_test

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/executor/worker"
)

// runnerFunc is a host's own runner.
type runnerFunc func(context.Context, executor.Call) executor.Execution

func (runnerFunc) Runtime() contracts.Runtime {
	return contracts.Runtime{Name: "test", Digest: digest.Bytes(nil), Harness: "test.v1"}
}

func (runnerFunc) Check(contracts.ProfileSpec) error { return nil }

func (runnerFunc) Describe(context.Context, executor.DescribeRequest) (executor.Description, error) {
	panic("a bug")
}

func (f runnerFunc) Call(ctx context.Context, call executor.Call) (executor.Execution, error) {
	return f(ctx, call), nil
}

func openWith(t testing.TB, runner runnerFunc) *worker.Worker {
	return openConfig(t, worker.Config{Dir: t.TempDir(), Runner: runner})
}

// reportOf is what a worker signs when its runner returns e for a tool that should give a string.
func reportOf(t *testing.T, e executor.Execution) contracts.Report {
	t.Helper()
	w := openWith(t, func(context.Context, executor.Call) executor.Execution { return e })
	d := dispatch(w, "call", "", func(d *executor.Dispatch) { d.Artifact.OutputSchema = []byte(`{"type": "string"}`) })
	report := must(w.Dispatch(t.Context(), d))
	if err := report.Verify(must(w.Info(t.Context())).PublicKey, d.Ticket); err != nil {
		t.Error(err)
	}
	return report
}

func TestAnyRunnersResultIsChecked(t *testing.T) {
	t.Parallel()
	output := func(text string) contracts.Result { return contracts.Result{Output: json.RawMessage(text)} }
	failed := func(f contracts.Failure) contracts.Result { return contracts.Result{Output: []byte(`{`), Error: &f} }
	for name, test := range map[string]struct {
		given contracts.Result
		want  contracts.FailureCode
	}{
		"another type":   {output(`1`), contracts.FailInvalidOutput},
		"not JSON":       {output(`NaN`), contracts.FailInvalidOutput},
		"two values":     {output(`"a" "b"`), contracts.FailInvalidOutput},
		"not UTF-8":      {output("\"\xff\""), contracts.FailInvalidOutput},
		"nothing":        {contracts.Result{}, contracts.FailInvalidOutput},
		"over the limit": {output(`"` + strings.Repeat("x", 1<<20) + `"`), contracts.FailOutputLimit},
		"made-up code":   {failed(contracts.Failure{Code: "oops\xff"}), contracts.FailException},
		"did not run":    {failed(contracts.Failure{Code: contracts.FailExecutorBusy}), contracts.FailException},
		"bad texts": {
			failed(contracts.Failure{Code: contracts.FailCrashed, Message: strings.Repeat("\xffx", 1<<20), Traceback: "\xff", Exception: []string{"\xff"}}),
			contracts.FailCrashed,
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			report := reportOf(t, executor.Execution{Result: test.given})
			got := report.Result.Error
			if report.Evidence.Outcome != contracts.OutcomeFailed || got == nil || got.Code != test.want ||
				report.Evidence.Output != "" || len(got.Message) > 2*contracts.MaxLogBytes {
				t.Errorf("it is %s, with %.200v; want %s", report.Evidence.Outcome, got, test.want)
			}
		})
	}
}

func TestAnyRunnersLogsAndUsageAreBounded(t *testing.T) {
	t.Parallel()
	report := reportOf(t, executor.Execution{
		Result: contracts.Result{
			Output: []byte(`"a"`),
			Logs:   strings.Repeat("x\xff", 1<<20),
			Hosts:  &contracts.Traffic{Reached: []string{"\xff"}},
		},
		Usage: contracts.Usage{WallMS: new(int64(5)), CPUMS: new(int64(-1)), DelayMS: 6},
	})
	if got := report.Result; string(got.Output) != `"a"` || !got.LogsTruncated ||
		len(got.Logs) > contracts.MaxLogBytes+100 {
		t.Errorf("it is %s, with %d bytes of logs", report.Evidence.Outcome, len(got.Logs))
	}
	if got := report.Evidence.Usage; got.WallMS == nil || got.CPUMS != nil || got.DelayMS != 0 {
		t.Errorf("the usage is %+v", got)
	}
}

func TestARunnerCannotClaimACancel(t *testing.T) {
	t.Parallel()
	if got := reportOf(t, executor.Execution{Stopped: true}).Evidence.Outcome; got != contracts.OutcomeLost {
		t.Errorf("a call that nobody cancelled is %s", got)
	}
}

func TestARunnersPanicLosesOnlyItsCall(t *testing.T) {
	t.Parallel()
	w := openWith(t, func(context.Context, executor.Call) executor.Execution { panic("a bug") })
	d := dispatch(w, "call", "")
	if got := must(w.Dispatch(t.Context(), d)).Evidence.Outcome; got != contracts.OutcomeLost {
		t.Errorf("the call is %s", got)
	}
	_, err := w.Describe(t.Context(), executor.DescribeRequest{Profile: d.Profile})
	if !errors.Is(err, contracts.Unavailable) {
		t.Errorf("Describe = %v", err)
	}
}

func TestPythonsOutputIsChecked(t *testing.T) {
	t.Parallel()
	w := open(t, t.TempDir())
	for expression, says := range map[string]string{
		`"1"`:                                  "got string, want integer",
		`os.write(3, b'{}\nNaN'), os._exit(0)`: "not valid JSON",
		`os.write(3, b'{}\n1 2'), os._exit(0)`: "not valid JSON",
		`os.write(3, b'{}\n'), os._exit(0)`:    "not valid JSON",
	} {
		d := dispatch(
			w, expression, expression,
			func(d *executor.Dispatch) { d.Artifact.OutputSchema = []byte(`{"type": "integer"}`) },
		)
		got := must(w.Dispatch(t.Context(), d)).Result.Error
		if got == nil || got.Code != contracts.FailInvalidOutput || !strings.Contains(got.Message, says) {
			t.Errorf("%s gave %+v", expression, got)
		}
	}
}
