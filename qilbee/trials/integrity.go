package trials

import (
	"cmp"
	"math"
	"path"
	"slices"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/qilbee/integrity"
	"github.com/qilbee-tools/platform/qilbee/learning"
	"github.com/qilbee-tools/platform/qilbee/service/registry"
	"github.com/qilbee-tools/platform/storage"
)

// RecordKinds are this package's records, for integrity.Check.
func RecordKinds() []integrity.Kind {
	return []integrity.Kind{
		integrity.Of(registrations, func(e integrity.Exam, r registered) error {
			return cmp.Or(
				e.Within(r.In),
				integrity.Need(e.At(contracts.Namespace{}), identities, identityID(r.Registration)),
				integrity.Need(e, desks, ""),
			)
		}),
		integrity.Of(identities, func(e integrity.Exam, in contracts.Namespace) error {
			r, err := integrity.Read(e.At(in), registrations, "")
			return cmp.Or(err, e.Named(identityID(r.Registration)))
		}),
		integrity.Of(desks, func(e integrity.Exam, d desk) error {
			err := integrity.Need(e, registrations, "")
			for _, slot := range slices.DeleteFunc(append(d.Hot, d.Retained), func(slot int) bool { return slot == 0 }) {
				err = cmp.Or(err, integrity.Need(e, jobs, slotID(slot)))
			}
			return err
		}),
		integrity.Of(slots, func(e integrity.Exam, slot int) error {
			job, err := integrity.Read(e, jobs, slotID(slot))
			return cmp.Or(err, e.Named(slotKey(job.ID)))
		}),
		integrity.Of(jobs, verifyJob),
		integrity.Of(enrollments, func(e integrity.Exam, enrollment learning.Enrollment) error {
			job, err := integrity.Read(e, jobs, e.ID)
			return cmp.Or(
				err,
				integrity.Want(
					learning.Digests(enrollment.Plan, job.Plan), "its plan does not have the digest %q", job.Plan,
				),
			)
		}),
		integrity.Of(attempts, func(e integrity.Exam, attempt contracts.LearningAttempt) error {
			job, errJob := integrity.Read(e, jobs, path.Dir(e.ID))
			receipt, errReceipt := integrity.Read(e, receipts, e.ID+"/"+attempt.Journal.Hex())
			return cmp.Or(
				errJob,
				e.Named(attemptID(job.Slot, attempt.Number)),
				errReceipt,
				integrity.Want(attempt.Outcome == receipt.Outcome, "its outcome is not its journal's"),
			)
		}),
		integrity.Of(receipts, verifyReceipt),
		integrity.Of(journals, func(e integrity.Exam, journal learning.Journal) error {
			sum := digest.Prefix + digest.Digest(path.Base(e.ID))
			return cmp.Or(
				integrity.Want(learning.Digests(journal, sum), "its content does not have the digest %q", sum),
				integrity.Need(e, receipts, e.ID),
			)
		}),
		integrity.Of(snapshots, func(e integrity.Exam, s sealed) error {
			job, err := integrity.Read(e, jobs, e.ID)
			return cmp.Or(
				err,
				integrity.Digests(s.Snapshot, s.Digest),
				integrity.Want(
					job.Snapshot == "" || job.Snapshot == s.Digest, "it is not the one that its job was archived with",
				),
			)
		}),
		integrity.Of(records, verifyStanding),
		integrity.Of(alarms, verifyAlarm),
	}
}

func identityID(r learning.Registration) string { return digest.Bytes([]byte(r.ID)).Hex() }

func verifyJob(e integrity.Exam, job learning.Job) error {
	enrollment, err := integrity.Read(e, enrollments, e.ID)
	err = cmp.Or(
		e.Named(slotID(job.Slot)),
		err,
		integrity.Need(e, slots, slotKey(job.ID)),
		registry.NeedArtifact(e, job.Procedure, job.Candidate),
		verifyOutcomes(e, job),
	)
	if job.Snapshot != "" {
		err = cmp.Or(err, integrity.Need(e, snapshots, e.ID))
	}
	// A safety failure comes from a signal, and not from the outcomes.
	if err != nil || job.Decision == nil || job.Decision.Status == contracts.SafetyFailure {
		return err
	}
	again, err := rule(trial{job: storage.Row[learning.Job]{Value: job}, plan: enrollment.Plan}).Judge(
		learning.Arms(job),
	)
	return cmp.Or(
		err, integrity.Want(again.Status == job.Decision.Status, "its outcomes give the verdict %s", again.Status),
	)
}

func verifyOutcomes(e integrity.Exam, job learning.Job) error {
	for i, outcome := range job.Outcomes {
		counts := contracts.TrialMissing
		if job.Open == nil || job.Open.Number != i+1 {
			attempt, err := integrity.Read(e, attempts, attemptID(job.Slot, i+1))
			if err != nil {
				return err
			}
			if !attempt.Late {
				counts = attempt.Outcome
			}
		}
		if err := integrity.Want(outcome == counts, "its outcome %d is not that attempt's", i+1); err != nil {
			return err
		}
	}
	return nil
}

// verifyReceipt replays the journal, as when it was received.
func verifyReceipt(e integrity.Exam, receipt contracts.LearningReceipt) error {
	slot := path.Dir(path.Dir(e.ID))
	job, errJob := integrity.Read(e, jobs, slot)
	enrollment, errPlan := integrity.Read(e, enrollments, slot)
	journal, errJournal := integrity.Read(e, journals, e.ID)
	attempt, errAttempt := integrity.Read(e, attempts, path.Dir(e.ID))
	if job.Open != nil && job.Open.Number == receipt.Attempt {
		attempt, errAttempt = *job.Open, nil
	}
	if err := cmp.Or(errJob, errPlan, errJournal, errAttempt); err != nil {
		return err
	}
	again, err := journal.Verify(enrollment.Plan, attempt, journal.Identity, receipt.ReceivedAt)
	again.Job, again.SafetyEvaluationRef, again.SafetyPending = job.ID, receipt.SafetyEvaluationRef, again.SafetyPending &&
		receipt.SafetyEvaluationRef == ""
	return cmp.Or(
		integrity.Want(err == nil && integrity.Same(again, receipt), "it is not what its journal shows"),
		integrity.Want(
			receipt.SafetyPending == (e.Rank != ""), "it is listed wrongly among the pending safety signals",
		),
	)
}

func verifyStanding(e integrity.Exam, record learning.Record) error {
	err := cmp.Or(
		e.Named(recordID(record.Procedure, record.Revision)),
		registry.NeedArtifact(e, record.Procedure, record.Revision),
	)
	if err != nil || record.Standing != contracts.StandingAdopted {
		return err
	}
	slot, errSlot := integrity.Read(e, slots, slotKey(record.Job))
	job, errJob := integrity.Read(e, jobs, slotID(slot))
	earned := job.Candidate == record.Revision && job.Decision != nil && job.Decision.Status == contracts.Improved
	return cmp.Or(
		errSlot, errJob, integrity.Want(earned, "it is adopted, and job %q did not find it better", record.Job),
	)
}

func verifyAlarm(e integrity.Exam, count int) error {
	pending, err := receipts.Scan(
		e.Ctx, e.Store,
		storage.Query{Index: storage.ByRank, Tenant: e.In.Tenant, Scope: e.In.Scope, Limit: math.MaxInt32},
	)
	signals := 0
	for _, receipt := range pending {
		job, errJob := integrity.Read(e, jobs, path.Dir(path.Dir(receipt.Key.ID)))
		if err = cmp.Or(err, errJob); job.Candidate.Hex() == e.ID {
			signals++
		}
	}
	return cmp.Or(
		err, integrity.Want(count == signals, "it counts %d pending safety signals, and there are %d", count, signals),
	)
}
