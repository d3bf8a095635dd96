package console

import (
	"cmp"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
)

var frontRoutes = routes{
	"GET /{$}":                  redirectHome,
	"GET /scopes/{scope}":       redirectHome,
	"GET /scopes/{scope}/tools": showTools,
}

const toolsPerPage = 25

type toolsPage struct {
	Rows []toolRow
	Next string
	// Released is how many tools a search looked among.
	Released int
	// Fallback and Unembedded say why a search went by words, for all tools or for some.
	Fallback   string
	Unembedded int
}

type toolRow struct {
	Name, Summary, Rule string
	Parameters          []string
	// State, if set, is why it cannot be called.
	State          string
	Release, Cases int
	Network        bool
	Activity       part[activityChart]
	Err            error
}

func showTools(v *visit) error {
	find := browseTools
	if strings.TrimSpace(v.Field("q")) != "" {
		find = searchTools
	}
	page, err := find(v)
	if err != nil {
		return err
	}
	for i, row := range page.Rows {
		if row.Release > 0 {
			page.Rows[i].Activity = v.activity(row.Name, week)
		}
	}
	return v.show("tools", "Tools", page)
}

func searchTools(v *visit) (toolsPage, error) {
	found, err := v.api.Search(v.ctx, v.Field("q"), toolsPerPage)
	page := toolsPage{Released: found.Released, Fallback: found.Fallback, Unembedded: found.Unembedded}
	for _, hit := range found.Hits {
		page.Rows = append(page.Rows, toolRow{
			Name: hit.Tool, Summary: firstLine(hit.Description), Parameters: hit.Parameters, Network: hit.Network,
			Release: hit.Release, Rule: hit.Evidence.Rule, Cases: hit.Evidence.Cases,
		})
	}
	return page, err
}

// browseTools also lists what a search leaves out: unreleased tools, revoked tools and procedures.
func browseTools(v *visit) (toolsPage, error) {
	tools, err := v.api.ToolsPage(v.ctx, v.page(toolsPerPage))
	page := toolsPage{Next: tools.Next}
	for _, tool := range tools.Items {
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
		for _, p := range parameters(revision.InputSchema) {
			row.Parameters = append(row.Parameters, p.Name)
		}
		page.Rows = append(page.Rows, row)
	}
	return page, err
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
