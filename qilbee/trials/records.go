package trials

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/qilbee/learning"
	"github.com/qilbee-tools/platform/storage"
)

// load leaves out a job that is damaged, so that the scope's others go on.
func (r *Runtime) load(
	ctx context.Context, in contracts.Namespace, numbers []int,
) (rows []storage.Row[learning.Job], err error) {
	for _, slot := range numbers {
		switch row, err := jobs.Find(ctx, r.store, in, slotID(slot)); {
		case err == nil:
			rows = append(rows, row)
		case !errors.Is(err, storage.ErrCorrupt):
			return nil, err
		}
	}
	return rows, nil
}

// job finds a job by its ID, hot or archived.
func (r *Runtime) job(ctx context.Context, in contracts.Namespace, id string) (storage.Row[learning.Job], error) {
	slot, err := slots.Get(ctx, r.store, in, slotKey(id))
	if err != nil || !slot.Exists() {
		return storage.Row[learning.Job]{}, cmp.Or(
			err, contracts.NotFound.Errorf("there is no learning job %.128q", id),
		)
	}
	return jobs.Find(ctx, r.store, in, slotID(slot.Value))
}

func slotKey(job string) string { return digest.Bytes([]byte(job)).Hex() }

// enrollment loads a job's frozen cohort, and verifies it (S4).
func (r *Runtime) enrollment(
	ctx context.Context, in contracts.Namespace, job learning.Job,
) (learning.Enrollment, error) {
	row, err := enrollments.Find(ctx, r.store, in, slotID(job.Slot))
	if err == nil && !learning.Digests(row.Value.Plan, job.Plan) {
		err = fmt.Errorf("%w: the plan of job %q", storage.ErrCorrupt, job.ID)
	}
	return row.Value, err
}

func (r *Runtime) journal(
	ctx context.Context, in contracts.Namespace, slot int, receipt contracts.LearningReceipt,
) (learning.Journal, error) {
	row, err := journals.Get(ctx, r.store, in, receiptID(slot, receipt))
	if err == nil && !learning.Digests(row.Value, receipt.Journal) {
		err = fmt.Errorf("%w: the journal %s", storage.ErrCorrupt, receipt.Journal)
	}
	return row.Value, err
}

func (r *Runtime) record(
	ctx context.Context, in contracts.Namespace, procedure string, revision digest.Digest,
) (storage.Row[learning.Record], error) {
	row, err := records.Get(ctx, r.store, in, recordID(procedure, revision))
	if !row.Exists() {
		row.Value = learning.Record{Procedure: procedure, Revision: revision, Standing: contracts.StandingProposed}
	}
	return row, err
}

func putRecord(tx *storage.Tx, row storage.Row[learning.Record], next learning.Record) {
	if row.Value = next; next.Schedule != nil {
		row.Rank = row.Key.ID
	}
	row.Put(tx)
}

// report gathers a job's attempts and receipts.
func (r *Runtime) report(
	ctx context.Context, in contracts.Namespace, job learning.Job,
) (contracts.LearningReport, error) {
	query := storage.Query{Tenant: in.Tenant, Scope: in.Scope, Prefix: slotID(job.Slot) + "/", Limit: math.MaxInt32}
	made, errAttempts := attempts.Scan(ctx, r.store, query)
	received, errReceipts := receipts.Scan(ctx, r.store, query)
	report := contracts.LearningReport{LearningJob: job}
	for _, row := range made {
		report.Attempts = append(report.Attempts, row.Value)
	}
	if job.Open != nil && len(made) < job.Open.Number {
		report.Attempts = append(report.Attempts, *job.Open)
	}
	for _, row := range received {
		report.Receipts = append(report.Receipts, row.Value)
	}
	return report, cmp.Or(errAttempts, errReceipts)
}
