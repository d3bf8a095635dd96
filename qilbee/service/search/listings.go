package search

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/strictjson"
	"github.com/qilbee-tools/platform/qilbee/release"
	"github.com/qilbee-tools/platform/qilbee/service/registry"
	"github.com/qilbee-tools/platform/storage"
)

const (
	// A listing's rank is the edition at which it last changed. Since each change
	// writes the scope's one edition record, ranks commit in order, and a reader misses none.
	listings storage.Table[listing] = "listing"
	editions storage.Table[int]     = "listing_edition"

	maxListedParameters = 64
)

// listing is what there is to find of a tool.
type listing struct {
	contracts.Listing
	// Notes are its parameters' descriptions.
	Notes string `json:"notes,omitzero"`
	// Withdrawn is whether it is archived, or its current release is revoked.
	Withdrawn bool `json:"withdrawn,omitzero"`
	// Dependent is whether it rests on a grant or a child, which can go without the listing changing.
	Dependent bool `json:"dependent,omitzero"`
}

// StageListing goes in each commit that changes what a call of a tool would run.
func StageListing(
	ctx context.Context, store storage.Store, tx *storage.Tx, tool contracts.Tool,
	decided storage.Row[contracts.Evaluation],
) error {
	in, accepting := contracts.Namespace{Tenant: decided.Key.Tenant, Scope: decided.Key.Scope}, decided.Value
	code, err := registry.Catalog{Store: store}.Artifact(ctx, in, tool.Name, string(tool.Release.Artifact))
	if err != nil {
		return err
	}
	edition, err := readEdition(ctx, store, in)
	if err != nil {
		return err
	}
	row, err := listings.SalvageOne(ctx, store, in, tool.Name)
	row.Value = listing{Withdrawn: release.CheckUsable(tool, code.Digest) != nil, Listing: contracts.Listing{
		Tool: tool.Name, Description: fmt.Sprintf("%.2000s", code.Description), Network: code.Tree.Network,
		Release: tool.Release.Number, Artifact: code.Digest, Evidence: contracts.ReleaseEvidence{
			Decision: accepting.ID, Rule: accepting.Policy.Rule, Cases: accepting.Decision.Candidate.Passed,
			ReleasedAt: tool.Release.ReleasedAt,
		},
	}}
	row.Value.Dependent = len(code.Components)+len(code.Hosts)+len(code.Secrets) > 0
	row.Value.Parameters, row.Value.Notes = parameters(code.Signature)
	edition.Value++
	row.Rank = rankOf(edition.Value)
	edition.Put(tx)
	row.Put(tx)
	return err
}

func rankOf(edition int) string { return fmt.Sprintf("%012d", edition) }

// readEdition recovers a damaged edition from the newest listing's rank.
func readEdition(ctx context.Context, store storage.Store, in contracts.Namespace) (storage.Row[int], error) {
	edition, err := editions.SalvageOne(ctx, store, in, "")
	if err != nil || edition.Damage == nil {
		return edition.Row, err
	}
	newest, err := listings.Salvage(ctx, store, newestListing(in))
	if len(newest) > 0 {
		edition.Value, err = strconv.Atoi(newest[0].Rank)
	}
	return edition.Row, err
}

func newestListing(in contracts.Namespace) storage.Query {
	return storage.Query{Index: storage.ByRank, Tenant: in.Tenant, Scope: in.Scope, Reverse: true, Limit: 1}
}

// parameters returns the top-level names, and the notes on all levels, outermost first.
func parameters(signature contracts.Signature) (names []string, notes string) {
	whole, _ := strictjson.Decode(signature.InputSchema) // it was compiled when it was pushed
	properties := member[map[string]any](whole, "properties")
	for _, name := range slices.Sorted(maps.Keys(properties))[:min(len(properties), maxListedParameters)] {
		names = append(names, fmt.Sprintf("%.100s", name))
	}
	var descriptions []string
	for queue := subschemas(whole); len(queue) > 0; queue = append(queue[1:], subschemas(queue[0])...) {
		if description := member[string](queue[0], "description"); description != "" {
			descriptions = append(descriptions, description)
		}
	}
	return names, fmt.Sprintf("%.2000s", strings.Join(descriptions, " "))
}

// subschemas are those directly inside a schema that describe a part of its value.
func subschemas(schema any) (inner []any) {
	for _, keyword := range []string{"properties", "patternProperties", "$defs", "definitions"} {
		named := member[map[string]any](schema, keyword)
		for _, name := range slices.Sorted(maps.Keys(named)) {
			inner = append(inner, named[name])
		}
	}
	for _, keyword := range []string{"items", "prefixItems", "additionalProperties", "allOf", "anyOf", "oneOf"} {
		switch value := member[any](schema, keyword).(type) {
		case []any:
			inner = append(inner, value...)
		case map[string]any:
			inner = append(inner, value)
		}
	}
	return inner
}

func member[T any](object any, name string) T {
	members, _ := object.(map[string]any)
	value, _ := members[name].(T)
	return value
}
