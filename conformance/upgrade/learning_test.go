package upgrade_test

import (
	"bufio"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/learning"
	"github.com/qilbee-tools/platform/qilbee/trials"
	"github.com/qilbee-tools/platform/refserver"
	"github.com/qilbee-tools/platform/refserver/config/learningfile"
)

const examples = "../../docs/examples/"

func example(name string) string { return string(must(os.ReadFile(examples + name))) }

func buildBusinessHost(t *testing.T) string {
	for _, role := range []string{"EXECUTOR", "OBSERVER", "SOURCE"} {
		t.Setenv("WORKFLOW_"+role+"_TOKEN", "token-of-"+role)
	}
	program := filepath.Join(t.TempDir(), "businesshost")
	build := exec.Command("go", "build", "-o", program, examples+"businesshost")
	build.Stderr = t.Output()
	return must(program, build.Run())
}

// businessHost is the manual's example, as a process.
type businessHost struct {
	t             *testing.T
	program, data string
	config        trials.Config
	*trials.Runtime
}

func startBusinessHost(t *testing.T, program string) *businessHost {
	h, file := &businessHost{t: t, program: program, data: t.TempDir()}, filepath.Join(t.TempDir(), "learning.json")
	calibration := must(learningfile.Read(examples + "businesshost/learning.json")).Scopes[0].Registration.CalibrationDigest
	serve := exec.CommandContext(
		t.Context(), program, "-data", h.data, "-listen", "127.0.0.1:0", "serve", string(calibration),
	)
	greeting := bufio.NewReader(must(serve.StdoutPipe()))
	must(0, serve.Start())
	t.Cleanup(func() { serve.Wait() })
	url := regexp.MustCompile(`http://[\d.:]+`).FindString(must(greeting.ReadString('\n')))
	must(0, os.WriteFile(
		file, []byte(strings.ReplaceAll(example("businesshost/learning.json"), "http://127.0.0.1:7480", url)), 0o600,
	))
	h.config = must(must(learningfile.Read(file)).Bind(t.Context(), nil))
	return h
}

func (h *businessHost) runtime(gate access.Gate) (_ refserver.Learning, err error) {
	h.Runtime, err = trials.New(h.t.Context(), gate, h.config)
	return h.Runtime, err
}

func (h *businessHost) run(args ...string) string {
	return strings.TrimSpace(
		string(must(exec.Command(h.program, append([]string{"-data", h.data}, args...)...).Output())),
	)
}

func (h *businessHost) offer(s scene, name string) (job string) {
	pushed := must(s.admin.Push(
		s.ctx, name,
		contracts.PushRequest{Kind: contracts.KindProcedure, Source: example("businesshost/look-first.txt")},
	))
	return h.run("-window", "15s", "trial", string(pushed.Digest))
}

// adoptThenSignal waits for the first job to be archived, and ends a second with an unsafe journal.
func (h *businessHost) adoptThenSignal(s scene) {
	await := func(what string, holds func(contracts.LearningJob) bool) {
		sandboxtest.Eventually(s.t, what, func() bool {
			return slices.ContainsFunc(must(client.Collect(s.admin.LearningJobs(s.ctx, false))), holds)
		})
	}
	await("the first job is archived", func(j contracts.LearningJob) bool { return j.Snapshot != "" })
	if standing := must(s.admin.Procedure(s.ctx, "look-first", "")).Standing; standing != contracts.StandingAdopted {
		s.t.Fatalf("the procedure is %s: the machine was too busy to finish its trial in time", standing)
	}

	h.run("change", "forbidden")
	job, bound := h.offer(s, "reckless"), h.config.Scopes[0]
	await(
		"the second job has an outcome",
		func(j contracts.LearningJob) bool { return j.ID == job && len(j.Outcomes) > 1 },
	)
	journal := must(h.ObservationReplay(
		s.ctx, bound.Namespace, job, must(s.admin.LearningReport(s.ctx, job)).Attempts[0].DispatchID,
	))
	prepared, _ := journal.InitialState.After(learning.Prepare)
	journal.Events = []learning.Event{
		{Action: learning.Prepare, Before: journal.InitialState, After: prepared, Succeeded: true},
	}
	must(h.Submit(
		s.ctx, access.Operator(bound.Registration.Observer.PrincipalID), bound.Scope, job, must(json.Marshal(journal)),
	))
	await("the second job has ended", func(j contracts.LearningJob) bool { return j.ID == job && j.Decision != nil })
}
