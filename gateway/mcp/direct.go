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

// few is the most released tools that a scope may have for them to be listed directly.
const few = 20

var anyObject = json.RawMessage(`{"type":"object"}`)

// direct leaves out the tools with network access, which need an ID that a direct call has no place for.
func (s Server) direct(ctx context.Context) (tools []*sdk.Tool, err error) {
	found, err := s.Client.Search(ctx, "", few)
	if err != nil || found.Released > few {
		return nil, err
	}
	for _, hit := range found.Hits {
		if hit.Network || fixedNamed(hit.Tool) != nil {
			continue
		}
		code, err := s.Client.Artifact(ctx, hit.Tool, string(hit.Artifact))
		if err != nil {
			return nil, err
		}
		tool := &sdk.Tool{
			Name:        hit.Tool,
			Description: hit.Description,
			InputSchema: code.InputSchema,
			Annotations: &sdk.ToolAnnotations{ReadOnlyHint: true, OpenWorldHint: new(false)},
		}
		if !isPlain(code.InputSchema) {
			tool.InputSchema = anyObject
			tool.Description += "\n\nIts arguments must fit this JSON Schema: " + string(code.InputSchema)
		}
		tools = append(tools, tool)
	}
	return tools, nil
}

// isPlain reports whether every client takes a schema. Some drop a whole list over one that they do not.
func isPlain(schema json.RawMessage) bool {
	var root, properties map[string]json.RawMessage
	if strictjson.Unmarshal(schema, &root) != nil || string(root["type"]) != `"object"` ||
		bytes.Contains(schema, []byte("x-mcp-header")) {
		return false
	}
	for keyword := range root {
		if !slices.Contains(
			[]string{"type", "properties", "required", "additionalProperties", "$defs", "title", "description"},
			keyword,
		) {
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
