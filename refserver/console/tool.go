package console

import (
	"cmp"
	"slices"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/qilbee/artifact"
)

var toolRoutes = routes{
	"GET /scopes/{scope}/tools/{tool}":            showOverview,
	"GET /scopes/{scope}/tools/{tool}/source":     showSource,
	"GET /scopes/{scope}/tools/{tool}/history":    showHistory,
	"GET /scopes/{scope}/tools/{tool}/compare":    showComparison,
	"GET /scopes/{scope}/tools/{tool}/rollback":   confirmRollback,
	"POST /scopes/{scope}/tools/{tool}/rollback":  rollBack,
	"GET /scopes/{scope}/tools/{tool}/revoke":     confirmRevoke,
	"POST /scopes/{scope}/tools/{tool}/revoke":    revoke,
	"GET /scopes/{scope}/decisions/{id}":          showDecision,
	"POST /scopes/{scope}/decisions/{id}/publish": publish,
}

const (
	// longHistory is the most of each of a tool's lists that a page reads.
	longHistory = 100
	recentRows  = 5
)

// toolHead is what every page about a tool starts with.
type toolHead struct {
	Tool contracts.Tool
	// Current is the released revision, else the last pushed.
	Current  contracts.Artifact
	Obstacle string
}

func (v *visit) toolHead(name string) (toolHead, error) {
	tool, err := v.api.Tool(v.ctx, name)
	if err != nil {
		return toolHead{}, err
	}
	current, err := v.revisionOf(tool, "")
	return toolHead{tool, current, whyUncallable(tool, current)}, err
}

func (h toolHead) Summary() string { return firstLine(h.Current.Description) }

// CanRestore reports whether rolling back to a release would change what runs.
func (h toolHead) CanRestore(r contracts.Release) bool {
	return r.Artifact != h.Current.Digest && h.Tool.Revocation(r.Artifact) == nil
}

type overviewPage struct {
	toolHead
	history
	Lineage lineage
	// Waiting is an accepted decision that could become the next release.
	Waiting   *contracts.Evaluation
	Activity  part[activityChart]
	Calls     part[contracts.Page[contracts.CallSummary]]
	Procedure *part[contracts.Procedure]
}

func showOverview(v *visit) error {
	head, err := v.toolHead(v.r.PathValue("tool"))
	if err != nil {
		return err
	}
	name := head.Tool.Name
	page := overviewPage{toolHead: head, history: v.history(head.Tool, drawnHistory)}
	page.Lineage, page.Waiting = drawLineage(page.history), page.waiting()
	page.Evaluations.Items = page.Evaluations.Items[:min(recentRows, len(page.Evaluations.Items))]
	if head.Current.Kind == contracts.KindProcedure {
		page.Procedure = new(read(v.api.Procedure(v.ctx, name, "")))
		return v.show("overview", name, page)
	}
	window := week
	if v.Field("window") == day.Key {
		window = day
	}
	page.Activity = v.activity(name, window)
	released := contracts.CallFilter{Tool: name, Released: true}
	page.Calls = read(v.api.Calls(v.ctx, released, contracts.PageRequest{Limit: recentRows}))
	return v.show("overview", name, page)
}

type sourcePage struct {
	toolHead
	history
	Revision contracts.Artifact
	// Files are the paths of a revision that has several. Source is of the one named File.
	Files  []string
	File   string
	Source block
}

func showSource(v *visit) error {
	head, err := v.toolHead(v.r.PathValue("tool"))
	if err != nil {
		return err
	}
	revision, err := v.revisionOf(head.Tool, v.Field("revision"))
	if err != nil {
		return err
	}
	own := artifact.FileName(revision.Manifest)
	page := sourcePage{toolHead: head, Revision: revision, File: cmp.Or(v.Field("file"), own)}
	text, found := artifact.Files(revision.Manifest)[page.File]
	if !found {
		return contracts.NotFound.Errorf("this revision has no file %.200q", page.File)
	}
	if len(revision.Modules) > 0 {
		page.Files = append([]string{own}, revision.Modules.Paths()...)
	}
	page.history = v.history(head.Tool, longHistory)
	page.Source = block{Lines: colour(lexerOf(revision), text), Numbered: true}
	return v.show("source", "Source of "+head.Tool.Name, page)
}

type historyPage struct {
	toolHead
	history
	Reviews listing[contracts.Review]
}

func showHistory(v *visit) error {
	head, err := v.toolHead(v.r.PathValue("tool"))
	if err != nil {
		return err
	}
	page := historyPage{toolHead: head, history: v.history(head.Tool, longHistory)}
	page.Reviews = first(longHistory, v.api.Reviews(v.ctx, head.Tool.Name))
	return v.show("history", "History of "+head.Tool.Name, page)
}

type comparisonPage struct {
	toolHead
	history
	From, To digest.Digest
	Changes  part[changes]
}

func showComparison(v *visit) error {
	head, err := v.toolHead(v.r.PathValue("tool"))
	if err != nil {
		return err
	}
	to, err := v.revisionOf(head.Tool, v.Field("to"))
	if err != nil {
		return err
	}
	from, err := v.revisionOf(head.Tool, cmp.Or(v.Field("from"), string(to.Parent), string(head.Tool.Latest)))
	if err != nil {
		return err
	}
	if v.Field("from") == "" && from.PushedAt.After(to.PushedAt) {
		from, to = to, from
	}
	page := comparisonPage{toolHead: head, history: v.history(head.Tool, longHistory), From: from.Digest, To: to.Digest}
	for _, chosen := range []contracts.Artifact{to, from} {
		isChosen := func(r contracts.Artifact) bool { return r.Digest == chosen.Digest }
		// One that is too old for the list must still be what its menu shows.
		if page.Revisions.More && !slices.ContainsFunc(page.Revisions.Items, isChosen) {
			page.Revisions.Items = append(page.Revisions.Items, chosen)
		}
	}
	if to.Digest != "" {
		page.Changes = read(v.changesBetween(head.Tool.Name, from.Digest, to.Digest))
	}
	return v.show("compare", "Changes to "+head.Tool.Name, page)
}
