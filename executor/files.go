package executor

import (
	"context"
	"io"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
)

// Feature is something that only some executors can do. None is sent work that needs one which it lacks.
type Feature string

// The features.
const (
	// FeatureFiles means that it is a FileStore.
	FeatureFiles Feature = "files"
	// FeatureEvents means that it is an EventSource.
	FeatureEvents Feature = "events"
	// FeatureEffects means that it honours a dispatch's Bound, Conditions and Record.
	FeatureEffects Feature = "effects"
	// FeatureDrain means that it is a Drainer.
	FeatureDrain Feature = "drain"
)

// StagingLease is how long a FileStore keeps what was staged for an operation that is not running.
const StagingLease = time.Minute

// FileStore is an Executor whose calls can take and return files. It still never calls the
// platform, which sends it a call's files before the dispatch, and collects those that the call made.
type FileStore interface {
	// Stage keeps some files for an operation, and returns the digests of those that must still be sent. It refuses
	// with contracts.Overloaded if it has no room. The files are kept while the operation runs or is sent one, and
	// for StagingLease after that and after each Stage, but never past its acknowledgement or the epoch.
	Stage(ctx context.Context, staging Staging) (missing []digest.Digest, err error)

	// PutFile takes the bytes of a file that Stage found missing, and refuses any that do not match.
	PutFile(ctx context.Context, operation string, file contracts.Content, content io.Reader) error

	// OpenFile reads a file that an operation wrote, for its result or for a child's input. One that its
	// result names is as durable as that, and is erased with it. It refuses any other with contracts.NotFound,
	// and refuses with contracts.Overloaded while somebody else is reading the same one.
	// The caller checks the bytes against their digest.
	OpenFile(ctx context.Context, query FileQuery) (io.ReadCloser, error)
}

// Staging lists the files that an operation will need.
type Staging struct {
	// Tenant shares no file with another.
	Tenant string `json:"tenant"`
	// Operation is that of a ticket, which need not be reserved yet, or a DescribeRequest's Staged.
	Operation string              `json:"operation"`
	Inputs    []contracts.Content `json:"inputs,omitzero"`
	// Data are a tool's own files. No erasure reaches them, so an executor may keep them for later calls.
	Data []contracts.Content `json:"data,omitzero"`
}

// FileQuery names a file that an operation wrote.
type FileQuery struct {
	Ticket contracts.Ticket `json:"ticket"`
	Digest digest.Digest    `json:"digest"`
}
