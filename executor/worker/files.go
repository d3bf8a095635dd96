package worker

import (
	"context"
	"errors"
	"io"
	"path/filepath"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/executor/internal/filestore"
)

// openFiles sets up the stores of files, with nothing in them but the files of results that the journal still has.
func (w *Worker) openFiles(ctx context.Context, dir string) (err error) {
	w.staged = filestore.NewStaged(filepath.Join(dir, "staged"))
	if err := w.staged.Wipe(); err != nil {
		w.log.ErrorContext(ctx, "remove the staged files", "error", err) // calls without files can still run
	}
	unacknowledged := func() (all []contracts.Ticket, err error) {
		for after := ""; ; after = all[len(all)-1].Operation {
			page, err := w.journal.Unacknowledged(ctx, after)
			if err != nil || len(page) == 0 {
				return all, err
			}
			all = append(all, page...)
		}
	}
	namesFiles := func(ticket contracts.Ticket) (bool, error) {
		report, err := w.journal.Report(ctx, ticket)
		return len(report.Result.Files) > 0, err
	}
	w.outputs, err = filestore.OpenOutputs(filepath.Join(dir, "outputs"), unacknowledged, namesFiles)
	return err
}

// Stage implements executor.FileStore.
func (w *Worker) Stage(_ context.Context, staging executor.Staging) ([]digest.Digest, error) {
	return w.staged.Stage(staging)
}

// PutFile implements executor.FileStore.
func (w *Worker) PutFile(ctx context.Context, operation string, file contracts.Content, content io.Reader) error {
	return w.staged.Put(ctx, operation, file, content)
}

// OpenFile implements executor.FileStore.
func (w *Worker) OpenFile(_ context.Context, query executor.FileQuery) (io.ReadCloser, error) {
	file, err := w.outputs.Open(query.Ticket, query.Digest)
	if err != nil {
		return nil, err
	}
	return file, nil
}

// dropFiles follows an acknowledgement. The journal ignores that of an operation which has not ended, and so does this.
func (w *Worker) dropFiles(ctx context.Context, operations []string) (err error) {
	w.staged.Release(operations...)
	for _, operation := range operations {
		if !w.outputs.Has(operation) {
			continue
		}
		acknowledged, errAsk := w.journal.Acknowledged(ctx, operation)
		err = errors.Join(err, errAsk)
		if acknowledged {
			err = errors.Join(err, w.outputs.Remove(operation))
		}
	}
	return err
}

// useFiles finds the files that a dispatch names, and keeps them until done. Otherwise it says why it cannot start.
func (w *Worker) useFiles(d executor.Dispatch) (_ executor.LocalFiles, done func(), _ contracts.FailureCode, _ error) {
	inputs, data := contracts.FindFiles(d.Input), d.Artifact.Files.List()
	if err := contracts.CheckFiles("the input", inputs, d.Profile.Limits.Files()); err != nil {
		return executor.LocalFiles{}, nil, contracts.FailInputMismatch, err
	}
	if err := checkData(data); err != nil {
		return executor.LocalFiles{}, nil, contracts.FailArtifactMismatch, err
	}
	local, done, err := w.staged.Use(d.Artifact.Tenant, d.Ticket.Operation, inputs, data)
	return local, done, contracts.FailFiles, err
}

// useData is useFiles for a describe.
func (w *Worker) useData(r executor.DescribeRequest) (_ executor.LocalFiles, done func(), _ error) {
	data := r.Files.List()
	if err := checkData(data); err != nil {
		return executor.LocalFiles{}, nil, err
	}
	return w.staged.Use(r.Tenant, r.Staged, nil, data)
}

func checkData(data []contracts.File) error {
	for _, file := range data {
		if !filepath.IsLocal(file.Name) || filepath.Clean(file.Name) != file.Name || file.Name == "." {
			return contracts.InvalidSource.Errorf("the data file %.80q is not inside the tool's folder", file.Name)
		}
	}
	return contracts.CheckFiles("the tool", data, contracts.MaxDataBytes)
}
