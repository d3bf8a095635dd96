package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/contracts/schema"
	"github.com/qilbee-tools/platform/contracts/strictjson"
)

// sendMending sends a call as the agent wrote it, and mends its input only if that is refused.
// So a valid call costs no more, and is never changed.
func (s Server) sendMending(ctx context.Context, id string, request contracts.CallRequest) (contracts.Receipt, error) {
	receipt, refused := s.send(ctx, id, request)
	var artifacts []digest.Digest
	var err error
	switch {
	case errors.Is(refused, contracts.InvalidInput):
		artifacts, err = s.currentArtifact(ctx, request.Tool)
	case errors.Is(refused, contracts.IdempotencyConflict):
		artifacts, err = s.artifactsAtFirstCall(ctx, id, request.Tool)
	}
	given := request.Input
	for _, artifact := range artifacts {
		if request.Input, err = s.mend(ctx, request.Tool, artifact, given); err != nil {
			break
		}
		if strictjson.Equal(given, request.Input, 0) {
			continue
		}
		if receipt, refused = s.send(ctx, id, request); !errors.Is(refused, contracts.IdempotencyConflict) {
			break
		}
	}
	if errors.Is(refused, contracts.IdempotencyConflict) && leavesUnknown(err) {
		return receipt, err // it may yet be a repeat
	}
	return receipt, refused
}

func (s Server) currentArtifact(ctx context.Context, name string) ([]digest.Digest, error) {
	tool, err := s.Client.Tool(ctx, name)
	if err != nil || tool.Release == nil {
		return nil, err
	}
	return []digest.Digest{tool.Release.Artifact}, nil
}

// artifactsAtFirstCall returns those whose schema may have mended the first call under an ID.
// A repeat must be mended the same way, whatever has been released since (I3).
func (s Server) artifactsAtFirstCall(ctx context.Context, id, tool string) ([]digest.Digest, error) {
	first, err := s.status(ctx, id, 0)
	if err != nil || first.Tool != tool || first.Release == nil {
		return nil, err
	}
	release, err := s.Client.Release(ctx, tool, *first.Release)
	if err != nil {
		return nil, err
	}
	if release.Number == 1 || first.ReservedAt.Sub(release.ReleasedAt) > time.Minute {
		return []digest.Digest{release.Artifact}, nil
	}
	// This release may have come between reading the schema and sending the call.
	previous, err := s.Client.Release(ctx, tool, release.Number-1)
	if err != nil {
		return nil, err
	}
	return []digest.Digest{release.Artifact, previous.Artifact}, nil
}

func (s Server) mend(
	ctx context.Context, tool string, artifact digest.Digest, input json.RawMessage,
) (json.RawMessage, error) {
	revision, err := s.Client.Artifact(ctx, tool, string(artifact))
	if err != nil {
		return nil, err
	}
	return mendTo(revision.InputSchema, input), nil
}

func mendTo(document, input json.RawMessage) json.RawMessage {
	compiled, err := schema.Compile("the input schema", document)
	if err != nil {
		return input
	}
	return compiled.Mend(input)
}

// inputObject reads call_tool's input, which a model may leave out, or send as null or as a string of JSON.
func inputObject(input json.RawMessage) json.RawMessage {
	if len(input) == 0 || string(input) == "null" {
		return json.RawMessage(`{}`)
	}
	var text string
	if input[0] == '"' && strictjson.Unmarshal(input, &text) == nil && json.Valid([]byte(text)) {
		return json.RawMessage(text)
	}
	return input
}
