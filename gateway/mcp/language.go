package mcp

import (
	"context"

	"github.com/qilbee-tools/platform/qilbee/language"
)

// fileToKeep returns the name of the current release's file, if a revision needs that to be in the same language.
// A tool that is new, or that the key cannot read, has none.
func (s Server) fileToKeep(ctx context.Context, name string) string {
	tool, err := s.Client.Tool(ctx, name)
	if err != nil || tool.Release == nil {
		return ""
	}
	released, err := s.Client.Artifact(ctx, name, string(tool.Release.Artifact))
	if err != nil || language.Of(released.Runtime).ID == language.Default().ID {
		return ""
	}
	return released.File
}
