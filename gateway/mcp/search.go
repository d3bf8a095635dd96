package mcp

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/gateway/client"
)

// These keep a hit short. describe_tool gives the rest.
const maxSummaryRunes, maxParameters = 200, 12

type searchArguments struct {
	Query string `json:"query"`
	Limit int    `json:"limit"`
}

type searchAnswer struct {
	Hits     []shortHit `json:"hits"`
	Released int        `json:"released"`
	Fallback string     `json:"fallback,omitzero"`
	Next     string     `json:"next,omitzero"`
	FreshID  string     `json:"fresh_invocation_id,omitzero"`
}

type shortHit struct {
	Tool        string   `json:"tool"`
	Description string   `json:"description"`
	Parameters  []string `json:"parameters"`
	Network     bool     `json:"network,omitzero"`
	Release     int      `json:"release"`
	RecentCalls int64    `json:"recent_calls,omitzero"`
	SuccessRate *float64 `json:"success_rate,omitzero"`
}

func (s Server) search(ctx context.Context, a searchArguments) (any, error) {
	found, err := s.Client.Search(ctx, a.Query, cmp.Or(a.Limit, 10))
	answer := searchAnswer{Released: found.Released, Fallback: found.Fallback}
	if found.Fallback != "" {
		answer.Next = "This search matched words only, and not their meaning. If no hit fits, try other words."
	}
	for _, hit := range found.Hits {
		answer.Hits = append(answer.Hits, shorten(hit))
		if hit.Network && answer.FreshID == "" {
			answer.FreshID = client.NewID()
		}
	}
	return answer, err
}

func shorten(hit contracts.Hit) shortHit {
	paragraph, _, _ := strings.Cut(strings.TrimSpace(hit.Description), "\n\n")
	short := shortHit{
		Tool: hit.Tool, Description: strings.Join(strings.Fields(paragraph), " "), Parameters: hit.Parameters,
		Network: hit.Network, Release: hit.Release, RecentCalls: hit.RecentCalls,
	}
	if summary := fmt.Sprintf("%.*s", maxSummaryRunes, short.Description); summary != short.Description {
		short.Description = summary + "…"
	}
	if len(hit.Parameters) > maxParameters {
		short.Parameters = slices.Concat(hit.Parameters[:maxParameters], []string{"…"})
	}
	if hit.SuccessRate != nil {
		short.SuccessRate = new(math.Floor(*hit.SuccessRate*1000) / 1000)
	}
	return short
}
