package registry

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/strictjson"
	"github.com/qilbee-tools/platform/storage"
)

const (
	// A listing's rank is the edition at which it last changed. Since each change
	// writes the scope's one edition record, ranks commit in order, and a reader misses none.
	listings storage.Table[Listed] = "listing"
	editions storage.Table[int]    = "listing_edition"

	maxListedParameters = 64
)

// Listed is what there is to find of a tool.
type Listed struct {
	contracts.Listing
	// Notes are its parameters' descriptions.
	Notes string `json:"notes,omitzero"`
	// Withdrawn is whether its current release is revoked.
	Withdrawn bool `json:"withdrawn,omitzero"`
	// Dependent is whether it rests on a grant or a child, which can go without the listing changing.
	Dependent bool `json:"dependent,omitzero"`
}

// StageListing goes in each commit that changes what a call of a tool would run.
func (c Catalog) StageListing(ctx context.Context, tx *storage.Tx, in contracts.Namespace, tool contracts.Tool, grounds contracts.Grounds) error {
	code, err := c.Artifact(ctx, in, tool.Name, string(tool.Release.Artifact))
	if err != nil {
		return err
	}
	edition, err := editions.Get(ctx, c.Store, in, "")
	if err != nil {
		return err
	}
	row, err := listings.Get(ctx, c.Store, in, tool.Name)
	row.Value = Listed{Withdrawn: tool.Revocation(code.Digest) != nil, Listing: contracts.Listing{
		Tool: tool.Name, Description: fmt.Sprintf("%.2000s", code.Description), Network: code.Tree.Network,
		Release: tool.Release.Number, Artifact: code.Digest, Evidence: grounds,
	}}
	row.Value.Dependent = len(code.Components)+len(code.Hosts)+len(code.Secrets) > 0
	row.Value.Parameters, row.Value.Notes = parameters(code.Signature)
	edition.Value++
	row.Rank = fmt.Sprintf("%012d", edition.Value)
	edition.Put(tx)
	row.Put(tx)
	return err
}

func parameters(signature contracts.Signature) (names []string, notes string) {
	whole, _ := strictjson.Decode(signature.InputSchema) // it was compiled when it was pushed
	properties := member[map[string]any](whole, "properties")
	for _, name := range slices.Sorted(maps.Keys(properties))[:min(len(properties), maxListedParameters)] {
		names, notes = append(names, fmt.Sprintf("%.100s", name)), fmt.Sprintf("%.2000s", notes+member[string](properties[name], "description")+" ")
	}
	return names, notes
}

func member[T any](object any, name string) T {
	members, _ := object.(map[string]any)
	value, _ := members[name].(T)
	return value
}

// Listings returns up to 1,000 that have changed since a cursor, and the cursor after them.
func (c Catalog) Listings(ctx context.Context, in contracts.Namespace, since string) (changed []Listed, next string, more bool, err error) {
	const most = 1000
	rows, err := listings.Scan(ctx, c.Store, storage.Query{Index: storage.ByRank, Tenant: in.Tenant, Scope: in.Scope, After: since, Limit: most})
	for _, row := range rows {
		changed, since = append(changed, row.Value), row.Rank
	}
	return changed, since, len(rows) == most, err
}
