package mcp

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/strictjson"
)

// maxDirectTools is the most released tools that a scope may have for them to be listed directly.
const maxDirectTools = 20

var anyObject = json.RawMessage(`{"type":"object"}`)

// directTools lists a small scope's released tools under their own names. It leaves out those with
// network access, which need an ID that a direct call has no place for.
func (s Server) directTools(ctx context.Context) (tools []*sdk.Tool, err error) {
	found, err := s.Client.Search(ctx, "", maxDirectTools)
	if err != nil || found.Released > maxDirectTools {
		return nil, err
	}
	for _, hit := range found.Hits {
		if hit.Network || builtinNamed(hit.Tool) != nil {
			continue
		}
		revision, err := s.Client.Artifact(ctx, hit.Tool, string(hit.Artifact))
		if err != nil {
			return nil, err
		}
		tool := &sdk.Tool{
			Name:        hit.Tool,
			Description: hit.Description,
			InputSchema: revision.InputSchema,
			Annotations: &sdk.ToolAnnotations{ReadOnlyHint: true, OpenWorldHint: new(false)},
		}
		if !isPortable(revision.InputSchema) {
			tool.InputSchema = anyObject
			tool.Description += "\n\nIts arguments must fit this JSON Schema: " + string(revision.InputSchema)
		}
		tools = append(tools, tool)
	}
	return tools, nil
}

// isPortable reports whether every client takes a schema. Some drop a whole list over one that they do not.
func isPortable(schema json.RawMessage) bool {
	var root, properties map[string]json.RawMessage
	if strictjson.Unmarshal(schema, &root) != nil || string(root["type"]) != `"object"` ||
		bytes.Contains(schema, []byte("x-mcp-header")) {
		return false
	}
	portable := []string{"type", "properties", "required", "additionalProperties", "$defs", "title", "description"}
	for keyword := range root {
		if !slices.Contains(portable, keyword) {
			return false
		}
	}
	_ = strictjson.Unmarshal(root["properties"], &properties) // it may have none
	for _, property := range properties {
		if !contracts.IsObject(property) {
			return false
		}
	}
	return true
}
