// Package toolstore holds the records of tools, their artifacts and their releases, for the services that share them.
package toolstore

import (
	"cmp"
	"context"
	"fmt"
	"regexp"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/qilbee/release"
	"github.com/qilbee-tools/platform/qilbee/service/pushoptions"
	"github.com/qilbee-tools/platform/qilbee/service/subscription"
	"github.com/qilbee-tools/platform/storage"
)

// The tables.
const (
	Tools storage.Table[contracts.Tool] = "tool"
	// The IDs of the rest start with the tool's name and a slash.
	Artifacts storage.Table[contracts.Artifact] = "artifact"
	Releases  storage.Table[contracts.Release]  = "release"
	// Contents maps artifact.Content to the artifact that has it.
	Contents storage.Table[digest.Digest] = "artifact_content"
)

var referencePattern = regexp.MustCompile(`^[0-9a-f]{8,64}$`)

// Catalog reads tools for services that have already authorised their caller.
type Catalog struct{ Store storage.Store }

// Tool reads a tool's one record.
func (c Catalog) Tool(ctx context.Context, in contracts.Namespace, name string) (storage.Row[contracts.Tool], error) {
	if err := contracts.CheckName("tool", name); err != nil {
		return storage.Row[contracts.Tool]{}, err
	}
	return Tools.Find(ctx, c.Store, in, name)
}

// Artifact finds one of a tool's artifacts by its digest, or by the first 8 or
// more digits of that, and verifies it.
func (c Catalog) Artifact(
	ctx context.Context, in contracts.Namespace, tool, reference string,
) (contracts.Artifact, error) {
	var none contracts.Artifact
	digits := digest.Digest(reference).Hex()
	if !referencePattern.MatchString(digits) {
		const malformed = "%.80q is not an artifact's digest, or its first 8 or more digits"
		return none, contracts.InvalidRequest.Errorf(malformed, reference)
	}
	if err := contracts.CheckName("tool", tool); err != nil {
		return none, err
	}
	query := storage.Query{Tenant: in.Tenant, Scope: in.Scope, Prefix: tool + "/" + digits, Limit: 2}
	rows, err := Artifacts.Scan(ctx, c.Store, query)
	switch {
	case err != nil || len(rows) == 0:
		return none, cmp.Or(err, contracts.NotFound.Errorf("%s has no artifact %s", tool, digits))
	case len(rows) > 1:
		return none, contracts.InvalidRequest.Errorf("more than one artifact of %s starts with %s", tool, digits)
	}
	found := rows[0].Value
	found.Digest = digest.Digest(digest.Prefix + rows[0].Key.ID[len(tool)+1:])
	return found, storage.Verify(rows[0].Key, found.Manifest, found.Digest)
}

// AppendRelease stages a new entry of a tool's history, and its event.
func AppendRelease(tx *storage.Tx, in contracts.Namespace, entry contracts.Release) {
	Releases.New(in, ReleaseID(entry.Tool, entry.Number), entry).Put(tx)
	subscription.StageRelease(tx, in, entry)
}

// ReleaseID is the ID of an entry in Releases.
func ReleaseID(tool string, number int) string { return fmt.Sprintf("%s/%010d", tool, number) }

// ToolOrNew is Tool, but gives a new tool for one that does not exist yet.
func (c Catalog) ToolOrNew(
	ctx context.Context, in contracts.Namespace, name string,
) (storage.Row[contracts.Tool], error) {
	if err := contracts.CheckName("tool", name); err != nil {
		return storage.Row[contracts.Tool]{}, err
	}
	tool, err := Tools.Get(ctx, c.Store, in, name)
	if !tool.Exists() {
		tool.Value = release.NewTool(name)
	}
	return tool, err
}

// Revision reads a tool's record and one of its artifacts.
func (c Catalog) Revision(
	ctx context.Context, in contracts.Namespace, name, reference string,
) (tool storage.Row[contracts.Tool], code contracts.Artifact, err error) {
	if tool, err = c.Tool(ctx, in, name); err != nil {
		return tool, code, err
	}
	code, err = c.Artifact(ctx, in, name, reference)
	return tool, code, err
}

// History reads a tool's releases by their numbers.
func (c Catalog) History(ctx context.Context, in contracts.Namespace, tool string) release.History {
	return func(number int) (contracts.Release, error) {
		row, err := Releases.Get(ctx, c.Store, in, ReleaseID(tool, number))
		if err == nil && !row.Exists() {
			err = contracts.NotFound.Errorf("%s has no release %d", tool, number)
		}
		return row.Value, err
	}
}

// InheritsFrom is the artifact whose options a tool's next revision keeps, or the zero value. That is the
// current release's even if it was revoked: a revocation withdraws code, and leaves the tool its grants.
func (c Catalog) InheritsFrom(
	ctx context.Context, in contracts.Namespace, tool contracts.Tool,
) (contracts.Artifact, error) {
	var none contracts.Artifact
	if tool.Release == nil {
		return none, nil
	}
	found, err := c.Artifact(ctx, in, tool.Name, string(tool.Release.Artifact))
	switch {
	case !storage.IsDamage(err):
		return found, err
	case tool.Revocation(tool.Release.Artifact) != nil:
		return none, nil // revoking a damaged artifact and shipping again is how one is replaced
	}
	return none, pushoptions.CannotInherit(tool.Name, "its current artifact is damaged")
}
