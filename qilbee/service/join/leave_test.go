package join_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/service/restore"
	"github.com/qilbee-tools/platform/storage"
)

func (v *volume) beginStop(held int, features ...executor.Feature) {
	v.progress.Stopping = true
	v.edit = func(info *executor.Info) error {
		info.Capacity, info.Held, info.Features = 0, held, features
		return nil
	}
}

// leave stops an executor that keeps no result.
func (r rig) leave(name string, v *volume) {
	v.beginStop(0, executor.FeatureDrain)
	v.progress.Empty = true
	must(r.Executors.ProbeNow(r.t.Context(), name))
	must(r.Executors.ProbeNow(r.t.Context(), name))
	if !r.record(name).Collected || !v.checkIn.Collected {
		r.t.Fatalf("it is recorded as %+v, and was told %+v", r.record(name), v.checkIn)
	}
	v.edit = func(*executor.Info) error { return errors.New("it is gone") }
}

func TestAStoppingExecutorGetsChildrenOnlyWhileItWouldRunThem(t *testing.T) {
	r, v := newRig(t), newVolume()
	name := must(r.start("pod-0", v)).Name
	place := func(child bool) (err error) {
		sandboxtest.Eventually(t, "the view is current", func() bool {
			must(r.Executors.ProbeNow(t.Context(), name))
			need := executor.Need{Profile: contracts.ProfileSpec{Runtime: v.runtime}, Child: child}
			slot, refusal := r.Executors.Acquire(t.Context(), need)
			if err = refusal; err == nil {
				slot.Release()
			}
			return err == nil || !strings.Contains(err.Error(), "no current view")
		})
		return err
	}
	v.beginStop(1)
	if place(true) == nil {
		t.Error("one from before check-ins got a child")
	}
	v.beginStop(1, executor.FeatureDrain)
	if child, call := place(true), place(false); child != nil || call == nil {
		t.Errorf("with a call running, a child gave %v, and a new call %v", child, call)
	}
	v.beginStop(0, executor.FeatureDrain)
	if place(true) == nil {
		t.Error("one whose calls have ended got a child")
	}
}

func TestAnExecutorLeavesAHaltedPlatform(t *testing.T) {
	r, v := newRig(t), newVolume()
	name := must(r.start("pod-0", v)).Name
	must(0, r.Executors.Halt(t.Context(), "a test"))
	v.beginStop(0, executor.FeatureDrain)
	v.progress.Empty = true
	must(r.Executors.ProbeNow(t.Context(), name))
	if record := r.record(name); !record.HasLeft() || record.Collected || v.checkIn.Collecting {
		t.Errorf("it is recorded as %+v, and was told %+v", record, v.checkIn)
	}
}

func TestADeletionNeedNotReachAnExecutorThatLeftEmpty(t *testing.T) {
	r, v := newRig(t), newVolume()
	name := must(r.start("pod-0", v)).Name
	r.leave(name, v)
	// The volume has neither of these methods.
	client := must(r.Executors.Client(t.Context(), name))
	must(client.Unacknowledged(t.Context(), ""))
	must(0, client.Acknowledge(t.Context(), executor.Acknowledgement{DeletedTenant: "acme"}))
}

func TestARestoreReadsAnExecutorThatLeftBeforeTheBackup(t *testing.T) {
	r, v := newRig(t), newVolume()
	name := must(r.start("pod-0", v)).Name
	r.leave(name, v)
	must(0, storage.Transact(t.Context(), r.db, func(tx *storage.Tx) error {
		row, err := r.records.Find(t.Context(), name)
		row.Value.LeftAt = row.Value.LeftAt.Add(-2 * time.Hour) // past its retention
		row.Put(tx)
		return err
	}))
	r = r.on(r.db)
	restores := restore.Service{Directory: access.Directory{Gate: r.Gate}, Executors: r.Executors}
	if _, err := restores.Restore(t.Context(), restore.Request{}); err == nil || !strings.Contains(err.Error(), name) {
		t.Errorf("without its journal, a restore gave %v", err)
	}
	must(restores.Restore(t.Context(), restore.Request{Without: []string{name}}))

	// It ran calls after the backup, and comes back.
	v.progress, v.edit = executor.StopProgress{}, func(info *executor.Info) error {
		info.Mark = 1
		return nil
	}
	must(r.start("pod-0", v))
	if report := must(restores.Restore(t.Context(), restore.Request{})); !report.Pending() {
		t.Errorf("its journal is ahead of the database, and the report is %+v", report)
	}
}
