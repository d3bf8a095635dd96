package mcp

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/sync/errgroup"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/schema"
	"github.com/qilbee-tools/platform/contracts/strictjson"
)

// maxDirectTools is the most released tools that are listed under their own names.
const maxDirectTools = 20

// directTools lists released tools under their own names. It leaves out those with
// network access, which need an ID that a direct call has no place for.
func (s Server) directTools(ctx context.Context) (tools []*sdk.Tool, err error) {
	found, err := s.Client.SearchWith(ctx, contracts.SearchRequest{Limit: contracts.MaxHits, Schemas: true})
	if err != nil {
		return nil, err
	}
	hits := slices.DeleteFunc(found.Hits, func(hit contracts.Hit) bool {
		return hit.Network || builtinNamed(hit.Tool) != nil
	})
	for _, hit := range s.oldest(ctx, hits) {
		// A server of an earlier version gives no schemas.
		if hit.InputSchema == nil || acceptsRenamed(hit) {
			revision, err := s.Client.Artifact(ctx, hit.Tool, string(hit.Artifact))
			if err != nil {
				return nil, err
			}
			hit.InputSchema = schema.Quoted(revision.InputSchema)
		}
		tools = append(tools, &sdk.Tool{
			Name:        hit.Tool,
			Description: hit.Description,
			InputSchema: hit.InputSchema,
			Annotations: &sdk.ToolAnnotations{ReadOnlyHint: true, OpenWorldHint: new(false)},
		})
	}
	return tools, nil
}

// oldest keeps the tools that were released first, so that neither a new tool nor a new release displaces one.
// If a tool's first release cannot be read, its current one counts, since a client with no list has no tools at all.
func (s Server) oldest(ctx context.Context, hits []contracts.Hit) []contracts.Hit {
	if len(hits) <= maxDirectTools {
		return hits
	}
	var reads errgroup.Group
	reads.SetLimit(8)
	for i, hit := range hits {
		if hit.Release > 1 {
			reads.Go(func() error {
				if first, err := s.Client.Release(ctx, hit.Tool, 1); err == nil {
					hits[i].Evidence.ReleasedAt = first.ReleasedAt
				}
				return nil
			})
		}
	}
	_ = reads.Wait() // none fails
	slices.SortFunc(hits, func(a, b contracts.Hit) int {
		return cmp.Or(a.Evidence.ReleasedAt.Compare(b.Evidence.ReleasedAt), strings.Compare(a.Tool, b.Tool))
	})
	return hits[:maxDirectTools]
}

// acceptsRenamed reports whether a tool could take a renamed argument for some other property.
// Arguments are mended only after a refusal, so such a tool must be called with its own names.
func acceptsRenamed(hit contracts.Hit) bool {
	var root struct {
		Required []string        `json:"required"`
		Others   json.RawMessage `json:"additionalProperties"`
	}
	if len(hit.Renamed) == 0 || strictjson.Unmarshal(hit.InputSchema, &root) != nil {
		return false
	}
	isRenamed := func(name string) bool {
		_, found := hit.Renamed[name]
		return found
	}
	return string(root.Others) != "false" && !slices.ContainsFunc(root.Required, isRenamed)
}
