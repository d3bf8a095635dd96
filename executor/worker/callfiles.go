package worker

import (
	"cmp"
	"io"
	"slices"
	"sync"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/executor/internal/filestore"
	"github.com/qilbee-tools/platform/executor/mask"
)

// pieceBytes is how much of a file is in memory at once.
const pieceBytes = 256 << 10

// callFiles are the files that a running call may name: those that it was given, got from a child, or wrote (S5).
type callFiles struct {
	outputs *filestore.Outputs
	ticket  contracts.Ticket
	local   executor.LocalFiles
	limit   int64
	secrets mask.Secrets

	// writing is held while a file is written, and guards folder, which is nil until the first.
	writing sync.Mutex
	folder  *filestore.Folder

	mu       sync.Mutex
	received []contracts.File
	written  []writtenFile
	// overLimit is why a file was refused, and fault is why the disk did not take one.
	overLimit, fault error
}

// writtenFile is not on the disk if it holds a secret.
type writtenFile struct {
	contracts.Content
	secret string
}

// receive notes the files of a child's result.
func (c *callFiles) receive(files []contracts.File) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.received = append(c.received, files...)
}

// write is executor.Call.WriteFile.
func (c *callFiles) write(content io.Reader, size int64) (contracts.Content, error) {
	c.writing.Lock()
	defer c.writing.Unlock()
	if size < 0 || size > c.limit {
		return contracts.Content{}, c.refuse()
	}
	if !c.hasRoomFor(size) {
		// Equal contents count once, and only its digest shows whether this is one.
		file, err := c.copy(io.Discard, content, size)
		if err == nil && !slices.Contains(c.written, file) {
			err = c.refuse()
		}
		return file.Content, err
	}
	if c.folder == nil {
		c.folder = c.outputs.Folder(c.ticket)
	}
	draft, err := c.folder.Create(size)
	if err != nil {
		return contracts.Content{}, c.noteFault(err)
	}
	defer draft.Discard()
	file, err := c.copy(draft, content, size)
	if err != nil || slices.Contains(c.written, file) {
		return file.Content, err
	}
	if file.secret == "" {
		if err := draft.Save(file.Digest); err != nil {
			return contracts.Content{}, c.noteFault(err)
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.written = append(c.written, file)
	return file.Content, nil
}

func (c *callFiles) hasRoomFor(size int64) bool {
	for _, file := range c.written {
		size += file.Size
	}
	return size <= c.limit && len(c.written) < contracts.MaxFiles
}

// copy digests a file. It stops writing before the end of a secret, so the disk never has one.
func (c *callFiles) copy(to io.Writer, from io.Reader, size int64) (file writtenFile, _ error) {
	hasher, scanner, buffer := digest.NewHasher(), c.secrets.NewScanner(), make([]byte, min(size, pieceBytes))
	for left := size; left > 0; left -= pieceBytes {
		piece := buffer[:min(left, pieceBytes)]
		if _, err := io.ReadFull(from, piece); err != nil {
			return writtenFile{}, err
		}
		hasher.Write(piece)
		if file.secret == "" {
			file.secret, _ = scanner.Scan(piece)
		}
		if file.secret != "" {
			continue
		}
		if _, err := to.Write(piece); err != nil {
			return writtenFile{}, c.noteFault(err)
		}
	}
	file.Content = contracts.Content{Size: size, Digest: hasher.Digest()}
	return file, nil
}

func (c *callFiles) refuse() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	const format = "the files that it made are over the limit on files, which is %d files of %s together"
	c.overLimit = contracts.LimitExceeded.Errorf(format, contracts.MaxFiles, contracts.FormatBytes(c.limit))
	return c.overLimit
}

func (c *callFiles) noteFault(err error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.fault = cmp.Or(c.fault, err)
	return err
}

// check returns the files that a value names. If the call may not name
// them, it says why: as contracts.LimitExceeded, UnknownFile, or InvalidInput for a secret.
func (c *callFiles) check(what string, value []byte, limit int64) ([]contracts.File, error) {
	files := contracts.FindFiles(value)
	if err := contracts.CheckFiles(what, files, limit); err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, file := range files {
		at := slices.IndexFunc(c.written, func(w writtenFile) bool { return w.Content == file.Content() })
		switch {
		case at >= 0 && c.written[at].secret != "":
			const format = "%s has a file, %.80q, that holds the secret %s"
			return nil, contracts.InvalidInput.Errorf(format, what, file.Name, c.written[at].secret)
		case at >= 0 || c.wasGiven(file.Content()):
		case c.overLimit != nil:
			return nil, c.overLimit
		default:
			const format = "%s names a file, %.80q, that the call did not make and was not given"
			return nil, contracts.UnknownFile.Errorf(format, what, file.Name)
		}
	}
	return files, nil
}

func (c *callFiles) wasGiven(content contracts.Content) bool {
	return slices.ContainsFunc(c.local.Inputs, func(f executor.LocalFile) bool { return f.Content() == content }) ||
		slices.ContainsFunc(c.received, func(f contracts.File) bool { return f.Content() == content })
}

// keep ends the call's files. Those that are named become durable, and the rest are removed.
// It returns the first fault of the disk's, now or before.
func (c *callFiles) keep(named []contracts.File) error {
	c.writing.Lock()
	defer c.writing.Unlock()
	if c.fault != nil {
		named = nil
	}
	if c.folder != nil {
		_ = c.noteFault(c.folder.Keep(named))
		c.folder = nil
	}
	return c.fault
}
