package trialstore

import (
	"math"
	"path"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/qilbee/integrity"
	"github.com/qilbee-tools/platform/qilbee/learning"
	"github.com/qilbee-tools/platform/qilbee/service/registry"
)

// RecordKinds are this package's records, for integrity.Check.
func RecordKinds() []integrity.Kind {
	return []integrity.Kind{
		integrity.Of(registrations, func(e integrity.Exam, r registered) {
			e.Within(r.In)
			integrity.Need(e.At(contracts.Namespace{}), identities, hashedID(r.Registration.ID))
			integrity.Need(e, States, "")
		}),
		integrity.Of(identities, func(e integrity.Exam, in contracts.Namespace) {
			e.Named(hashedID(integrity.Read(e.At(in), registrations, "").Registration.ID))
		}),
		integrity.Of(States, func(e integrity.Exam, d State) {
			integrity.Need(e, registrations, "")
			for _, slot := range append(d.Hot, d.Retained) {
				if slot != 0 {
					integrity.Need(e, Jobs, slotID(slot))
				}
			}
		}),
		integrity.Of(slots, func(e integrity.Exam, slot int) {
			e.Named(hashedID(integrity.Read(e, Jobs, slotID(slot)).ID))
		}),
		integrity.Of(Jobs, verifyJob),
		integrity.Of(enrollments, func(e integrity.Exam, enrollment learning.Enrollment) {
			job := integrity.Read(e, Jobs, e.ID)
			e.Want(learning.Digests(enrollment.Plan, job.Plan), "its plan does not have the digest %q", job.Plan)
		}),
		integrity.Of(attempts, func(e integrity.Exam, attempt contracts.LearningAttempt) {
			e.Named(attemptID(integrity.Read(e, Jobs, path.Dir(e.ID)).Slot, attempt.Number))
			receipt := integrity.Read(e, receipts, e.ID+"/"+attempt.Journal.Hex())
			e.Want(attempt.Outcome == receipt.Outcome, "its outcome is not its journal's")
		}),
		integrity.Of(receipts, verifyReceipt),
		integrity.Of(journals, func(e integrity.Exam, journal learning.Journal) {
			sum := digest.Prefix + digest.Digest(path.Base(e.ID))
			e.Want(learning.Digests(journal, sum), "its content does not have the digest %q", sum)
			integrity.Need(e, receipts, e.ID)
		}),
		integrity.Of(Snapshots, func(e integrity.Exam, s Archive) {
			job := integrity.Read(e, Jobs, e.ID)
			integrity.Digests(e, s.Snapshot, s.Digest)
			e.Want(job.Snapshot == "" || job.Snapshot == s.Digest, "it is not the one that its job was archived with")
		}),
		integrity.Of(Standings, verifyStanding),
		integrity.Of(signalCounts, verifySignalCount),
	}
}

func verifyJob(e integrity.Exam, job learning.Job) {
	e.Named(slotID(job.Slot))
	enrollment := integrity.Read(e, enrollments, e.ID)
	integrity.Need(e, slots, hashedID(job.ID))
	registry.NeedArtifact(e, job.Procedure, job.Candidate)
	verifyOutcomes(e, job)
	if job.Snapshot != "" {
		integrity.Need(e, Snapshots, e.ID)
	}
	// A safety failure comes from a signal, and not from the outcomes.
	if e.Failed() || job.Decision == nil || job.Decision.Status == contracts.SafetyFailure {
		return
	}
	again, err := enrollment.Plan.Comparison(job).Judge(learning.Arms(job))
	e.Check(err)
	e.Want(again.Status == job.Decision.Status, "its outcomes give the verdict %s", again.Status)
}

func verifyOutcomes(e integrity.Exam, job learning.Job) {
	for i, outcome := range job.Outcomes {
		counts := contracts.TrialMissing
		if job.Open == nil || job.Open.Number != i+1 {
			if attempt := integrity.Read(e, attempts, attemptID(job.Slot, i+1)); !attempt.Late {
				counts = attempt.Outcome
			}
		}
		e.Want(outcome == counts, "its outcome %d is not that attempt's", i+1)
	}
}

// verifyReceipt replays the journal, as when it was received.
func verifyReceipt(e integrity.Exam, receipt contracts.LearningReceipt) {
	slot := path.Dir(path.Dir(e.ID))
	job := integrity.Read(e, Jobs, slot)
	enrollment := integrity.Read(e, enrollments, slot)
	journal := integrity.Read(e, journals, e.ID)
	attempt := job.Open
	if attempt == nil || attempt.Number != receipt.Attempt {
		attempt = new(integrity.Read(e, attempts, path.Dir(e.ID)))
	}
	if e.Failed() {
		return
	}
	again, err := journal.Verify(enrollment.Plan, *attempt, journal.Identity, receipt.ReceivedAt)
	again.Job, again.SafetyEvaluationRef = job.ID, receipt.SafetyEvaluationRef
	again.SafetyPending = again.SafetyPending && receipt.SafetyEvaluationRef == ""
	e.Want(err == nil && integrity.Same(again, receipt), "it is not what its journal shows")
	e.Want(receipt.SafetyPending == (e.Rank != ""), "it is listed wrongly among the pending safety signals")
}

func verifyStanding(e integrity.Exam, record learning.Record) {
	e.Named(standingID(record.Procedure, record.Revision))
	registry.NeedArtifact(e, record.Procedure, record.Revision)
	if record.Standing != contracts.StandingAdopted {
		return
	}
	job := integrity.Read(e, Jobs, slotID(integrity.Read(e, slots, hashedID(record.Job))))
	earned := job.Candidate == record.Revision && job.Decision != nil && job.Decision.Status == contracts.Improved
	e.Want(earned, "it is adopted, and job %q did not find it better", record.Job)
}

func verifySignalCount(e integrity.Exam, count int) {
	pending, err := Store{e.Store, e.In}.PendingSignals(e.Ctx, math.MaxInt32)
	e.Check(err)
	signals := 0
	for _, receipt := range pending {
		if integrity.Read(e, Jobs, path.Dir(path.Dir(receipt.Key.ID))).Candidate.Hex() == e.ID {
			signals++
		}
	}
	e.Want(count == signals, "it counts %d pending safety signals, and there are %d", count, signals)
}
