package placement

import (
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/qilbee/service/restore"
)

// Diagnose checks each executor in service and its sandbox. It yields what was checked, and any
// fault with its remedy. It changes nothing, and is for a Service that is not Run.
func (s *Service) Diagnose(ctx context.Context) iter.Seq2[string, error] {
	s.diagnosing = true
	return func(yield func(string, error) bool) {
		rows, err := s.registrations(ctx)
		if err == nil && len(rows) == 0 {
			err = errors.New("none is registered: start qilbeed executor, and run qilbee executor register")
		}
		if err != nil && !yield("executors", err) {
			return
		}
		// Until the database is acknowledged, the other checks would only repeat that.
		switch latest, isCopy, _ := s.Refresh(ctx); {
		case latest.Pending():
			const remedy = "run qilbeed restore if you have not, and then again with --acknowledge"
			yield("restore", fmt.Errorf("%s\n%s", latest.Cause, remedy))
			return
		case isCopy:
			yield("restore", restore.ErrCopy)
			return
		}
		for _, row := range rows {
			if row.Damage != nil || row.Value.State == contracts.ExecutorRetired {
				continue
			}
			name := row.Value.Name
			subject := "executor " + name + " and its sandbox"
			err := s.diagnose(ctx, name)
			if err == nil {
				subject += describeEnforcement(s.enforcement(name))
			}
			if !yield(subject, err) {
				return
			}
		}
	}
}

func (s *Service) diagnose(ctx context.Context, name string) error {
	status, err := s.probeNow(ctx, name)
	if err != nil {
		return err
	}
	if !status.Healthy {
		return fmt.Errorf(
			"%s\ncheck that it is running at %s under a certificate that executors.ca_file trusts; then register it again, or retire it",
			status.Fault, status.URL,
		)
	}
	journal, err := s.Journal(ctx, name)
	if err != nil {
		return err
	}
	if err := journal.ReadOpenCalls(ctx); err != nil {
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
func (s *Service) enforcement(name string) executor.Enforcement {
	s.mu.Lock()
	defer s.mu.Unlock()
	if m := s.members[name]; m != nil {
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
