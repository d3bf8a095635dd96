package filestore

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
)

// draftName is that of the file being written, which no digest can spell.
const draftName = "draft"

// Folder has the files that one running operation writes, one at a time. It is not safe for concurrent use.
type Folder struct {
	outputs         *Outputs
	operation, path string
	saved           []digest.Digest
}

// Folder returns that of an operation. It is made with its first file, and must be ended with Keep.
func (o *Outputs) Folder(ticket contracts.Ticket) *Folder {
	return &Folder{outputs: o, operation: ticket.Operation, path: o.folder(ticket)}
}

// Draft is a file that is being written.
type Draft struct {
	folder  *Folder
	file    *os.File
	written int64
}

// Create starts a file of some size.
func (f *Folder) Create(size int64) (*Draft, error) {
	if err := os.MkdirAll(f.path, 0o700); err != nil {
		return nil, err
	}
	if free, err := room(f.path); err != nil || size > free {
		return nil, errors.Join(err, syscall.ENOSPC)
	}
	file, err := os.OpenFile(filepath.Join(f.path, draftName), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	return &Draft{folder: f, file: file}, err
}

// Write has the disk start on each part of a large file at once, which leaves Keep little to wait for.
func (d *Draft) Write(piece []byte) (int, error) {
	const partBytes = 8 << 20
	n, err := d.file.Write(piece)
	before := d.written / partBytes
	d.written += int64(n)
	if d.written/partBytes > before {
		_ = unix.SyncFileRange(int(d.file.Fd()), before*partBytes, partBytes, unix.SYNC_FILE_RANGE_WRITE)
	}
	return n, err
}

// Save names the file by its digest, and so lets it be read.
func (d *Draft) Save(sum digest.Digest) error {
	if err := d.file.Close(); err != nil {
		return err
	}
	if err := os.Rename(d.file.Name(), filepath.Join(d.folder.path, sum.Hex())); err != nil {
		return err
	}
	d.folder.saved = append(d.folder.saved, sum)
	return nil
}

// Discard removes the file, unless it has been saved.
func (d *Draft) Discard() {
	d.file.Close()
	_ = os.Remove(d.file.Name())
}

// Keep makes those of its files that a result names durable, and removes the rest. If it fails, it keeps none.
func (f *Folder) Keep(named []contracts.File) error {
	isNamed := func(sum digest.Digest) bool {
		return slices.ContainsFunc(named, func(file contracts.File) bool { return file.Digest == sum })
	}
	if !slices.ContainsFunc(f.saved, isNamed) {
		return os.RemoveAll(f.path)
	}
	var err error
	for _, sum := range f.saved {
		if path := filepath.Join(f.path, sum.Hex()); isNamed(sum) {
			err = errors.Join(err, flush(path))
		} else {
			err = errors.Join(err, os.Remove(path))
		}
	}
	if err = errors.Join(err, flush(f.path), flush(f.outputs.dir), flush(filepath.Dir(f.outputs.dir))); err != nil {
		return errors.Join(err, os.RemoveAll(f.path))
	}
	f.outputs.kept.Store(f.operation, f.path)
	return nil
}
