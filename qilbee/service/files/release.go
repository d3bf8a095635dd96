package files

import (
	"context"
	"errors"
	"path"
	"strings"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/qilbee/service/filequota"
	"github.com/qilbee-tools/platform/storage"
	"github.com/qilbee-tools/platform/storage/lease"
)

// releases are jobs, since a holder may have more holds than one commit can end.
const releases storage.Table[release] = "file_release"

const holdsPerPage = 100

// release ends the holds whose IDs have a prefix, unless they were made or renewed after a time. It is zero once done.
type release struct {
	Prefix string `json:"prefix,omitzero"`
	// Until is zero for a call, which nothing renews once it is erased, whatever the servers' clocks say.
	Until time.Time `json:"until,omitzero"`
	// Uploads, if set, also ends the uploads from up to then by which those holds' makers got the files.
	Uploads time.Time `json:"uploads,omitzero"`
}

// Release stages the end of a holder's holds, and reports whether it has any. The uploads
// that gave it those files go too, unless they were made after a time, and so for another use.
func (h Holds) Release(ctx context.Context, tx *storage.Tx, holder Holder, uploadsUntil time.Time) (bool, error) {
	r := release{Prefix: holder.prefix(), Uploads: uploadsUntil}
	if holder.kind != calls && holder.kind != hiddenCalls {
		r.Until = tx.Now
	}
	query := storage.Query{Tenant: h.In.Tenant, Scope: h.In.Scope, Prefix: r.Prefix, Limit: holdsPerPage}
	for {
		rows, err := holds.Salvage(ctx, h.Store, query)
		for _, row := range rows {
			if row.Rank != "" {
				h.stageRelease(tx, r)
				return true, nil
			}
			query.After = row.Key.ID
		}
		if len(rows) < query.Limit {
			return false, err
		}
	}
}

// ReleaseAll stages the end of every upload and case's hold, and of those of each call that keeps
// does not want. It does one page, and returns where to go on, or "" at the end, and whether that had any of cases.
func (h Holds) ReleaseAll(
	ctx context.Context, tx *storage.Tx, after string, keeps func(call string) (bool, error),
) (next string, ofCases bool, _ error) {
	query := storage.Query{Tenant: h.In.Tenant, Scope: h.In.Scope, After: after, Limit: holdsPerPage}
	rows, err := holds.Salvage(ctx, h.Store, query)
	if err != nil {
		return "", false, err
	}
	for _, row := range rows {
		kind, rest, _ := strings.Cut(row.Key.ID, "/")
		kept := row.Rank == ""
		switch kind += "/"; {
		case kept || kind == tools:
			continue
		case kind == calls || kind == hiddenCalls:
			if kept, err = keeps(path.Dir(rest)); err != nil {
				return "", false, err
			}
		}
		if !kept {
			h.stageRelease(tx, release{Prefix: row.Key.ID, Until: tx.Now})
			ofCases = ofCases || kind == cases || kind == hiddenCases
		}
	}
	if len(rows) == query.Limit {
		next = rows[len(rows)-1].Key.ID
	}
	return next, ofCases, nil
}

func (h Holds) stageRelease(tx *storage.Tx, r release) {
	job := releases.New(h.In, storage.NewID(), r)
	job.Due, job.Rank = tx.Now, removalRank(h.In, tx.Now)
	job.Put(tx)
}

// Removing reports whether a release, an upload or a removal that began before a rank of the store's clock is unfinished.
// A damaged one never finishes, and is returned as an error if there is no other.
func (h Holds) Removing(ctx context.Context, before string) (bool, error) {
	query := storage.Query{Index: storage.ByRank, Prefix: removalPrefix(h.In), Limit: holdsPerPage}
	// Releases first, since they hand their work on to blobs.
	releasing, errReleases := anyBefore(ctx, h.Store, releases, h.In, query, before)
	if releasing || errors.Is(errReleases, storage.ErrUnavailable) {
		return releasing, errReleases
	}
	removing, errBlobs := anyBefore(ctx, h.Store, blobs, everywhere, query, before)
	if removing || errBlobs != nil {
		return removing, errBlobs
	}
	return false, errReleases
}

func anyBefore[T any](
	ctx context.Context, store storage.Store, table storage.Table[T], in contracts.Namespace,
	query storage.Query, before string,
) (bool, error) {
	query.Tenant, query.Scope = in.Tenant, in.Scope
	rows, err := table.Salvage(ctx, store, query)
	for _, row := range rows {
		if row.Rank >= query.Prefix+before {
			break
		}
		if row.Damage == nil {
			return true, nil
		}
		err = row.Damage
	}
	return false, err
}

func (s Service) release(ctx context.Context, job *lease.Lease[release]) error {
	r, key, rank := job.Row.Value, job.Row.Key, job.Row.Rank
	in := contracts.Namespace{Tenant: key.Tenant, Scope: key.Scope}
	if rank == "" { // an upload has expired
		rank = removalRank(in, r.Until)
	}
	query := storage.Query{Tenant: in.Tenant, Scope: in.Scope, Prefix: r.Prefix, Limit: holdsPerPage}
	for r.Prefix != "" {
		rows, err := holds.Salvage(ctx, s.Gate.Store, query)
		if err != nil {
			return err
		}
		for _, row := range rows {
			sum := digest.Digest(digest.Prefix + path.Base(row.Key.ID))
			if err := s.In(in).end(ctx, row.Key.ID, sum, r); err != nil {
				return err
			}
			// Even for a hold that had ended, since a server may have died in between.
			if err := s.dropIfUnheld(ctx, in, sum, rank); err != nil {
				return err
			}
			query.After = row.Key.ID
		}
		if len(rows) < query.Limit {
			break
		}
		if err := job.Renew(ctx); err != nil {
			return err
		}
	}
	return finish(ctx, job, release{})
}

// end ends a hold, and the upload behind it, as far as a release reaches them.
func (h Holds) end(ctx context.Context, id string, sum digest.Digest, r release) error {
	return storage.Transact(ctx, h.Store, func(tx *storage.Tx) error {
		ended, err := h.stageEnd(ctx, tx, id, r.Until)
		if err == nil && ended.By != "" && !r.Uploads.IsZero() {
			_, err = h.stageEnd(ctx, tx, uploadBy(ended.By).holdID(sum), r.Uploads)
		}
		return err
	})
}

// stageEnd returns the hold as it was, or a zero one if it stays.
func (h Holds) stageEnd(ctx context.Context, tx *storage.Tx, id string, until time.Time) (hold, error) {
	row, err := holds.SalvageOne(ctx, h.Store, h.In, id)
	was := row.Value
	if err != nil || row.Rank == "" || (!until.IsZero() && was.At.After(until)) {
		return hold{}, err
	}
	row.Value, row.Rank = hold{}, ""
	row.Put(tx)
	return was, nil
}

// dropIfUnheld takes a file out of its tenant's total once it has no hold that counts, and removes it once it has none.
func (s Service) dropIfUnheld(ctx context.Context, in contracts.Namespace, sum digest.Digest, rank string) error {
	return storage.Transact(ctx, s.Gate.Store, func(tx *storage.Tx) error {
		// The record is read first, so that the commit fails if a hold comes with its bytes after the scan.
		file, err := records.SalvageOne(ctx, s.Gate.Store, in, sum.Hex())
		was := file.Value
		if err != nil || was.Blob == "" {
			return err
		}
		held, err := s.In(in).findReadable(ctx, Reader{""}, sum)
		if err != nil {
			return err
		}
		if held.Exists() {
			held, err = s.In(in).findReadable(ctx, counted, sum)
			file.Value.Counted = was.Counted && held.Exists()
		} else {
			file.Value = record{}
			err = s.stageRemoval(ctx, tx, was.Blob, rank)
		}
		if err != nil || file.Value == was {
			return err
		}
		file.Put(tx)
		if !was.Counted {
			return nil
		}
		return filequota.Add(ctx, s.Gate.Store, tx, in.Tenant, -was.Size)
	})
}
