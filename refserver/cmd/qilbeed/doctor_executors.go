package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/service/placement"
	"github.com/qilbee-tools/platform/qilbee/service/profile"
	"github.com/qilbee-tools/platform/qilbee/service/restore"
	"github.com/qilbee-tools/platform/refserver/config"
	"github.com/qilbee-tools/platform/refserver/kubernetes"
	"github.com/qilbee-tools/platform/storage"
)

// checkExecutors reports on each executor in service, its sandbox, and the default profile.
func (d *doctor) checkExecutors(ctx context.Context, gate access.Gate, executors *placement.Service) {
	statuses, err := executors.ProbeOnce(ctx)
	if err == nil && len(statuses) == 0 {
		err = errors.New(
			"none is registered, or all have left: start qilbeed executor, and run qilbee executor register unless it joins",
		)
	}
	if err != nil {
		d.report("executors", err)
	}
	// Until the database is acknowledged, the other checks would only repeat that.
	switch latest, isCopy, _ := executors.Refresh(ctx); {
	case latest.Pending():
		const remedy = "run qilbeed restore if you have not, and then again with --acknowledge"
		d.report("restore", fmt.Errorf("%s\n%s", latest.Cause, remedy))
		return
	case isCopy:
		d.report("restore", restore.ErrCopy)
		return
	}
	for _, status := range statuses {
		if status.State == "" || status.State == contracts.ExecutorRetired { // the check of records names a damaged one
			continue
		}
		enforcement, err := checkExecutor(ctx, executors, status)
		d.report("executor "+status.Name+" and its sandbox"+enforcement, err)
	}
	d.checkLeft(ctx, executors)
	d.report("default profile", checkDefaultProfile(ctx, profile.Service{Gate: gate}, executors))
}

// checkLeft is silent about an executor that left nothing open.
func (d *doctor) checkLeft(ctx context.Context, executors *placement.Service) {
	all, err := contracts.AllPages(func(page contracts.PageRequest) (contracts.Page[contracts.ExecutorStatus], error) {
		return executors.List(ctx, access.Operator("doctor"), page)
	})
	if err != nil && !errors.Is(err, storage.ErrCorrupt) { // the check of records names a damaged one
		d.report("executors that have left", err)
	}
	for _, e := range all {
		if e.HasLeft() && e.State != contracts.ExecutorRetired &&
			(!e.Collected || (e.OpenCalls != nil && *e.OpenCalls > 0)) {
			const format = "warn  executor %s left pod %s with calls or results that may be open: " +
				"start it again on its volume, or if that is lost, retire it with --force\n"
			fmt.Printf(format, e.Name, e.Pod)
		}
	}
}

func checkJoining(ctx context.Context, settings config.Join, connect executor.Connector) error {
	joining, err := settings.Joining()
	if err != nil {
		return err
	}
	if err := joining.Check(connect); err != nil {
		return err
	}
	verifier, _ := joining.Verifier.(kubernetes.Verifier)
	return verifier.Check(ctx)
}

func checkExecutor(
	ctx context.Context, executors *placement.Service, status contracts.ExecutorStatus,
) (enforcement string, err error) {
	if !status.Healthy {
		return "", fmt.Errorf("%s\ncheck that it is running at %s under a certificate that executors.ca_file trusts; "+
			"then register it again, or retire it", status.Fault, status.URL)
	}
	journal, err := executors.Journal(ctx, status.Name)
	if err != nil {
		return "", err
	}
	if err := journal.ReadOpenCalls(ctx); err != nil {
		return "", err
	}
	for _, runtime := range status.Runtimes() {
		// To find that an empty source has no function, it must start a sandbox.
		spec := contracts.ProfileSpec{Runtime: runtime}.WithDefaults()
		_, err = journal.Client.Describe(ctx, executor.DescribeRequest{Tool: "doctor", Profile: spec})
		if err != nil && !errors.Is(err, contracts.InvalidSource) {
			const format = "%q: %w\nrun qilbeed doctor on its machine, and if its runtimes have changed, register it again"
			return "", fmt.Errorf(format, runtime, err)
		}
	}
	return describeEnforcement(journal.Info.Enforcement), nil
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

func checkDefaultProfile(ctx context.Context, profiles profile.Service, executors *placement.Service) error {
	const remedy = "run qilbee profile create NAME --default"
	standard, err := profiles.Find(ctx, contracts.DefaultProfile)
	if errors.Is(err, contracts.NotFound) {
		return errors.New("there is none: " + remedy)
	}
	if err != nil {
		return err
	}
	if _, err := profiles.Succession(ctx, nil, ""); err != nil {
		return err
	}
	if _, _, err := executors.Refresh(ctx); err != nil {
		return err
	}
	if executors.CheckAvailable(ctx, standard.Spec) != nil {
		return fmt.Errorf(
			"no active, healthy executor has the runtime of %s: restore one, or %s", standard.Name, remedy,
		)
	}
	return nil
}
