package vm_test

import (
	"crypto/rand"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/executor/identity"
	"github.com/qilbee-tools/platform/executor/remote"
	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
)

// unit is an executor that runs under the shipped unit.
type unit struct {
	executor.Executor
	info executor.Info
}

// startUnit follows the deployment guide.
func startUnit(t *testing.T) (u unit) {
	shell(t, `
		install `+checkout+`/bin/qilbeed /usr/local/bin
		id qilbee || useradd --system --home-dir /var/lib/qilbee qilbee
		cp `+checkout+`/refserver/deploy/systemd/qilbee-executor.service /etc/systemd/system
		mkdir -p /etc/qilbee
		echo 'QILBEE_EXECUTOR_FLAGS=--listen 127.0.0.1:7481 --slots 4' >/etc/qilbee/executor.env
		systemctl enable --now qilbee-executor`)
	t.Cleanup(func() {
		if log := shell(t, "systemctl stop qilbee-executor; journalctl -u qilbee-executor -o cat"); t.Failed() {
			t.Log(log)
		}
	})
	sandboxtest.Eventually(t, "the executor answers", func() bool {
		credential, err := identity.Dir("/var/lib/qilbee").Credential()
		if err != nil {
			return false
		}
		u.Executor = must(remote.NewConnector(nil).Connect("http://127.0.0.1:7481", credential))
		u.info, err = u.Info(t.Context())
		return err == nil
	})
	return u
}

// call runs a function with this body, and gives a function that waits for its report.
func (u unit) call(t *testing.T, body string) (wait func() contracts.Report) {
	limits := contracts.Limits{WallMS: 120_000, MemoryBytes: 64 << 20}
	d := executor.Dispatch{
		Profile: contracts.ProfileSpec{Runtime: u.info.Runtime, Limits: limits}.WithDefaults(), Input: []byte(`{}`),
	}
	d.Artifact = contracts.Manifest{
		Kind: contracts.KindTool, Source: "import os\ndef run(): " + body,
		Signature: contracts.Signature{Function: "run", OutputSchema: []byte(`{}`)},
		Profile:   must(digest.Of(d.Profile)), Runtime: u.info.Runtime,
	}
	d.Ticket = contracts.Ticket{
		Operation: rand.Text(), Epoch: u.info.Epoch, DispatchByMS: 1,
		Artifact: must(digest.Of(d.Artifact)), Input: must(digest.JSON(d.Input)), Profile: d.Artifact.Profile,
	}
	report, err := u.Dispatch(t.Context(), d)
	done := make(chan struct{})
	go func() {
		defer close(done)
		for err == nil && report.Evidence.Outcome == contracts.OutcomeRunning {
			report, err = u.Status(t.Context(), executor.Query{Ticket: d.Ticket, Wait: 60_000})
		}
	}()
	return func() contracts.Report {
		t.Helper()
		<-done
		if err != nil {
			t.Fatal(err)
		}
		return report
	}
}

func expectSuccess(t *testing.T, report contracts.Report) {
	t.Helper()
	if report.Evidence.Outcome != contracts.OutcomeSucceeded {
		t.Errorf("the call is %s: %+v", report.Evidence.Outcome, report.Result.Error)
	}
}

func TestUnit(t *testing.T) {
	u := startUnit(t)
	marker := sandboxtest.NewMarker()
	bystander := u.call(t, "return "+marker.Raise()+".wait()")
	sandboxtest.Eventually(t, "the bystander is running", marker.Raised)

	t.Run("a call has a cgroup with its limit", func(t *testing.T) {
		group := shell(t, fmt.Sprintf("cut -d: -f3 /proc/%d/cgroup", marker.Processes()[0]))
		limit, err := os.ReadFile("/sys/fs/cgroup" + group + "/memory.max")
		if strings.TrimSpace(string(limit)) != fmt.Sprint(64<<20) {
			t.Errorf("the limit of %s is %q (%v)", group, limit, err)
		}
	})

	t.Run("an OOM kill stops only its tool", func(t *testing.T) {
		const state = "systemctl show qilbee-executor -p ActiveState -p InvocationID"
		before := shell(t, state)
		// The supervisor is paused, or its sampling might stop the tool before the kernel does.
		hog := sandboxtest.NewMarker()
		wait := u.call(
			t, hog.Raise()+".wait(); os.posix_fallocate(os.open('f', os.O_CREAT | os.O_WRONLY), 0, 100 << 20)",
		)
		sandboxtest.Eventually(t, "the tool is running", hog.Raised)
		supervisor := shell(t, fmt.Sprintf("ps -o ppid= -p $(ps -o ppid= -p %d)", hog.Processes()[0]))
		shell(t, "kill -STOP "+supervisor)
		hog.Lower()
		sandboxtest.Eventually(t, "systemd has seen the kill", func() bool {
			return strings.Contains(shell(t, "journalctl -u qilbee-executor -o cat"), "OOM killer")
		})
		shell(t, "kill -CONT "+supervisor+" || true")

		if failure := wait().Result.Error; failure == nil || failure.Code != contracts.FailMemoryLimit {
			t.Errorf("the tool ended with %+v", failure)
		}
		if after := shell(t, state); after != before || !marker.Raised() {
			t.Errorf("the unit was\n%s\nand is\n%s\nwith the bystander running: %v", before, after, marker.Raised())
		}
	})

	t.Run("a stop lets a running call finish", func(t *testing.T) {
		shell(t, "systemctl stop --no-block qilbee-executor")
		sandboxtest.Eventually(t, "the executor is draining", func() bool {
			info, err := u.Info(t.Context())
			return err != nil || info.Capacity == 0
		})
		marker.Lower()
		report := bystander()
		expectSuccess(t, report)
		if got := string(report.Result.Output); got != "-9" {
			t.Errorf("the tool's child ended with %s, and not by the test's SIGKILL", got)
		}
		result := shell(t, "systemctl stop qilbee-executor; systemctl show qilbee-executor -P Result")
		if result != "success" {
			t.Errorf("the unit's result is %s", result)
		}
	})
}
