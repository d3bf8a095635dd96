// Package files keeps the files that calls, cases and tools name (S5).
//
// A scope stores each content once, in a blob. Whatever names a file has a hold on it: an upload, a call, a case
// or a tool. The holds say who may read the file, and its blob is removed after the last of them.
package files

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/internal/mediatype"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/quota"
	"github.com/qilbee-tools/platform/storage"
	"github.com/qilbee-tools/platform/storage/lease"
)

const (
	// records are by scope and digest.
	records storage.Table[record] = "file"

	// uploadLifetime is how long an upload holds its file.
	uploadLifetime = 24 * time.Hour
	leaseTerm      = 30 * time.Second
	jobsPerServer  = 8
)

// record says where a file's bytes are. It is zero once they are gone.
type record struct {
	Size int64  `json:"size,omitzero"`
	Blob string `json:"blob,omitzero"`
	// Counted is whether it is in its tenant's total.
	Counted bool `json:"counted,omitzero"`
	// Damaged is set when a read has failed, so that the next copy to arrive replaces the blob.
	Damaged bool `json:"damaged,omitzero"`
}

// Restores tells whether the database may be a copy or a backup, which shares its bucket with a later one.
type Restores interface {
	// Halted is the refusal while that is known, and CheckRestorePending until it has been ruled out.
	Halted() error
	CheckRestorePending(ctx context.Context) error
	// RunsAsCopy reports whether a copy has been given executors of its own. The bucket is still the original's.
	RunsAsCopy() bool
}

// Service is safe for concurrent use. The methods that take a caller authorise it.
type Service struct {
	Gate access.Gate
	// Bucket, if set, gets the new blobs in place of the database.
	Bucket   storage.Blobs
	Quota    *quota.Quota
	Restores Restores
}

// In returns the holds of a scope.
func (s Service) In(in contracts.Namespace) Holds { return Holds{s.Gate.Store, in} }

// Run ends holds, and removes the blobs that have none, until ctx ends.
func (s Service) Run(ctx context.Context) {
	var runners sync.WaitGroup
	defer runners.Wait()
	store, log := s.Gate.Store, s.Gate.Log
	runners.Go(func() {
		lease.Runner[release]{
			Store: store, Table: releases, Term: leaseTerm, Parallel: jobsPerServer, Work: s.release, Log: log,
		}.Run(ctx)
	})
	lease.Runner[blob]{
		Store: store, Table: blobs, Term: leaseTerm, Parallel: jobsPerServer, Work: s.removeBlob, Log: log,
	}.Run(ctx)
}

// uploaders may name a file in a request.
var uploaders = []contracts.Capability{
	contracts.CanInvoke, contracts.CanDevelop, contracts.CanEvaluate, contracts.CanPolicyAdmin,
}

// Upload stores a file for its caller to name, and fills in its name and media type. It always
// reads and stores the bytes, so that neither a digest nor the time taken tells whether the scope has them.
func (s Service) Upload(
	ctx context.Context, caller contracts.Principal, scope string, file contracts.File, content io.Reader,
) (contracts.File, error) {
	permit, err := s.Gate.InScope(ctx, caller, scope, "file.upload", uploaders...)
	if err != nil {
		return file, err
	}
	file.MediaType = mediatype.Of(file.Name)
	if err := checkDigest(file.Digest); err != nil {
		return file, err
	}
	if err := contracts.CheckFiles("the upload", []contracts.File{file}, contracts.MaxFileBytes); err != nil {
		return file, err
	}
	err = s.upload(ctx, permit, file.Content(), content)
	if errors.Is(err, digest.ErrMismatch) {
		err = contracts.InvalidRequest.Errorf("the bytes that were sent do not have the digest %s", file.Digest)
	}
	return file, err
}

func (s Service) upload(ctx context.Context, permit access.Permit, file contracts.Content, content io.Reader) error {
	if err := s.Restores.Halted(); err != nil {
		return err
	}
	holder := uploadBy(permit.Caller.Subject)
	return s.Receive(ctx, Arrival{In: permit.In, Content: file, Holder: holder, Also: func(tx *storage.Tx) error {
		expiry := releases.New(permit.In, storage.NewID(), release{Prefix: holder.holdID(file.Digest), Until: tx.Now})
		expiry.Due = tx.Now.Add(uploadLifetime)
		expiry.Put(tx)
		// An erasure of the tenant must find the scope.
		return access.NoteUnlistedScope(ctx, s.Gate.Store, tx, permit.In)
	}}, content)
}

// Download opens a file, and gives its size. One that the caller may not read is exactly like none.
func (s Service) Download(
	ctx context.Context, caller contracts.Principal, scope string, sum digest.Digest,
) (io.ReadCloser, int64, error) {
	permit, err := s.Gate.InScope(ctx, caller, scope, "file.read", contracts.Capabilities()...)
	if err != nil {
		return nil, 0, err
	}
	if err := checkDigest(sum); err != nil {
		return nil, 0, err
	}
	granting, err := s.In(permit.In).findReadable(ctx, ReaderOf(caller.Grant), sum)
	if err != nil {
		return nil, 0, err
	}
	if !granting.Exists() {
		return nil, 0, contracts.NotFound.Errorf("there is no file %s that this key may read", sum)
	}
	content, err := s.open(ctx, permit.In, sum)
	if err != nil {
		return nil, 0, err
	}
	return content, content.size, nil
}

// Copy uploads files of another scope on behalf of a caller who has been found to be able to read them there.
func (s Service) Copy(ctx context.Context, from contracts.Namespace, to access.Permit, files []contracts.File) error {
	there, reader := s.In(to.In), ReaderOf(to.Caller.Grant)
	for _, file := range files {
		if there.Check(ctx, reader, []contracts.File{file}) == nil {
			continue
		}
		content, err := s.open(ctx, from, file.Digest)
		if err != nil {
			return err
		}
		err = s.upload(ctx, to, file.Content(), content)
		_ = content.Close() // it was only read
		if err != nil {
			return err
		}
	}
	return nil
}

func checkDigest(sum digest.Digest) error {
	if !sum.Valid() {
		const format = "%.80q is not a digest: that is sha256: and 64 lower-case hex digits"
		return contracts.InvalidRequest.Errorf(format, sum)
	}
	return nil
}
