// Package trialstore keeps the learning runtime's records: registrations, jobs,
// attempts, journals, archives, and the standing of each revision.
package trialstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/learning"
	"github.com/qilbee-tools/platform/storage"
)

// The tables that the scheduler writes.
const (
	// States has one row for each scope. Its lease lets one scheduler at a time work on the scope.
	States    storage.Table[State]        = "learning_desk"
	Jobs      storage.Table[learning.Job] = "learning_job"
	Snapshots storage.Table[Archive]      = "learning_snapshot"
	// Standings gives a revision a rank once it has a review schedule.
	Standings storage.Table[learning.Record] = "learning_standing"
)

const (
	registrations storage.Table[registered] = "learning_registration"
	// identities says which scope has each registration's ID, across tenants.
	identities storage.Table[contracts.Namespace] = "learning_identity"
	// A job's records are keyed by its slot, and slots maps its ID to that.
	slots       storage.Table[int]                       = "learning_slot"
	enrollments storage.Table[learning.Enrollment]       = "learning_enrollment"
	attempts    storage.Table[contracts.LearningAttempt] = "learning_attempt"
	// A receipt has a rank while its safety signal is pending, and signalCounts counts those for each revision.
	receipts     storage.Table[contracts.LearningReceipt] = "learning_receipt"
	signalCounts storage.Table[int]                       = "learning_alarm"
	journals     storage.Table[learning.Journal]          = "learning_journal"
)

// Store is the records of one scope.
type Store struct {
	DB storage.Store
	In contracts.Namespace
}

// JobRow is a stored job.
type JobRow = storage.Row[learning.Job]

// JobAt finds a job by its slot.
func (s Store) JobAt(ctx context.Context, slot int) (JobRow, error) {
	return Jobs.Find(ctx, s.DB, s.In, slotID(slot))
}

// JobsAt leaves out a job that is damaged, so that the scope's others go on.
func (s Store) JobsAt(ctx context.Context, numbers []int) (rows []JobRow, err error) {
	for _, slot := range numbers {
		switch row, err := s.JobAt(ctx, slot); {
		case err == nil:
			rows = append(rows, row)
		case !errors.Is(err, storage.ErrCorrupt):
			return nil, err
		}
	}
	return rows, nil
}

// Job finds a job by its ID, hot or archived.
func (s Store) Job(ctx context.Context, id string) (JobRow, error) {
	slot, err := slots.Get(ctx, s.DB, s.In, hashedID(id))
	if err != nil || !slot.Exists() {
		return JobRow{}, cmp.Or(err, contracts.NotFound.Errorf("there is no learning job %.128q", id))
	}
	return s.JobAt(ctx, slot.Value)
}

// AddJob stages a new job with its cohort.
func (s Store) AddJob(tx *storage.Tx, job learning.Job, e learning.Enrollment) {
	slots.New(s.In, hashedID(job.ID), job.Slot).Put(tx)
	Jobs.New(s.In, slotID(job.Slot), job).Put(tx)
	enrollments.New(s.In, slotID(job.Slot), e).Put(tx)
}

// AddAttempt stages an attempt that has its outcome.
func (s Store) AddAttempt(tx *storage.Tx, slot int, attempt contracts.LearningAttempt) {
	attempts.New(s.In, attemptID(slot, attempt.Number), attempt).Put(tx)
}

// Enrollment loads a job's frozen cohort, and verifies it (S4).
func (s Store) Enrollment(ctx context.Context, job learning.Job) (learning.Enrollment, error) {
	row, err := enrollments.Find(ctx, s.DB, s.In, slotID(job.Slot))
	if err == nil && !learning.Digests(row.Value.Plan, job.Plan) {
		err = fmt.Errorf("%w: the plan of job %q", storage.ErrCorrupt, job.ID)
	}
	return row.Value, err
}

// Report gathers a job's attempts and receipts.
func (s Store) Report(ctx context.Context, job learning.Job) (contracts.LearningReport, error) {
	report := contracts.LearningReport{LearningJob: job}
	var err error
	if report.Attempts, err = scan(ctx, s, attempts, slotID(job.Slot)); err != nil {
		return report, err
	}
	if job.Open != nil && len(report.Attempts) < job.Open.Number {
		report.Attempts = append(report.Attempts, *job.Open)
	}
	report.Receipts, err = scan(ctx, s, receipts, slotID(job.Slot))
	return report, err
}

// Standing reads what trials have made of a revision. One that has had none is proposed.
func (s Store) Standing(
	ctx context.Context, name string, revision digest.Digest,
) (storage.Row[learning.Record], error) {
	row, err := Standings.Get(ctx, s.DB, s.In, standingID(name, revision))
	if !row.Exists() {
		row.Value = learning.Record{Procedure: name, Revision: revision, Standing: contracts.StandingProposed}
	}
	return row, err
}

// PutStanding stages a revision's next standing, and lists it for review once it has a schedule.
func PutStanding(tx *storage.Tx, row storage.Row[learning.Record], next learning.Record) {
	row.Value = next
	if next.Schedule != nil {
		row.Rank = row.Key.ID
	}
	row.Put(tx)
}

// Ranked selects the scope's standings that have a review schedule, or its receipts with a pending signal.
func (s Store) Ranked(limit int) storage.Query {
	return storage.Query{Index: storage.ByRank, Tenant: s.In.Tenant, Scope: s.In.Scope, Limit: limit}
}

// Audit stages an entry for an act of the runtime's own.
func (s Store) Audit(tx *storage.Tx, action, target string, detail map[string]string) {
	caller := contracts.Principal{Grant: contracts.Grant{Subject: "_learning"}}
	access.Permit{In: s.In, Caller: caller, Action: action}.Audit(tx, target, detail)
}

// scan reads every value whose ID is below parent.
func scan[T any](ctx context.Context, s Store, table storage.Table[T], parent string) (values []T, err error) {
	query := storage.Query{Tenant: s.In.Tenant, Scope: s.In.Scope, Prefix: parent + "/", Limit: math.MaxInt32}
	rows, err := table.Scan(ctx, s.DB, query)
	for _, row := range rows {
		values = append(values, row.Value)
	}
	return values, err
}

func hashedID(id string) string { return digest.Bytes([]byte(id)).Hex() }

func slotID(slot int) string { return fmt.Sprintf("%07d", slot) }

func attemptID(slot, number int) string { return fmt.Sprintf("%s/%04d", slotID(slot), number) }

func receiptID(slot, attempt int, sum digest.Digest) string {
	return attemptID(slot, attempt) + "/" + sum.Hex()
}

func standingID(procedure string, revision digest.Digest) string {
	return procedure + "/" + revision.Hex()
}
