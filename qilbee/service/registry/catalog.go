package registry

import (
	"cmp"
	"context"
	"fmt"
	"regexp"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/storage"
)

const (
	tools storage.Table[contracts.Tool] = "tool"
	// The IDs of the rest start with the tool's name and a slash.
	artifacts storage.Table[contracts.Artifact] = "artifact"
	releases  storage.Table[contracts.Release]  = "release"
	// contents maps artifact.Content to the artifact that has it.
	contents storage.Table[digest.Digest] = "artifact_content"
)

var referencePattern = regexp.MustCompile(`^[0-9a-f]{8,64}$`)

// Catalog reads tools for services that have already authorised their caller.
type Catalog struct{ Store storage.Store }

// Tool reads a tool's one record.
func (c Catalog) Tool(ctx context.Context, in contracts.Namespace, name string) (storage.Row[contracts.Tool], error) {
	if err := contracts.CheckName("tool", name); err != nil {
		return storage.Row[contracts.Tool]{}, err
	}
	return tools.Find(ctx, c.Store, in, name)
}

// Artifact finds one of a tool's artifacts by its digest, or by the first 8 or
// more digits of that, and verifies it.
func (c Catalog) Artifact(
	ctx context.Context, in contracts.Namespace, tool, reference string,
) (contracts.Artifact, error) {
	var none contracts.Artifact
	digits := digest.Digest(reference).Hex()
	if !referencePattern.MatchString(digits) {
		return none, contracts.InvalidRequest.Errorf(
			"%.80q is not an artifact's digest, or its first 8 or more digits", reference,
		)
	}
	if err := contracts.CheckName("tool", tool); err != nil {
		return none, err
	}
	rows, err := artifacts.Scan(
		ctx, c.Store, storage.Query{Tenant: in.Tenant, Scope: in.Scope, Prefix: tool + "/" + digits, Limit: 2},
	)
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

// Release reads one entry of a tool's history.
func (c Catalog) Release(
	ctx context.Context, in contracts.Namespace, tool string, number int,
) (contracts.Release, error) {
	row, err := releases.Get(ctx, c.Store, in, releaseID(tool, number))
	if err == nil && !row.Exists() {
		err = contracts.NotFound.Errorf("%s has no release %d", tool, number)
	}
	return row.Value, err
}

// AppendRelease stages a new entry of a tool's history.
func AppendRelease(tx *storage.Tx, in contracts.Namespace, release contracts.Release) {
	releases.New(in, releaseID(release.Tool, release.Number), release).Put(tx)
	if address := (Address{in, release.Tool}); release.Number == 1 {
		releasedTools.New(contracts.Namespace{}, address.String(), address).Put(tx)
	}
}

func releaseID(tool string, number int) string { return fmt.Sprintf("%s/%010d", tool, number) }
