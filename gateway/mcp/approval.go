package mcp

import (
	"context"
	"fmt"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/release"
)

// maxUnreleased is how many of a tool's latest evaluations a description looks at.
const maxUnreleased = 5

const afterDecline = "A reviewer declined it, for this reason, and it can never be released. " +
	"Change the source or the cases to meet the reason before you propose it again."

// unreleased says what became of the latest revisions that would replace a tool's release, if they wait or were
// declined. It gives nothing if they cannot be read, or to an agent that cannot propose.
func (s Server) unreleased(ctx context.Context, tool contracts.Tool) (notes []string) {
	if !s.Author {
		return nil
	}
	latest, _ := s.Client.EvaluationsPage(ctx, tool.Name, contracts.PageRequest{Limit: maxUnreleased})
	for _, e := range latest.Items {
		revision := fmt.Sprintf("revision %s by %s", e.Candidate.Short(), e.Proposer)
		switch d := e.Disposition; {
		case d == nil || e.BaselineRelease != release.Number(tool):
		case d.State == contracts.DecisionWaiting:
			notes = append(notes, revision+" awaits review")
		case d.State == contracts.DecisionDeclined:
			notes = append(notes, fmt.Sprintf("%s was declined by %s: %.*q", revision, d.By, shownBytes, d.Reason))
		}
	}
	return notes
}

// notReleased refuses to describe a tool before its first release.
func (s Server) notReleased(ctx context.Context, tool contracts.Tool) error {
	parts := append([]string{tool.Name + " has no release yet"}, s.unreleased(ctx, tool)...)
	return contracts.NotReleased.Errorf("%s", strings.Join(parts, "; "))
}
