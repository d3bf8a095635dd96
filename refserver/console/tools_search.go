package console

import (
	"slices"
	"strings"
	"unicode"

	"github.com/qilbee-tools/platform/contracts"
)

// searchTools has the API's hits, which can all be called. Before them it puts the tool that has exactly that name,
// and after them new tools that await review, so that nobody has one written twice.
func searchTools(v *visit) (toolsPage, error) {
	query := strings.TrimSpace(v.Field("q"))
	found, err := v.api.Search(v.ctx, query, toolsPerPage)
	page := toolsPage{Released: found.Released, Fallback: found.Fallback, Unembedded: found.Unembedded}
	if err != nil {
		return page, err
	}
	for _, hit := range found.Hits {
		page.Rows = append(page.Rows, toolRow{
			Name: hit.Tool, Summary: firstLine(hit.Description), Parameters: hit.Parameters, Network: hit.Network,
			Release: hit.Release, Rule: hit.Evidence.Rule, Cases: hit.Evidence.Cases,
		})
	}
	if !page.has(query) && contracts.CheckName("tool", query) == nil {
		if tool, err := v.api.Tool(v.ctx, query); err == nil {
			page.Rows = slices.Insert(page.Rows, 0, v.rowOf(tool))
		}
	}
	waiting, err := v.api.Waiting(v.ctx, "", contracts.PageRequest{Limit: toolsPerPage})
	page.Unsearched, page.Err = waiting.Next != "", err
	for _, e := range waiting.Items {
		if e.BaselineRelease > 0 || page.has(e.Tool) {
			continue
		}
		row := v.rowOf(contracts.Tool{Name: e.Tool, Latest: e.Candidate})
		if row.matches(query) {
			page.Rows = append(page.Rows, row)
		} else {
			page.Unsearched = true
		}
	}
	return page, nil
}

func (p toolsPage) has(name string) bool {
	return slices.ContainsFunc(p.Rows, func(row toolRow) bool { return row.Name == name })
}

// matches looks for any word of a query. A short one counts only in the name, since most summaries have "the".
func (r toolRow) matches(query string) bool {
	name, summary := strings.ToLower(r.Name), strings.ToLower(r.Summary)
	words := strings.FieldsFunc(strings.ToLower(query), func(c rune) bool {
		return !unicode.IsLetter(c) && !unicode.IsDigit(c)
	})
	return slices.ContainsFunc(words, func(word string) bool {
		return (len(word) >= 3 && strings.Contains(name, word)) || (len(word) >= 4 && strings.Contains(summary, word))
	})
}
