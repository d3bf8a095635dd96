package fleet

import (
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor"
)

// Diagnose checks each executor in service, its sandbox, and the default
// profile. It yields what was checked, and any fault with its remedy. It also reads
// the calls that executors still hold, so that a storage.Monitor meets any damage there.
func (f *Fleet) Diagnose(ctx context.Context, ledger Ledger) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		rows, err := f.registrations(ctx)
		if err == nil && len(rows) == 0 {
			err = errors.New("none is registered: start qilbeed executor, and run qilbee executor register")
		}
		if err != nil && !yield("executors", err) {
			return
		}
		// Until the database is acknowledged, the other checks would only repeat that.
		switch restore, _ := f.ReadRestore(ctx); {
		case restore.Pending():
			yield(
				"restore",
				fmt.Errorf("%s\nrun qilbeed restore if you have not, and then again with --acknowledge", restore.Cause),
			)
			return
		case f.IsCopy():
			yield("restore", errCopy)
			return
		}
		for _, row := range rows {
			if row.Damage != nil || row.Value.State == contracts.ExecutorRetired {
				continue
			}
			name := row.Value.Name
			subject := "executor " + name + " and its sandbox"
			err := f.diagnose(ctx, name, ledger)
			if err == nil {
				subject += describeEnforcement(f.enforcement(name))
			}
			if !yield(subject, err) {
				return
			}
		}
		yield("default profile", f.diagnoseDefault(ctx))
	}
}

func (f *Fleet) diagnose(ctx context.Context, name string, ledger Ledger) error {
	status, err := f.refresh(ctx, name)
	if err != nil {
		return err
	}
	if !status.Healthy {
		return fmt.Errorf(
			"%s\ncheck that it is running at %s under a certificate that executors.ca_file trusts; then register it again, or retire it",
			status.Fault,
			status.URL,
		)
	}
	journal, err := f.Journal(ctx, name)
	if err != nil {
		return err
	}
	journal.stored = journal.mark
	_, err = journal.Walk(ctx, func(entry executor.Entry) error {
		_, err := ledger(ctx, entry.Evidence.Ticket)
		return err
	})
	if err != nil {
		return err
	}
	// To find that an empty source has no function, it must start a sandbox.
	_, err = journal.Client.Describe(ctx, executor.DescribeRequest{
		Tool:    "doctor",
		Profile: contracts.ProfileSpec{Runtime: status.Runtime}.WithDefaults(),
	})
	if err != nil && !errors.Is(err, contracts.InvalidSource) {
		return fmt.Errorf("%w\nrun qilbeed doctor on its machine", err)
	}
	return nil
}

// enforcement is what an executor said of its limits when it was last probed.
func (f *Fleet) enforcement(name string) executor.Enforcement {
	f.mu.Lock()
	defer f.mu.Unlock()
	if m := f.members[name]; m != nil {
		return m.info.Enforcement
	}
	return executor.Enforcement{}
}

// describeEnforcement repeats none of the executor's own text, since it goes to a terminal.
func describeEnforcement(e executor.Enforcement) string {
	if e.Memory != executor.MemoryByCgroups && e.Memory != executor.MemoryBySampling {
		return "; it does not say how it enforces limits"
	}
	switch cgroups := e.Memory == executor.MemoryByCgroups; {
	case cgroups && e.FairShares:
		return ", with memory limited by cgroups and fair processor shares"
	case cgroups:
		return ", with memory limited by cgroups and no fair processor shares; delegate the cpu controller to it"
	case e.FairShares:
		return ", with memory limited by sampling and fair processor shares; delegate the memory controller to it"
	}
	return ", with memory limited by sampling and no fair processor shares; " +
		"give it a cgroup of its own, as Delegate=yes does under systemd"
}

func (f *Fleet) diagnoseDefault(ctx context.Context) error {
	const remedy = "run qilbee profile create NAME --default"
	profile, err := f.Profile(ctx, contracts.DefaultProfile)
	if errors.Is(err, contracts.NotFound) {
		return errors.New("there is none: " + remedy)
	}
	if err != nil {
		return err
	}
	if _, err := f.Succession(ctx, nil); err != nil {
		return err
	}
	if _, err := f.list(ctx); err != nil {
		return err
	}
	seat, err := f.Seat(ctx, profile.Spec)
	if err != nil {
		return fmt.Errorf("no active, healthy executor has the runtime of %s: restore one, or %s", profile.Name, remedy)
	}
	seat.Release()
	return nil
}
