package filestore

import (
	"context"
	"errors"
	"io"
	"os"
	"syscall"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/internal/transfer"
)

// hold is one operation's claim on some staged files. It lasts while it is in use, and then until its lease ends.
type hold struct {
	tenant, operation string
	files             map[contracts.Content]*stagedFile
	users             int
	// released is set once it gets no further lease.
	released bool
	expires  time.Time
	expiry   *time.Timer
}

// renew starts a new lease for an operation's hold, which it makes if need be.
func (s *Staged) renew(tenant, operation string) *hold {
	h := s.holds[operation]
	if h == nil {
		h = &hold{tenant: tenant, operation: operation, files: map[contracts.Content]*stagedFile{}}
		h.expiry = time.AfterFunc(executor.StagingLease, func() { s.expire(h) })
		s.holds[operation] = h
	}
	h.expires = time.Now().Add(executor.StagingLease)
	h.expiry.Reset(executor.StagingLease)
	return h
}

func (s *Staged) expire(h *hold) {
	s.mu.Lock()
	defer s.unlock()
	if s.holds[h.operation] == h && h.users == 0 && !time.Now().Before(h.expires) {
		s.release(h)
	}
}

// Release gives up some operations' files at once, or for one that is using them, as soon as it is done.
func (s *Staged) Release(operations ...string) {
	s.mu.Lock()
	defer s.unlock()
	for _, operation := range operations {
		if h := s.holds[operation]; h != nil {
			s.release(h)
		}
	}
}

func (s *Staged) release(h *hold) {
	h.released = true
	if h.users > 0 {
		return
	}
	h.expiry.Stop()
	delete(s.holds, h.operation)
	for _, file := range h.files {
		s.letGo(file)
	}
}

// done ends one use of a hold.
func (s *Staged) done(h *hold) {
	s.mu.Lock()
	defer s.unlock()
	h.users--
	if h.released {
		s.release(h)
	} else {
		s.renew(h.tenant, h.operation)
	}
}

// Use finds files that have been staged for an operation, and keeps them until done.
func (s *Staged) Use(tenant, operation string, inputs, data []contracts.File) (
	local executor.LocalFiles, done func(), err error,
) {
	if len(inputs)+len(data) == 0 {
		return local, func() {}, nil
	}
	s.mu.Lock()
	defer s.unlock()
	h := s.holds[operation]
	find := func(files []contracts.File) (found []executor.LocalFile) {
		for _, file := range files {
			if h == nil || h.tenant != tenant || h.files[file.Content()] == nil || !h.files[file.Content()].present {
				err = contracts.Unavailable.Retryf("the file %.80q was not sent to the executor in time", file.Name)
				return nil
			}
			found = append(found, executor.LocalFile{File: file, Path: h.files[file.Content()].path})
		}
		return found
	}
	local = executor.LocalFiles{Inputs: find(inputs), Data: find(data), LinkDir: s.linkDir}
	if err != nil {
		return executor.LocalFiles{}, nil, err
	}
	h.users++
	return local, func() { s.done(h) }, nil
}

// Put is executor.FileStore's PutFile. Those who send the same file take turns, so the disk has one copy.
func (s *Staged) Put(ctx context.Context, operation string, content contracts.Content, from io.Reader) error {
	s.mu.Lock()
	h := s.holds[operation]
	if h == nil || h.files[content] == nil {
		s.unlock()
		return contracts.NotFound.Errorf("no such file is staged for this operation")
	}
	file := h.files[content]
	h.users++
	s.unlock()
	defer s.done(h)

	select {
	case file.turn <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	from = digest.Verified(from, content.Size, content.Digest)
	if file.present { // which changes only in a turn
		<-file.turn
		_, err := transfer.Copy(io.Discard, from)
		return putRefusal(err)
	}
	defer func() { <-file.turn }()
	if err := writeReadOnly(file.path, from); err != nil {
		_ = os.Remove(file.path)
		return putRefusal(err)
	}
	s.mu.Lock()
	defer s.unlock()
	file.present = true
	s.awaitedBytes -= content.Size
	return nil
}

func writeReadOnly(path string, from io.Reader) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = transfer.Copy(file, from)
	// A sandbox may be another user's. It can reach only the links that are made for it.
	return errors.Join(err, file.Chmod(0o444), file.Close())
}

func putRefusal(err error) error {
	switch {
	case errors.Is(err, digest.ErrMismatch):
		return contracts.InvalidRequest.Errorf("the file's bytes do not match its digest")
	case errors.Is(err, io.ErrUnexpectedEOF):
		return contracts.Unavailable.Retryf("the file was cut off before its end")
	case errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT):
		return contracts.Overloaded.Retryf("the executor's disk has no room for the file")
	}
	return err
}
