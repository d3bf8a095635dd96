package e2e_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/jmoiron/sqlx"

	"github.com/qilbee-tools/platform/conformance/internal/cluster"
	"github.com/qilbee-tools/platform/contracts"
	protocol "github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/executor/identity"
	"github.com/qilbee-tools/platform/executor/remote"
	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
	"github.com/qilbee-tools/platform/gateway/client"
)

// disk is a small file system of its own.
type disk string

func mountDisk(t *testing.T, options string) disk {
	dir := must(os.MkdirTemp("", "qilbee-disk-")) //nolint:usetesting // PostgreSQL's user must be able to reach it
	t.Cleanup(func() { os.Remove(dir) })
	if err := syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=32m,mode=0700"+options); err != nil {
		t.Skipf("a disk that can be filled needs the right to mount one: %v", err)
	}
	t.Cleanup(func() { syscall.Unmount(dir, syscall.MNT_DETACH) })
	return disk(dir)
}

// fill takes only what is free when it starts, or it could also take the ballast that an executor drops meanwhile.
func (d disk) fill(t *testing.T) {
	filler := must(os.OpenFile(filepath.Join(string(d), "filler"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600))
	defer filler.Close()
	var space syscall.Statfs_t
	must(0, syscall.Statfs(string(d), &space))
	if _, err := filler.Write(make([]byte, space.Bavail*uint64(space.Bsize))); err != nil &&
		!errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("filling the disk gave %v", err)
	}
}

func (d disk) free() { must(0, os.Remove(filepath.Join(string(d), "filler"))) }

// bulky is a call whose input does not compress, and whose output differs each time it runs.
func bulky() contracts.CallRequest {
	var noise strings.Builder
	for noise.Len() < 900_000 {
		noise.WriteString(client.NewID())
	}
	return running("value = os.urandom(8).hex() # "+noise.String(), long)
}

// outlastFullDatabase makes calls until one is refused, with another running all the while.
func outlastFullDatabase(t *testing.T, c *client.Client, d disk) {
	marker := sandboxtest.NewMarker()
	held := running(marker.Raise()+".wait(); value = os.urandom(400_000).hex()", 0)
	must(c.Call(t.Context(), "held", held))
	sandboxtest.Eventually(t, "the tool is running", marker.Raised)
	request, acknowledged := bulky(), map[string]contracts.Receipt{}
	acknowledged["before"] = must(c.Call(t.Context(), "before", request))

	d.fill(t)
	var refused string
	for i := 0; refused == ""; i++ {
		switch receipt, err := c.Call(t.Context(), fmt.Sprint("call-", i), request); {
		case errors.Is(err, contracts.DiskFull):
			refused = fmt.Sprint("call-", i)
		case err == nil:
			acknowledged[receipt.ID] = receipt
		case !errors.Is(err, contracts.OutcomeUnknown):
			t.Fatal(err)
		}
	}
	expectReplays := func() {
		for id, want := range acknowledged {
			if diff := cmp.Diff(want, must(c.Call(t.Context(), id, request))); diff != "" {
				t.Errorf("%s changed:\n%s", id, diff)
			}
		}
	}
	expectReplays()
	marker.Lower()
	held.WaitMS = new(long.Milliseconds())
	if receipt, err := c.Call(t.Context(), "held", held); !errors.Is(err, contracts.OutcomeUnknown) {
		t.Errorf("a call whose result cannot be stored is %s, %v", receipt.State, err)
	}

	d.free()
	if receipt := must(c.Call(t.Context(), "held", held)); len(receipt.Output) != 800_002 {
		t.Errorf("with room again, that call is %s", receipt.State)
	}
	if _, err := c.Status(t.Context(), refused, 0); !errors.Is(err, contracts.NotFound) {
		t.Errorf("the refused ID gave %v", err)
	}
	sandboxtest.Eventually(t, "calls run again", func() bool {
		_, err := succeeds(t, c)
		return err == nil
	})
	expectReplays()
}

func TestFullDiskUnderSQLite(t *testing.T) {
	t.Parallel()
	d := mountDisk(t, "")
	must(0, os.Symlink(t.TempDir(), filepath.Join(string(d), "executor")))
	server := startDev(t, string(d))
	shipScript(t, server.Client)
	server.Patience = 1
	outlastFullDatabase(t, must(client.New(server.Config)), d)
}

func TestFullDiskUnderPostgreSQLAndAnExecutor(t *testing.T) {
	t.Parallel()
	tables, journal := mountDisk(t, ",uid=65534"), mountDisk(t, "")
	c := cluster.New(t, bin, "")
	db := sqlx.MustOpen("postgres", c.Database.URL)
	defer db.Close()
	db.MustExec(fmt.Sprintf(`CREATE TABLESPACE small LOCATION '%s'`, tables))
	db.MustExec(`ALTER TABLE recent_records SET TABLESPACE small`)
	server := c.Serve()
	executor := c.StartExecutor("one", "--data", string(journal))
	executor.Dir = string(journal)
	c.Register(executor, server)
	shipScript(t, server.Client)
	impatient := once(server, c.Token)
	outlastFullDatabase(t, impatient, tables)

	marker := sandboxtest.NewMarker()
	held := running(marker.Raise()+".wait(); value = 'x' * 1_000_000", 0)
	must(server.Client.Call(t.Context(), "running", held))
	sandboxtest.Eventually(t, "the tool is running", marker.Raised)
	journal.fill(t)
	// This is a call that a server sent before it knew.
	direct := must(remote.NewConnector(nil).Connect(executor.URL, must(identity.Dir(executor.Dir).Credential())))
	racing := protocol.Dispatch{
		Ticket: contracts.Ticket{Operation: "racing", Epoch: must(direct.Info(t.Context())).Epoch, DispatchByMS: 1},
		Input:  []byte(`{}`),
	}
	if report := must(direct.Dispatch(t.Context(), racing)); report.Evidence.Outcome != contracts.OutcomeNotStarted ||
		report.Result.Error.Code != contracts.FailDiskFull {
		t.Errorf("a call on its way gave %+v", report)
	}
	must(0, direct.Acknowledge(t.Context(), protocol.Acknowledgement{Operations: []string{"racing"}}))
	sandboxtest.Eventually(t, "the refusal names the cause", func() bool {
		_, err := succeeds(t, impatient)
		return errors.Is(err, contracts.NoExecutor) && strings.Contains(err.Error(), "its disk is full")
	})
	// Even the room that the executor had kept is now taken.
	awaitCollection(t, executor.Dir)
	journal.fill(t)
	marker.Lower()
	sandboxtest.Eventually(
		t, "the ending finds no room",
		func() bool { return strings.Contains(executor.Log(), "record an operation's ending") },
	)
	journal.free()
	if receipt := must(server.Client.Status(t.Context(), "running", long)); len(receipt.Output) != 1_000_002 {
		t.Errorf("the call that was running is %s", receipt.State)
	}
	must(succeeds(t, server.Client))
}
