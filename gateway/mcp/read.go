package mcp

import (
	"cmp"
	"context"
	"encoding/json"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/qilbee/release"
)

type searchArguments struct {
	Query string `json:"query"`
	Limit int    `json:"limit"`
}

func (s Server) search(ctx context.Context, a searchArguments) (any, error) {
	return s.Client.Search(ctx, a.Query, cmp.Or(a.Limit, 10))
}

type describeArguments struct {
	Name   string `json:"name"`
	Source bool   `json:"source"`
}

type description struct {
	Name         string            `json:"name"`
	Description  string            `json:"description"`
	InputSchema  json.RawMessage   `json:"input_schema"`
	OutputSchema json.RawMessage   `json:"output_schema"`
	NeedsID      bool              `json:"requires_invocation_id"`
	Release      int               `json:"release"`
	Artifact     digest.Digest     `json:"artifact_digest"`
	Packages     []string          `json:"packages,omitzero"`
	Hosts        []string          `json:"hosts,omitzero"`
	Secrets      []string          `json:"secrets,omitzero"`
	Source       string            `json:"source,omitzero"`
	File         string            `json:"file,omitzero"`
	Modules      contracts.Modules `json:"modules,omitzero"`
	Files        []string          `json:"files,omitzero"`
}

func (s Server) describe(ctx context.Context, a describeArguments) (any, error) {
	tool, err := s.Client.Tool(ctx, a.Name)
	if err != nil {
		return nil, err
	}
	if err := release.CheckNotArchived(tool); err != nil {
		return nil, err
	}
	if tool.Release == nil {
		return nil, contracts.NotReleased.Errorf("%s has no release yet", tool.Name)
	}
	if revoked := tool.Revocation(tool.Release.Artifact); revoked != nil {
		return nil, contracts.ArtifactRevoked.Errorf("the release of %s was revoked: %.200q", tool.Name, revoked.Reason)
	}
	revision, err := s.Client.Artifact(ctx, tool.Name, string(tool.Release.Artifact))
	if !a.Source {
		revision.Source, revision.File, revision.Modules = "", "", nil
	}
	return description{
		Name:         tool.Name,
		Description:  revision.Description,
		InputSchema:  revision.InputSchema,
		OutputSchema: revision.OutputSchema,
		NeedsID:      revision.Tree.Network,
		Release:      tool.Release.Number,
		Artifact:     revision.Digest,
		Packages:     revision.Packages.Wanted,
		Hosts:        revision.Hosts,
		Secrets:      revision.Secrets,
		Source:       revision.Source,
		File:         revision.File,
		Modules:      revision.Modules,
		Files:        revision.Files.Paths(),
	}, err
}

func (s Server) runtimeStatus(ctx context.Context, _ struct{}) (any, error) {
	return s.Client.RuntimeStatus(ctx)
}
