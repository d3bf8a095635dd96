package registry

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"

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
func (c Catalog) StageListing(
	ctx context.Context, tx *storage.Tx, in contracts.Namespace, tool contracts.Tool, grounds contracts.Grounds,
) error {
	code, err := c.Artifact(ctx, in, tool.Name, string(tool.Release.Artifact))
	if err != nil {
		return err
	}
	edition, err := c.edition(ctx, in)
	if err != nil {
		return err
	}
	row, err := listings.SalvageOne(ctx, c.Store, in, tool.Name)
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

// edition reads a scope's edition. A damaged one is recovered from the newest listing's rank.
func (c Catalog) edition(ctx context.Context, in contracts.Namespace) (storage.Row[int], error) {
	edition, err := editions.SalvageOne(ctx, c.Store, in, "")
	if err != nil || edition.Damage == nil {
		return edition.Row, err
	}
	newest, err := listings.Salvage(
		ctx, c.Store, storage.Query{Index: storage.ByRank, Tenant: in.Tenant, Scope: in.Scope, Reverse: true, Limit: 1},
	)
	if len(newest) > 0 {
		edition.Value, err = strconv.Atoi(newest[0].Rank)
	}
	return edition.Row, err
}

func parameters(signature contracts.Signature) (names []string, notes string) {
	whole, _ := strictjson.Decode(signature.InputSchema) // it was compiled when it was pushed
	properties := member[map[string]any](whole, "properties")
	for _, name := range slices.Sorted(maps.Keys(properties))[:min(len(properties), maxListedParameters)] {
		names, notes = append(names, fmt.Sprintf("%.100s", name)), fmt.Sprintf(
			"%.2000s", notes+member[string](properties[name], "description")+" ",
		)
	}
	return names, notes
}

func member[T any](object any, name string) T {
	members, _ := object.(map[string]any)
	value, _ := members[name].(T)
	return value
}

// Listings returns up to 1,000 that have changed since a cursor, and the cursor after them.
// A damaged one is given as withdrawn.
func (c Catalog) Listings(
	ctx context.Context, in contracts.Namespace, since string,
) (changed []Listed, next string, more bool, err error) {
	const most = 1000
	rows, err := listings.Salvage(
		ctx, c.Store,
		storage.Query{Index: storage.ByRank, Tenant: in.Tenant, Scope: in.Scope, After: since, Limit: most},
	)
	for _, row := range rows {
		if row.Damage != nil {
			row.Value = Listed{Listing: contracts.Listing{Tool: row.Key.ID}, Withdrawn: true}
		}
		changed, since = append(changed, row.Value), row.Rank
	}
	return changed, since, len(rows) == most, err
}
