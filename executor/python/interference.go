package python

import (
	"fmt"
	"syscall"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/executor/sandbox"
)

// minDelay is the least that is reported, unless the call was slow. Any call may wait a little for a processor.
const minDelay = 250 * time.Millisecond

// noteInterference adds to an execution what was done to it from outside its sandbox.
func (j *job) noteInterference(e *executor.Execution, run sandbox.Run) {
	slow := j.slowMS > 0 && *run.Usage.WallMS > j.slowMS
	if j.Graded && (slow || run.Delay >= minDelay) {
		e.Usage.DelayMS = run.Delay.Milliseconds()
	}
	fault := e.Result.Error
	switch {
	case fault == nil:
		e.Result.ProcessKilled = run.Killed && j.Graded
	case run.Killed && run.End != sandbox.OutOfMemory:
		fault.Code = contracts.FailKilled
		fault.Message = "a process of the tool was killed from outside its sandbox, as by a machine that is out of memory: " +
			fault.Message
	case run.Status == -int(syscall.SIGKILL) && !j.Graded:
		fault.Message += ", either by itself or from outside its sandbox, as by a machine that is out of memory"
	case run.End == sandbox.Starved || (run.End == sandbox.TimedOut && run.Delay >= minDelay && !j.Graded):
		fault.Message += fmt.Sprintf("; other work, or a pause of the executor, kept it from running for %v",
			run.Delay.Round(10*time.Millisecond))
	}
}
