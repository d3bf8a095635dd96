package bwrap

import (
	"io"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor/sandbox"
	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
)

const awaitJob = `printf . >&"$QILBEE_READY_FD"; eval "exec $QILBEE_READY_FD>&-"; read -r; exec "$@"`

func TestACommandThatWasStartedAhead(t *testing.T) {
	t.Parallel()
	isolation, err := New(Config{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(isolation.Close)
	marker := string(sandboxtest.NewMarker())
	const compute = `until read -ra stat </proc/$$/stat; ((stat[13] + stat[14] >= 30)); do :; done; `
	run := func(source string) (run sandbox.Run, result string) {
		job := sandbox.Job{
			Profile: contracts.ProfileSpec{Limits: contracts.Limits{WallMS: 120_000}}.WithDefaults(),
			ReadResult: func(stream io.Reader) {
				text, _ := io.ReadAll(stream)
				result = string(text)
			},
			ReadLogs: func(io.Reader) {},
		}
		job.Command = []string{"/bin/bash", "-c", compute + awaitJob, marker, "/bin/bash", "-c", "cat /job/source >&3"}
		job.SourceDir, job.Sources = "/job", map[string]string{"source": source}
		job.Waits, job.Stdin = true, [][]byte{[]byte("\n")}
		run, err := isolation.Run(t.Context(), job)
		if err != nil {
			t.Fatal(err)
		}
		return run, result
	}
	for _, source := range []string{"first", strings.Repeat("several packets ", 20_000)} {
		if got, result := run(source); result != source || *got.Usage.CPUMS >= 250 {
			t.Errorf("it read %.20q, and was charged %d ms, with the 300 that came before it", result, *got.Usage.CPUMS)
		}
	}

	sandboxtest.Eventually(t, "two spares are waiting", func() bool { return len(waitingCommands(marker)) == 2 })
	isolation.awaitSpares()
	for _, pid := range waitingCommands(marker) {
		_ = syscall.Kill(pid, syscall.SIGKILL)
	}
	sandboxtest.Eventually(t, "they have ended", func() bool { return len(waitingCommands(marker)) == 0 })
	if got, result := run("after"); got.End != sandbox.Exited || got.Status != 0 || result != "after" {
		t.Errorf("after its spare was killed, a job gave %+v and %q", got, result)
	}
}

func TestAProbeLeavesNothingWarm(t *testing.T) {
	t.Parallel()
	isolation, err := New(Config{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(isolation.Close)
	job := sandbox.Job{Tenant: sandbox.ProbeTenant, Profile: contracts.ProfileSpec{}.WithDefaults()}
	job.Command = []string{"/bin/true"}
	if _, err := isolation.Run(t.Context(), job); err != nil || len(isolation.pool.kinds) > 0 {
		t.Errorf("it gave %v, and left %d templates", err, len(isolation.pool.kinds))
	}
}

// waitingCommands are the processes that have a marker as a whole argument.
func waitingCommands(marker string) (pids []int) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		line, _ := os.ReadFile("/proc/" + entry.Name() + "/cmdline")
		if strings.Contains(string(line), "\x00"+marker+"\x00") {
			pid, _ := strconv.Atoi(entry.Name())
			pids = append(pids, pid)
		}
	}
	return pids
}

func (b *Isolation) awaitSpares() {
	b.pool.mu.Lock()
	defer b.pool.mu.Unlock()
	for _, from := range b.pool.kinds {
		for _, next := range from.ahead {
			next <- <-next
		}
	}
}
