package files

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync/atomic"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/storage"
)

// source keeps its reader's failure. Whoever was doing the reading then fails too, and may give another cause.
type source struct {
	io.Reader
	// translate, if set, turns a failure into the caller's error.
	translate func(cause error) error
	failure   atomic.Pointer[error]
}

func (s *source) Read(buffer []byte) (int, error) {
	n, err := s.Reader.Read(buffer)
	if err == nil || err == io.EOF { //nolint:errorlint // a wrapped one is a failure
		return n, err
	}
	if s.translate != nil {
		err = s.translate(err)
	}
	s.failure.CompareAndSwap(nil, &err)
	return n, err
}

func (s *source) failureOr(err error) error {
	if failure := s.failure.Load(); failure != nil {
		return *failure
	}
	return err
}

// reader gives a file's bytes, and fails before the last of them if they are not the right ones (S5).
type reader struct {
	*source
	io.Closer
	size int64
}

func (s Service) open(ctx context.Context, in contracts.Namespace, sum digest.Digest) (*reader, error) {
	file, err := records.Get(ctx, s.Gate.Store, in, sum.Hex())
	if err != nil {
		return nil, err
	}
	if file.Value.Blob == "" {
		return nil, contracts.UnknownFile.Errorf("the file %s is no longer stored", sum)
	}
	refuse := func(cause error) error {
		if isDamage(cause) {
			return s.noteDamage(ctx, file, cause)
		}
		return explain(cause)
	}
	content, err := s.openBlob(ctx, file.Value.Blob)
	if err != nil {
		return nil, refuse(err)
	}
	verified := digest.Verified(content, file.Value.Size, sum)
	return &reader{&source{Reader: verified, translate: refuse}, content, file.Value.Size}, nil
}

func (s Service) openBlob(ctx context.Context, name string) (io.ReadCloser, error) {
	row, err := blobs.Find(ctx, s.Gate.Store, everywhere, name)
	if err != nil {
		return nil, err
	}
	backEnd, err := s.backEnd(row.Value)
	if err != nil {
		return nil, err
	}
	return backEnd.Get(ctx, name)
}

// isDamage reports whether a read found a blob missing, short or changed.
func isDamage(err error) bool {
	if errors.Is(err, storage.ErrUnavailable) {
		return false
	}
	return storage.IsDamage(err) || errors.Is(err, storage.ErrNotFound) ||
		errors.Is(err, digest.ErrMismatch) || errors.Is(err, io.ErrUnexpectedEOF)
}

// noteDamage marks a file, unless its blob has only been removed or replaced since it was opened.
func (s Service) noteDamage(ctx context.Context, opened storage.Row[record], cause error) error {
	store, key, damaged := s.Gate.Store, opened.Key, false
	err := storage.Transact(ctx, store, func(tx *storage.Tx) error {
		file, err := records.Get(ctx, store, contracts.Namespace{Tenant: key.Tenant, Scope: key.Scope}, key.ID)
		damaged = file.Value.Blob == opened.Value.Blob
		if damaged && !file.Value.Damaged {
			file.Value.Damaged = true
			file.Put(tx)
		}
		return err
	})
	if err != nil {
		return err
	}
	if !damaged {
		return contracts.Unavailable.Retryf("the file was erased or replaced while it was being read")
	}
	_ = storage.ReportDamage(store, &storage.DamageError{Key: key, Cause: fmt.Errorf("read its blob: %w", cause)})
	return refuseDamaged(digest.Digest(digest.Prefix + key.ID))
}

func refuseDamaged(sum digest.Digest) error {
	return contracts.UnknownFile.Errorf("the stored bytes of the file %s are damaged or missing: upload it again", sum)
}
