// Package failures groups the failed live calls of each revision.
//
// A group holds nothing of a call but its ID and the start of its input's digest, both of which an erasure keeps.
// So erasure and retention need not visit groups.
package failures

import (
	"context"
	"fmt"
	"regexp"
	"slices"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/storage"
)

// groups are under their tool's name, a slash and their ID. They are ranked by when they were made.
const groups storage.Table[record] = "failure_group"

const (
	maxSamples = 8
	// maxGroups is how many groups of one kind a release may have. Its canaries share as many again.
	maxGroups = 50
	// maxListed is more than a release has, with its overflow groups.
	maxListed = 1000
)

var idPattern = regexp.MustCompile(`^[0-9]{1,10}-[0-9a-f]{12}$`)

// Service reads and keeps the groups.
type Service struct {
	Gate access.Gate
	// AfterBugs is given the groups of bugs that a batch of the feed has added to, in the commit that stores them.
	// It is given no canary's.
	AfterBugs func(ctx context.Context, tx *storage.Tx, in contracts.Namespace, groups []contracts.FailureGroup) error
}

// record is a stored group. It has no Message.
type record struct {
	contracts.FailureGroup
	// Inputs has the feed.InputKey of each sample.
	Inputs []string `json:"inputs"`
}

// sample puts a call first among the samples, in place of one with the same input, or else the oldest.
func (r *record) sample(call, input string) {
	if i := slices.Index(r.Inputs, input); i >= 0 {
		r.Samples, r.Inputs = slices.Delete(r.Samples, i, i+1), slices.Delete(r.Inputs, i, i+1)
	}
	kept := min(len(r.Samples), maxSamples-1)
	r.Samples, r.Inputs = slices.Insert(r.Samples[:kept], 0, call), slices.Insert(r.Inputs[:kept], 0, input)
}

// idOf starts with the release, so that one scan finds all of its groups.
func idOf(g contracts.FailureGroup) string {
	parts := []string{g.Tool, g.Canary, string(g.Artifact), string(g.Kind), string(g.Code), g.Exception, g.Place}
	sum, _ := digest.Of(fmt.Sprintf("%q %t", parts, g.Overflow)) // a quoted string always has a digest
	return fmt.Sprintf("%d-%.12s", g.Release, sum.Hex())
}

func rowID(tool, id string) string { return tool + "/" + id }

// ofRelease reads the groups of a release and its canaries, but for the damaged ones.
func ofRelease(
	ctx context.Context, store storage.Store, in contracts.Namespace, tool string, release int,
) ([]storage.Row[record], error) {
	prefix := rowID(tool, fmt.Sprintf("%d-", release))
	query := storage.Query{Tenant: in.Tenant, Scope: in.Scope, Prefix: prefix, Limit: maxListed}
	rows, err := groups.Salvage(ctx, store, query)
	return storage.Undamaged(rows), err
}

// Find reads one of a tool's groups, for a service that has authorised its caller. Any sample may have been erased.
func Find(
	ctx context.Context, store storage.Store, in contracts.Namespace, tool, id string,
) (none contracts.FailureGroup, err error) {
	if err := contracts.CheckName("tool", tool); err != nil {
		return none, err
	}
	missing := contracts.NotFound.Errorf("%s has no failure group %.80q", tool, id)
	if !idPattern.MatchString(id) {
		return none, missing
	}
	row, err := groups.Get(ctx, store, in, rowID(tool, id))
	if err == nil && !row.Exists() {
		err = missing
	}
	return row.Value.FailureGroup, err
}
