package e2e_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/qilbee/decision"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
)

var fullLoad = flag.Bool(
	"full-load", false, "ship 20 candidates beside six busy calls, and pause for 11 s, under the default limits",
)

// setTimeLimit gives new tools a limit, or with -full-load the default one. It returns the one in force.
func setTimeLimit(t *testing.T, c *client.Client, limit time.Duration) time.Duration {
	spec := contracts.ProfileSpec{Runtime: must(client.Collect(c.Executors(t.Context())))[0].Runtime}
	if !*fullLoad {
		spec.Limits.WallMS = limit.Milliseconds()
	}
	must(c.CreateProfile(t.Context(), "limited", contracts.ProfileRequest{Spec: spec, Default: true}))
	return spec.WithDefaults().Limits.Wall()
}

// evaluate starts to evaluate a tool that runs a statement and then gives the right answer.
func evaluate(t *testing.T, c *client.Client, tool, statement string) contracts.Evaluation {
	return must(c.Evaluate(t.Context(), client.NewID(), contracts.EvaluationRequest{
		Tool:  tool,
		Push:  &contracts.PushRequest{Source: fmt.Sprintf("def run():\n    %s\n    return %q\n", statement, tool)},
		Cases: []contracts.Case{{Input: []byte(`{}`), Expected: fmt.Appendf(nil, "%q", tool)}},
	}))
}

func verifiedVerdict(t *testing.T, c *client.Client, e contracts.Evaluation) contracts.Verdict {
	e = must(c.Decide(t.Context(), e, nil))
	if err := decision.Verify(must(c.Export(t.Context(), e.ID))); err != nil {
		t.Errorf("the decision on %s does not verify: %v", e.Tool, err)
	}
	return e.Decision.Verdict
}

func TestAnotherTenantsLoadRejectsNoCorrectCandidate(t *testing.T) {
	t.Parallel()
	// With fair shares, a tenant's load counts once however many calls it has. Three other tenants leave the
	// candidates a quarter of one processor. With -full-load, one tenant's six calls may leave them enough.
	candidates, tenants, busyCalls := 2, 3, 3
	work, spin := sandboxtest.Compute(350*time.Millisecond), sandboxtest.Compute(time.Hour)
	if *fullLoad {
		candidates, tenants, busyCalls = 20, 1, 6
		work, spin = `while __import__("time").process_time() < 4: pass`, "while True: pass"
	}
	d := startDev(t, t.TempDir())
	patient := contracts.ProfileSpec{
		Runtime: must(client.Collect(d.Executors(t.Context())))[0].Runtime,
		Limits:  contracts.MaxLimits(),
	}
	must(d.CreateProfile(t.Context(), "patient", contracts.ProfileRequest{Spec: patient, Default: true}))
	others := make([]*client.Client, tenants)
	for i := range others {
		token := must(d.CreateTenant(t.Context(), fmt.Sprint("other", i))).Token
		others[i] = must(client.New(client.Config{URL: d.URL, Token: token}))
		qilbeetest.Ship(t, others[i], "script", script, `{"input": {}, "expected": null}`)
	}
	marker := sandboxtest.NewMarker()
	for i := range busyCalls {
		must(others[i%tenants].Call(t.Context(), fmt.Sprint("busy-", i), running(marker.Raise()+"\n"+spin, 0)))
	}
	sandboxtest.Eventually(t, "the busy calls run", func() bool { return len(marker.Processes()) == busyCalls })
	setTimeLimit(t, d.Client, time.Second)

	spinner := evaluate(t, d.Client, "spinner", spin)
	evaluations := make([]contracts.Evaluation, candidates)
	for i := range evaluations {
		evaluations[i] = evaluate(t, d.Client, fmt.Sprint("correct", i), work)
	}
	verdicts := map[contracts.Verdict]int{}
	for _, e := range evaluations {
		verdicts[verifiedVerdict(t, d.Client, e)]++
	}
	t.Logf("beside the busy calls: %v", verdicts)
	if verdicts[contracts.VerdictRejected] > 0 || (verdicts[contracts.VerdictIncomplete] == 0 && !*fullLoad) {
		t.Fatal("want none rejected, and from several tenants, enough load to starve some")
	}
	spinnerVerdict := verifiedVerdict(t, d.Client, spinner)

	for i := range busyCalls {
		must(others[i%tenants].Cancel(t.Context(), fmt.Sprint("busy-", i)))
	}
	sandboxtest.Eventually(t, "the load has ended", func() bool { return !marker.Raised() })
	if spinnerVerdict != contracts.VerdictRejected {
		t.Errorf("beside the busy calls, a tool that spins is %s", spinnerVerdict)
	}
	for _, e := range evaluations {
		// Other tests may still load the machine.
		sandboxtest.Eventually(t, e.Tool+" is decided", func() bool {
			e = evaluate(t, d.Client, e.Tool, work)
			return verifiedVerdict(t, d.Client, e) != contracts.VerdictIncomplete
		})
		must(d.Publish(t.Context(), e.Tool, contracts.PublishRequest{Decision: e.ID}))
	}
}

func TestLoadRejectsNoCandidateForItsLatency(t *testing.T) {
	t.Parallel()
	d := startDev(t, t.TempDir())
	patient := contracts.ProfileSpec{
		Runtime: must(client.Collect(d.Executors(t.Context())))[0].Runtime,
		Limits:  contracts.MaxLimits(),
	}
	must(d.CreateProfile(t.Context(), "patient", contracts.ProfileRequest{Spec: patient, Default: true}))
	qilbeetest.Ship(t, d.Client, "script", script, `{"input": {}, "expected": null}`)
	marker := sandboxtest.NewMarker()
	for i := range 2 {
		must(
			d.Call(t.Context(), fmt.Sprint("busy-", i), running(marker.Raise()+"\n"+sandboxtest.Compute(time.Hour), 0)),
		)
		defer func() { must(d.Cancel(t.Context(), fmt.Sprint("busy-", i))) }()
	}
	sandboxtest.Eventually(t, "the busy calls run", func() bool { return len(marker.Processes()) == 2 })

	verdict := func(tool string, work time.Duration) contracts.Verdict {
		must(d.SetPolicy(t.Context(), tool, contracts.PolicySpec{Rule: contracts.RuleSuite, MaxP95WallMS: 80}))
		return verifiedVerdict(t, d.Client, evaluate(t, d.Client, tool, sandboxtest.Compute(work)))
	}
	for i := range 3 {
		if got := verdict(fmt.Sprint("quick", i), 50*time.Millisecond); got == contracts.VerdictRejected {
			t.Errorf("a tool that needs 50 ms is %s", got)
		}
	}
	// A machine that stalls can hide even this one's time, so it may take another try.
	sandboxtest.Eventually(t, "a slow tool is rejected", func() bool {
		return verdict("slow", 300*time.Millisecond) == contracts.VerdictRejected
	})
}

// processTree lists a process and all that are below it.
func processTree(pid int) []int {
	tree := []int{pid}
	for _, path := range must(filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))) {
		children, _ := os.ReadFile(path)
		for child := range strings.FieldsSeq(string(children)) {
			tree = append(tree, processTree(must(strconv.Atoi(child)))...)
		}
	}
	return tree
}

func signalAll(pids []int, signal syscall.Signal) {
	for _, pid := range pids {
		_ = syscall.Kill(pid, signal)
	}
}

func TestAPausedExecutorRejectsNoCandidate(t *testing.T) {
	for name, choose := range map[string]func(executor int) []int{
		"alone": func(executor int) []int { return []int{executor} }, "with its sandboxes": processTree,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d := startDev(t, t.TempDir())
			limit := setTimeLimit(t, d.Client, 5*time.Second)
			qilbeetest.Ship(t, d.Client, "script", script, `{"input": {}, "expected": null}`)
			marker := sandboxtest.NewMarker()
			waits := marker.Raise() + ".wait()"
			e := evaluate(t, d.Client, "waits", waits)
			must(d.Call(t.Context(), "live", running(waits, 0)))
			sandboxtest.Eventually(t, "both run", func() bool { return len(marker.Processes()) == 2 })

			paused := choose(d.executor())
			signalAll(paused, syscall.SIGSTOP)
			time.Sleep(limit + time.Second)
			signalAll(paused, syscall.SIGCONT)

			if got := must(d.Call(t.Context(), "live", running(waits, long))).Error; got == nil ||
				got.Code != contracts.FailStarved {
				t.Errorf("the live call failed with %+v", got)
			}
			// The case may be run once more, and then passes.
			sandboxtest.Eventually(t, "the candidate is decided", func() bool {
				signalAll(marker.Processes(), syscall.SIGTERM)
				return must(d.Evaluation(t.Context(), e.ID, 0)).Decision != nil
			})
			if got := verifiedVerdict(t, d.Client, e); got != contracts.VerdictIncomplete &&
				got != contracts.VerdictAccepted {
				t.Errorf("the candidate is %s", got)
			}
		})
	}
}
