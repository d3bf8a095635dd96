package mcp

import (
	"context"
	"encoding/json"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/qilbee/release"
)

// These keep a description small enough for an agent's context.
const maxExamples, maxExampleBytes = 3, 1000

type describeArguments struct {
	Name   string `json:"name"`
	Source bool   `json:"source"`
	Offset int    `json:"offset"`
}

type description struct {
	Name         string            `json:"name"`
	Description  string            `json:"description"`
	InputSchema  json.RawMessage   `json:"input_schema"`
	OutputSchema json.RawMessage   `json:"output_schema"`
	NeedsID      bool              `json:"requires_invocation_id"`
	FreshID      string            `json:"fresh_invocation_id"`
	Limits       contracts.Limits  `json:"limits,omitzero"`
	Examples     []contracts.Case  `json:"examples,omitzero"`
	Release      int               `json:"release"`
	Artifact     digest.Digest     `json:"artifact_digest"`
	Packages     []string          `json:"packages,omitzero"`
	Hosts        []string          `json:"hosts,omitzero"`
	Secrets      []string          `json:"secrets,omitzero"`
	Source       string            `json:"source,omitzero"`
	File         string            `json:"file,omitzero"`
	Modules      contracts.Modules `json:"modules,omitzero"`
	Files        []string          `json:"files,omitzero"`
	Unreleased   []string          `json:"unreleased,omitzero"`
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
		return nil, s.notReleased(ctx, tool)
	}
	if revoked := tool.Revocation(tool.Release.Artifact); revoked != nil {
		return nil, contracts.ArtifactRevoked.Errorf("the release of %s was revoked: %.200q", tool.Name, revoked.Reason)
	}
	revision, err := s.Client.Artifact(ctx, tool.Name, string(tool.Release.Artifact))
	if err != nil {
		return nil, err
	}
	if !a.Source {
		revision.Source, revision.File, revision.Modules = "", "", nil
	}
	d := description{
		Name:         tool.Name,
		Description:  revision.Description,
		InputSchema:  revision.InputSchema,
		OutputSchema: revision.OutputSchema,
		NeedsID:      revision.Tree.Network,
		FreshID:      client.NewID(),
		Limits:       s.limits(ctx, revision.Profile),
		Examples:     s.examples(ctx, tool.Name),
		Release:      tool.Release.Number,
		Artifact:     revision.Digest,
		Packages:     revision.Packages.Wanted,
		Hosts:        revision.Hosts,
		Secrets:      revision.Secrets,
		Source:       revision.Source,
		File:         revision.File,
		Modules:      revision.Modules,
		Files:        revision.Files.Paths(),
		Unreleased:   s.unreleased(ctx, tool),
	}
	return reply{answer: d, offset: a.Offset, continueWith: "describe_tool with the same arguments"}, nil
}

// limits and examples give nothing if they cannot be read, since a tool can be called without them.
func (s Server) limits(ctx context.Context, sum digest.Digest) (limits contracts.Limits) {
	for profile, err := range s.Client.Profiles(ctx) {
		if err == nil && profile.Digest == sum {
			limits = profile.Spec.Limits
			limits.FileBytes = limits.Files()
			break
		}
	}
	return limits
}

func (s Server) examples(ctx context.Context, tool string) (examples []contracts.Case) {
	suite, _ := s.Client.VisibleSuite(ctx, tool)
	for _, c := range suite.Cases {
		c.ID, c.HTTP = "", nil
		if c.Erased || c.Hidden || len(c.Input)+len(c.Expected)+len(c.Matches) > maxExampleBytes {
			continue
		}
		if examples = append(examples, c); len(examples) == maxExamples {
			break
		}
	}
	return examples
}

func (s Server) runtimeStatus(ctx context.Context, _ struct{}) (any, error) {
	return s.Client.RuntimeStatus(ctx)
}
