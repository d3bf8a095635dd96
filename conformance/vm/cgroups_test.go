package vm_test

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
	"github.com/qilbee-tools/platform/gateway/client"
)

const devMemoryLimit = 64 << 20

// startDevUnit runs qilbeed dev under a transient unit, and releases a tool that runs its input.
// With inShell, a shell stays beside it, as in a terminal.
func startDevUnit(t *testing.T, options string, inShell bool) (unit string, c *client.Client) {
	unit = "dev-" + rand.Text()
	command := fmt.Sprintf("%s dev --listen 127.0.0.1:0 --data /tmp/%s", qilbeed, unit)
	if inShell {
		command = fmt.Sprintf(`bash -c 'trap "kill %%1; wait" TERM; %s & wait'`, command)
	}
	shell(t, fmt.Sprintf("systemd-run --unit=%s %s %s", unit, options, command))
	t.Cleanup(func() {
		if log := shell(t, "systemctl stop "+unit+" || true; journalctl -n 30 -o cat"); t.Failed() {
			t.Log(log)
		}
	})
	sandboxtest.Eventually(t, "dev is ready", func() bool {
		config, err := client.ReadConfig("/tmp/" + unit + "/" + client.ConfigFile)
		if err == nil {
			c = must(client.New(config))
		}
		return err == nil
	})
	spec := contracts.ProfileSpec{
		Runtime: must(client.Collect(c.Executors(t.Context())))[0].Runtime,
		Limits:  contracts.Limits{WallMS: 120_000, MemoryBytes: devMemoryLimit},
	}
	must(c.CreateProfile(t.Context(), "small", contracts.ProfileRequest{Spec: spec, Default: true}))
	evaluation := must(c.Evaluate(t.Context(), client.NewID(), contracts.EvaluationRequest{
		Tool: "script", Push: &contracts.PushRequest{Source: "def run(code=''): exec(code)"},
		Cases: []contracts.Case{{Input: []byte(`{}`), Expected: []byte(`null`)}},
	}))
	evaluation = must(c.Decide(t.Context(), evaluation, nil))
	must(c.Publish(t.Context(), "script", contracts.PublishRequest{Decision: evaluation.ID}))
	return unit, c
}

func cgroupOf(pid any) string {
	membership := must(os.ReadFile(fmt.Sprintf("/proc/%v/cgroup", pid)))
	return "/sys/fs/cgroup" + strings.TrimSpace(strings.TrimPrefix(string(membership), "0::"))
}

func TestDevCgroups(t *testing.T) {
	for name, test := range map[string]struct {
		options          string
		inShell, limited bool
	}{
		"delegated unit":        {"--uid=tester -p Delegate=yes", false, true},
		"user session":          {"--uid=tester -p PAMName=login", true, true},
		"root session":          {"--uid=root -p PAMName=login", true, true},
		"unit without Delegate": {"", false, false},
	} {
		t.Run(name, func(t *testing.T) {
			unit, c := startDevUnit(t, test.options, test.inShell)
			before, after := sandboxtest.NewMarker(), sandboxtest.NewMarker()
			code := fmt.Sprintf("%s.wait(); held = b'x' * (100 << 20); %s.wait()", before.Raise(), after.Raise())
			request := contracts.CallRequest{
				Tool: "script", Input: must(json.Marshal(map[string]string{"code": code})), WaitMS: new(int64(0)),
			}
			must(c.Call(t.Context(), "hog", request))
			sandboxtest.Eventually(t, "the tool is running", before.Raised)

			group := cgroupOf(before.Processes()[0])
			limit, _ := os.ReadFile(group + "/memory.max")
			_, errWeight := os.Stat(group + "/../cpu.weight")
			if limited := string(limit) == fmt.Sprintln(devMemoryLimit) && errWeight == nil; limited != test.limited {
				t.Errorf("the call is in %s, with the limit %q and the weight %v", group, limit, errWeight)
			}

			// The supervisor is paused, or its sampling might stop the tool before the kernel does.
			tool := shell(t, fmt.Sprintf("ps -o ppid= -p %d", before.Processes()[0]))
			supervisor := shell(t, "ps -o ppid= -p "+tool)
			shell(t, "kill -STOP "+supervisor)
			before.Lower()
			sandboxtest.Eventually(t, "the tool has its memory or is dead", func() bool {
				stat, err := os.ReadFile("/proc/" + tool + "/stat")
				return err != nil || strings.Contains(string(stat), ") Z ") || after.Raised()
			})
			shell(t, "kill -CONT "+supervisor+" || true")
			request.WaitMS = new(time.Minute.Milliseconds())
			if got, err := c.Call(t.Context(), "hog", request); err != nil || got.Error == nil ||
				got.Error.Code != contracts.FailMemoryLimit {
				t.Errorf("the call gave %+v, %v", got.Error, err)
			}

			request.Input = []byte(`{}`)
			if got, err := c.Call(t.Context(), "next", request); err != nil || got.Error != nil {
				t.Fatalf("the next call gave %+v, %v", got.Error, err)
			}
			shell(t, "systemctl is-active "+unit)
			if group := cgroupOf(shell(t, "systemctl show -P MainPID "+unit)); test.inShell &&
				strings.Contains(group, "qilbee") {
				t.Errorf("the shell was moved to %s", group)
			}
		})
	}
}
