package files

import (
	"context"
	"fmt"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/storage"
)

// holds have a rank until they end.
const holds storage.Table[hold] = "file_hold"

// hold is zero once it has ended.
type hold struct {
	At time.Time `json:"at,omitzero"`
	By string    `json:"by,omitzero"`
}

// Holds reads and stages the holds of one scope, for services that have authorised their caller.
//
// A new hold either writes the file's record, or guards a hold that has not ended. So a file that is found
// to have no holds gains none unless its record changes, and calls that name one file write no common record.
type Holds struct {
	Store storage.Store
	In    contracts.Namespace
}

// Check refuses files that a reader may not read, exactly as it does those that are not stored.
func (h Holds) Check(ctx context.Context, reader Reader, files []contracts.File) error {
	_, err := h.findGranting(ctx, reader, files)
	return err
}

// Stage is Check, and gives the files to a holder.
func (h Holds) Stage(ctx context.Context, tx *storage.Tx, reader Reader, holder Holder, files []contracts.File) error {
	granting, err := h.findGranting(ctx, reader, files)
	if err != nil {
		return err
	}
	for sum, found := range granting {
		switch {
		case found.hold.Key.ID == holder.holdID(sum):
			put(tx, found.hold, holder, sum)
			continue
		case holder.kind == tools: // HoldCases may renew that hold before every attempt to commit the push
			found.file.Put(tx)
		default:
			found.hold.Guard(tx)
		}
		if err := h.stageOne(ctx, tx, holder, sum); err != nil {
			return err
		}
	}
	return nil
}

func (h Holds) stageOne(ctx context.Context, tx *storage.Tx, holder Holder, sum digest.Digest) error {
	row, err := holds.SalvageOne(ctx, h.Store, h.In, holder.holdID(sum))
	put(tx, row.Row, holder, sum)
	return err
}

// put renews a hold that exists, so that no release from before now ends it.
func put(tx *storage.Tx, row storage.Row[hold], holder Holder, sum digest.Digest) {
	row.Value, row.Rank = hold{tx.Now, holder.by}, holder.rank(sum)
	row.Put(tx)
}

// Lacking returns the contents of those files which a holder does not have.
func (h Holds) Lacking(
	ctx context.Context, holder Holder, files []contracts.File,
) (lacking []contracts.Content, _ error) {
	for _, file := range contracts.Contents(files) {
		row, err := holds.SalvageOne(ctx, h.Store, h.In, holder.holdID(file.Digest))
		if err != nil {
			return nil, err
		}
		if row.Rank == "" {
			lacking = append(lacking, file)
		}
	}
	return lacking, nil
}

// granted is a file's record, and a hold through which a reader may read it.
type granted struct {
	file storage.Row[record]
	hold storage.Row[hold]
}

func (h Holds) findGranting(
	ctx context.Context, reader Reader, files []contracts.File,
) (map[digest.Digest]granted, error) {
	granting := map[digest.Digest]granted{}
	for _, file := range files {
		source, err := h.findReadable(ctx, reader, file.Digest)
		if err != nil {
			return nil, err
		}
		stored, err := records.Get(ctx, h.Store, h.In, file.Digest.Hex())
		switch {
		case err != nil:
			return nil, err
		case !source.Exists() || stored.Value.Blob == "":
			const format = "the file %.80q, %s, is not one that this key may read in the scope %q: upload it first"
			return nil, contracts.UnknownFile.Errorf(format, file.Name, file.Digest, h.In.Scope)
		case stored.Value.Size != file.Size:
			const format = "the file %.80q has %d bytes, and not %d"
			return nil, contracts.InvalidInput.Errorf(format, file.Name, stored.Value.Size, file.Size)
		}
		granting[file.Digest] = granted{stored, source}
	}
	return granting, nil
}

// findReadable returns a row that does not Exist if the reader may read through no hold.
func (h Holds) findReadable(ctx context.Context, reader Reader, sum digest.Digest) (storage.Row[hold], error) {
	for _, prefix := range reader {
		query := storage.Query{Index: storage.ByRank, Tenant: h.In.Tenant, Scope: h.In.Scope, Limit: 1}
		query.Prefix = sum.Hex() + "/" + prefix
		rows, err := holds.Salvage(ctx, h.Store, query)
		if err != nil {
			return storage.Row[hold]{}, err
		}
		if len(rows) > 0 {
			return rows[0].Row, nil
		}
	}
	return storage.Row[hold]{}, nil
}

// CheckCases is Check for the inputs of some cases. It also refuses a file that is known
// to be damaged, since by the time that a case runs, there is nobody to ask for it again.
func (h Holds) CheckCases(ctx context.Context, key contracts.Grant, given []contracts.Case) error {
	checked := map[contracts.File]bool{}
	for i, c := range given {
		for _, file := range contracts.FindFiles(c.Input) {
			if checked[file] {
				continue
			}
			granting, err := h.findGranting(ctx, ReaderOf(key), []contracts.File{file})
			if granting[file.Digest].file.Value.Damaged {
				err = refuseDamaged(file.Digest)
			}
			if err != nil {
				return contracts.Wrap(err, fmt.Sprintf("case %d", i+1))
			}
			checked[file] = true
		}
	}
	return nil
}

// HoldCases is CheckCases, and gives the cases their files. A suite may name more than one commit can take,
// so it makes commits of its own: call it just before the cases are stored, once nothing else would refuse them.
func (h Holds) HoldCases(ctx context.Context, key contracts.Grant, given []contracts.Case) error {
	if err := h.CheckCases(ctx, key, given); err != nil {
		return err
	}
	for _, c := range given {
		files := contracts.FindFiles(c.Input)
		if len(files) == 0 {
			continue
		}
		input, err := digest.JSON(c.Input)
		if err != nil {
			return err
		}
		holder := CaseHolder(input, c.Hidden)
		holder.by = key.Subject
		stage := func(tx *storage.Tx) error { return h.Stage(ctx, tx, ReaderOf(key), holder, files) }
		if err := storage.Transact(ctx, h.Store, stage); err != nil {
			return err
		}
	}
	return nil
}
