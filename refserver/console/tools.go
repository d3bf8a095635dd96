package console

import (
	"cmp"
	"errors"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
)

const toolsPerPage = 25

type toolsPage struct {
	Rows []toolRow
	Next string
	// Sample is set for a scope that has no tools.
	Sample string

	// Released is how many tools a search looked among.
	Released int
	// Fallback and Unembedded say why a search went by words, for all tools or for some.
	Fallback   string
	Unembedded int
	// Unsearched is whether new tools that are not among the Rows may await review, and Err why that is not known.
	Unsearched bool
	Err        error
}

type toolRow struct {
	Name, Summary, Rule string
	Parameters          []string
	// State, if set, is why it cannot be called.
	State          string
	Release, Cases int
	Network        bool
	Broken         *contracts.BrokenTool
	// Proposal is its newest revision that awaits review, or else before its first release, the last evaluated.
	Proposal *proposalLink
	Activity part[activityChart]
	Err      error
}

type proposalLink struct{ Decision, Text, Tone string }

func showTools(v *visit) error {
	find := browseTools
	if strings.TrimSpace(v.Field("q")) != "" {
		find = searchTools
	}
	page, err := find(v)
	if err != nil {
		return err
	}
	for i := range page.Rows {
		v.completeRow(&page.Rows[i])
	}
	return v.show("tools", "Tools", page)
}

// browseTools also lists what a search leaves out: unreleased tools, revoked tools and procedures.
func browseTools(v *visit) (toolsPage, error) {
	tools, err := v.api.ToolsPage(v.ctx, v.page(toolsPerPage))
	page := toolsPage{Next: tools.Next}
	for _, tool := range tools.Items {
		page.Rows = append(page.Rows, v.rowOf(tool))
	}
	if len(page.Rows) == 0 && page.Next == "" && v.Field("cursor") == "" {
		page.Sample = v.sample()
	}
	return page, err
}

func (v *visit) rowOf(tool contracts.Tool) toolRow {
	revision, err := v.revisionOf(tool, "")
	row := toolRow{
		Name: tool.Name, Summary: firstLine(revision.Description), Network: revision.Tree.Network,
		State: whyUncallable(tool, revision), Err: err,
	}
	if tool.Release != nil {
		// The tool's policy and cases may have changed since, and are no evidence for this release.
		evaluation, err := v.api.Evaluation(v.ctx, tool.Release.Decision, 0)
		row.Release, row.Rule, row.Cases = tool.Release.Number, evaluation.Policy.Rule, evaluation.Cases
		if row.Err == nil {
			row.Err = err
		}
	}
	for _, m := range shapeOf(revision.InputSchema).members {
		row.Parameters = append(row.Parameters, m.key)
	}
	return row
}

// completeRow adds what neither a tool's record nor a hit says.
func (v *visit) completeRow(row *toolRow) {
	var errBroken, err error
	if row.Release > 0 {
		row.Activity = v.activity(row.Name, week)
		row.Broken, errBroken = v.api.Broken(v.ctx, row.Name)
	}
	row.Proposal, err = v.proposalLinkOf(*row)
	if row.Err == nil {
		row.Err = errors.Join(errBroken, err)
	}
}

func (v *visit) proposalLinkOf(row toolRow) (*proposalLink, error) {
	newest := contracts.PageRequest{Limit: 1}
	found, err := v.api.Waiting(v.ctx, row.Name, newest)
	if err == nil && len(found.Items) == 0 && row.Release == 0 {
		found, err = v.api.EvaluationsPage(v.ctx, row.Name, newest)
	}
	if len(found.Items) == 0 {
		return nil, err
	}
	switch e := found.Items[0]; {
	case e.Decision == nil:
		return &proposalLink{e.ID, "being evaluated", "plain"}, nil
	case e.Disposition == nil:
		return &proposalLink{e.ID, words(e.Decision.Verdict), tone(e.Decision.Verdict)}, nil
	case row.Release > 0:
		return &proposalLink{e.ID, "revision to review", "busy"}, nil
	case e.Disposition.State == contracts.DecisionWaiting:
		return &proposalLink{e.ID, "awaits review", "busy"}, nil
	default:
		return &proposalLink{e.ID, words(e.Disposition.State), tone(e.Disposition.State)}, nil
	}
}

// revisionOf reads a revision: by default the current one, else the last pushed. It is empty for a tool that has none.
func (v *visit) revisionOf(tool contracts.Tool, reference string) (contracts.Artifact, error) {
	if tool.Release != nil {
		reference = cmp.Or(reference, string(tool.Release.Artifact))
	}
	if reference = cmp.Or(reference, string(tool.Latest)); reference == "" {
		return contracts.Artifact{}, nil
	}
	return v.api.Artifact(v.ctx, tool.Name, reference)
}

// whyUncallable is why a tool cannot be called, if it cannot.
func whyUncallable(tool contracts.Tool, revision contracts.Artifact) string {
	switch {
	case revision.Kind == contracts.KindProcedure:
		return "procedure"
	case tool.Archived != nil:
		return "archived"
	case tool.Release == nil:
		return "not released"
	case tool.Revocation(tool.Release.Artifact) != nil:
		return "revoked"
	}
	return ""
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	return line
}
