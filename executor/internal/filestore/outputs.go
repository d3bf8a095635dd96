package filestore

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
)

// Outputs has the files that operations wrote, each under its digest in a
// folder that is named after the operation's ticket. It is safe for concurrent use.
type Outputs struct {
	dir string
	// kept has the folder of each operation whose result names files, by the operation's name.
	kept sync.Map
	// reading has the paths that are open.
	reading sync.Map
}

// OpenOutputs takes up what an earlier process left in dir. Of that, it keeps only the files of the tickets that
// unacknowledged gives and whose results name any. A crash may have come at any step, so the journal decides.
func OpenOutputs(
	dir string, unacknowledged func() ([]contracts.Ticket, error), namesFiles func(contracts.Ticket) (bool, error),
) (*Outputs, error) {
	o := &Outputs{dir: dir}
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) || (err == nil && len(entries) == 0) {
		return o, nil
	}
	tickets, errList := unacknowledged()
	if err := errors.Join(err, errList); err != nil {
		return nil, err
	}
	owners := map[string]contracts.Ticket{}
	for _, ticket := range tickets {
		owners[o.folder(ticket)] = ticket
	}
	for _, entry := range entries {
		folder := filepath.Join(dir, entry.Name())
		ticket, keep := owners[folder]
		if keep {
			if keep, err = namesFiles(ticket); err != nil {
				return nil, err
			}
		}
		if keep {
			o.kept.Store(ticket.Operation, folder)
		} else if err := os.RemoveAll(folder); err != nil {
			return nil, err
		}
	}
	return o, nil
}

func (o *Outputs) folder(ticket contracts.Ticket) string {
	sum, _ := digest.Of(ticket) // a ticket has come as JSON, or is in the journal as that
	return filepath.Join(o.dir, sum.Hex())
}

// Has reports whether it keeps files for an operation's result.
func (o *Outputs) Has(operation string) bool {
	_, found := o.kept.Load(operation)
	return found
}

// Remove removes the files of an operation's result.
func (o *Outputs) Remove(operation string) error {
	folder, found := o.kept.Load(operation)
	if !found {
		return nil
	}
	if err := os.RemoveAll(fmt.Sprint(folder)); err != nil {
		return err
	}
	o.kept.Delete(operation)
	return nil
}

// Open is executor.FileStore's OpenFile.
func (o *Outputs) Open(ticket contracts.Ticket, sum digest.Digest) (*Reader, error) {
	if !sum.Valid() {
		return nil, noSuchFile()
	}
	path := filepath.Join(o.folder(ticket), sum.Hex())
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, noSuchFile()
	} else if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	if _, taken := o.reading.LoadOrStore(path, true); taken {
		file.Close()
		return nil, contracts.Overloaded.Retryf("the file is being read already")
	}
	return &Reader{file: file, left: info.Size(), done: sync.OnceFunc(func() { o.reading.Delete(path) })}, nil
}

func noSuchFile() error {
	return contracts.NotFound.Errorf("the executor has no such file of this operation")
}

// Reader reads a file that an operation wrote.
type Reader struct {
	file *os.File
	left int64
	done func()
}

// Len is how many bytes are left.
func (r *Reader) Len() int64 { return r.left }

// Read lets the next reader in before it gives the last bytes, so whoever has those is never refused a second try.
func (r *Reader) Read(buffer []byte) (int, error) {
	n, err := r.file.Read(buffer)
	r.left -= int64(n)
	if r.left == 0 {
		r.done()
	}
	return n, err
}

// Close implements io.Closer.
func (r *Reader) Close() error {
	r.done()
	return r.file.Close()
}
