package bwrap

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor/sandbox"
)

func TestASupervisorThatWakesAfterTheLimitStillReports(t *testing.T) {
	s, err := New(Config{NoCgroups: true})
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	program := sandbox.Program{Template: &sandbox.Template{Interpreter: systemPython}}
	c, done, err := s.take(t.Context(), sandbox.Job{Program: program, Profile: contracts.ProfileSpec{}.WithDefaults()})
	if err != nil {
		t.Fatal(err)
	}
	defer done()
	defer c.release()

	// Both lines are waiting when it wakes. The job is never given its input.
	errStop := c.supervisor.Signal(syscall.SIGSTOP)
	_, errStart := fmt.Fprint(c.control, startLine(sandbox.Job{Graded: true}))
	_, errOvertime := fmt.Fprint(c.control, overtimeLine(time.Second, 2*time.Second, 0))
	if err := errors.Join(errStop, errStart, errOvertime, c.supervisor.Signal(syscall.SIGCONT)); err != nil {
		t.Fatal(err)
	}
	_ = c.control.SetDeadline(time.Now().Add(startTimeout))
	if last, err := c.readReport(); err != nil || last.Status != nil {
		t.Errorf("the report is %+v, %v; want one of a job that was stopped", last, err)
	}
}

// Polling it again would spin for as long as the job takes to exit.
func TestAListenerThatHasHungUpIsDropped(t *testing.T) {
	const script = `import select
from qilbee_interference import Kills
kills = Kills(None, {"calls_with_pid": []})
kills.sources = [7]
kills.receive({0: select.POLLIN})
assert kills.sources == [7]
kills.receive({7: select.POLLHUP})
assert kills.sources == []
`
	python := exec.CommandContext(t.Context(), systemPython, "-B", "-c", script)
	python.Dir = t.TempDir()
	if err := os.CopyFS(python.Dir, ownModules); err != nil {
		t.Fatal(err)
	}
	if output, err := python.CombinedOutput(); err != nil {
		t.Errorf("%v: %s", err, output)
	}
}
