package journal

import (
	"bytes"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/strictjson"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/internal/transfer"
	"github.com/qilbee-tools/platform/storage/sqlite"
)

var largeOutput = `"` + strings.Repeat("x", 5*transfer.Small) + `"`

func endLarge(t *testing.T, j *Journal, operation string) contracts.Ticket {
	ticket := contracts.Ticket{Operation: operation, Epoch: j.Epoch(), DispatchByMS: 1}
	must(j.Admit(t.Context(), ticket, ""))
	must(j.End(t.Context(), ticket, success(largeOutput)))
	return ticket
}

func expectLarge(t *testing.T, j *Journal, ticket contracts.Ticket) {
	t.Helper()
	if got := must(j.Report(t.Context(), ticket)); string(got.Result.Output) != largeOutput {
		t.Errorf("%s is %s, with %d bytes of output", ticket.Operation, got.Evidence.Outcome, len(got.Result.Output))
	}
}

func acknowledge(t *testing.T, j *Journal, operation string) {
	must(0, j.Acknowledge(t.Context(), executor.Acknowledgement{Operations: []string{operation}}, time.Now()))
}

func filesOf(j *Journal) []string { return must(filepath.Glob(filepath.Join(j.files.dir, "*"))) }

func TestALargeResultIsKeptUntilItIsAcknowledged(t *testing.T) {
	ctx, path := t.Context(), filepath.Join(t.TempDir(), "journal.db")
	j := must(Open(ctx, path, key))
	ticket := endLarge(t, j, "call")
	// A link shows what is left in the blocks once the file is gone.
	blocks := filepath.Join(t.TempDir(), "blocks")
	must(0, os.Link(filesOf(j)[0], blocks))
	must(0, os.WriteFile(j.files.path("left by a crash"), []byte(largeOutput), 0o600))
	must(0, j.db.Close())

	j = must(Open(ctx, path, key))
	defer j.Close()
	must(0, j.Prune(ctx, time.Now()))
	if files := filesOf(j); len(files) != 1 {
		t.Errorf("after a crash, the files are %q", files)
	}
	expectLarge(t, j, ticket)
	acknowledge(t, j, "call")
	if files, left := filesOf(j), bytes.Trim(must(os.ReadFile(blocks)), "\x00"); len(files)+len(left) > 0 {
		t.Errorf("the files are %q, and %d bytes were not overwritten", files, len(left))
	}
	if got := must(j.Report(ctx, ticket)).Evidence.Outcome; got != contracts.OutcomeSucceeded {
		t.Errorf("once acknowledged, it is %s", got)
	}
}

func TestASweepSparesResultsThatAreBeingRecorded(t *testing.T) {
	j := openNew(t)
	var callers sync.WaitGroup
	for caller := range 4 {
		callers.Go(func() {
			for call := range 8 {
				operation := strconv.Itoa(100*caller + call)
				expectLarge(t, j, endLarge(t, j, operation))
				acknowledge(t, j, operation)
			}
		})
	}
	callers.Wait()
	if files := filesOf(j); len(files) > 0 {
		t.Errorf("%q are left", files)
	}
}

func TestADamagedFileAffectsOnlyItsCall(t *testing.T) {
	for name, damage := range map[string]func(path string) error{
		"missing": os.Remove,
		"cut":     func(path string) error { return os.Truncate(path, 100) },
		"changed": func(path string) error {
			return os.WriteFile(path, bytes.Replace(must(os.ReadFile(path)), []byte("xx"), []byte("xy"), 1), 0o600)
		},
	} {
		j := openNew(t)
		damaged := endLarge(t, j, "damaged")
		must(0, damage(filesOf(j)[0]))
		expectLarge(t, j, endLarge(t, j, "whole"))
		if got := must(j.Report(t.Context(), damaged)).Evidence.Outcome; got != contracts.OutcomeForgotten {
			t.Errorf("with its file %s, the call is %s", name, got)
		}
	}
}

func TestALargeResultOfTheFirstFormatIsStillRead(t *testing.T) {
	ctx, path := t.Context(), filepath.Join(t.TempDir(), "journal.db")
	ticket, ending := contracts.Ticket{Operation: "old", Epoch: "old", DispatchByMS: 1}, success(largeOutput)
	report := must(contracts.Attest(key, ticket, ending.Outcome, ending.Usage, ending.Result))
	db := must(sqlite.Connect(path, 1))
	db.MustExecContext(ctx, string(must(migrations.ReadFile("migrations/0001_journal.sql"))))
	db.MustExecContext(ctx, `INSERT INTO operations VALUES ('old', 1, 1, ?, NULL, '', ?, ?)`, int64(executor.Unmarked),
		must(strictjson.Marshal(report.Evidence)), must(strictjson.Marshal(report.Result)))
	must(0, db.Close())

	j := must(Open(ctx, path, key))
	defer j.Close()
	expectLarge(t, j, ticket)
}
