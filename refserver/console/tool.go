package console

import (
	"cmp"
	"errors"
	"slices"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/qilbee/artifact"
)

var toolRoutes = routes{
	"GET /scopes/{scope}/tools/{tool}":           showOverview,
	"GET /scopes/{scope}/tools/{tool}/source":    showSource,
	"GET /scopes/{scope}/tools/{tool}/history":   showHistory,
	"GET /scopes/{scope}/tools/{tool}/compare":   showComparison,
	"GET /scopes/{scope}/tools/{tool}/rollback":  confirmRollback,
	"POST /scopes/{scope}/tools/{tool}/rollback": rollBack,
	"GET /scopes/{scope}/tools/{tool}/revoke":    confirmRevoke,
	"POST /scopes/{scope}/tools/{tool}/revoke":   revoke,
	"GET /scopes/{scope}/tools/{tool}/cases":     showHeldCases,
	"GET /scopes/{scope}/tools/{tool}/policy":    showPolicy,

	"GET /scopes/{scope}/tools/{tool}/health":                     showHealth,
	"POST /scopes/{scope}/tools/{tool}/canaries/{canary}/promote": promoteCanary,
	"POST /scopes/{scope}/tools/{tool}/canaries/{canary}/stop":    stopCanary,

	"GET /scopes/{scope}/decisions/{id}":          showDecision,
	"GET /scopes/{scope}/decisions/{id}/cases":    showDecisionCases,
	"POST /scopes/{scope}/decisions/{id}/replay":  startReplay,
	"POST /scopes/{scope}/decisions/{id}/publish": publish,
	"POST /scopes/{scope}/decisions/{id}/canary":  startCanary,
	"POST /scopes/{scope}/decisions/{id}/decline": decline,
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
	// Broken is set if the release cannot serve calls.
	Broken      *contracts.BrokenTool
	CanRollBack bool
}

func (v *visit) toolHead(name string) (toolHead, error) {
	tool, err := v.api.Tool(v.ctx, name)
	if err != nil {
		return toolHead{}, err
	}
	current, err := v.revisionOf(tool, "")
	head := toolHead{Tool: tool, Current: current, Obstacle: whyUncallable(tool, current)}
	if err != nil || tool.Release == nil {
		return head, err
	}
	if head.Obstacle == "" {
		head.Broken, _ = v.api.Broken(v.ctx, name) // the pages of a tool with a damaged child must still open
	}
	if v.Can(contracts.CanPublish) && tool.Release.Number > 1 {
		_, err := v.restorerOf(tool).target(0)
		head.CanRollBack = err == nil || errors.Is(err, errTooManyReads)
	}
	return head, nil
}

func (h toolHead) Summary() string { return firstLine(h.Current.Description) }

func (h toolHead) FileName() string { return artifact.FileName(h.Current.Manifest) }

type overviewPage struct {
	toolHead
	history
	Lineage lineage
	// Undrawn counts the revisions that the lineage leaves out.
	Undrawn   int
	Waiting   part[contracts.Page[contracts.Evaluation]]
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
	drawn := page.withoutOldDrafts()
	page.Lineage, page.Undrawn = drawLineage(drawn), len(page.Revisions.Items)-len(drawn.Revisions.Items)
	page.Evaluations.Items = page.Evaluations.Items[:min(recentRows, len(page.Evaluations.Items))]
	if head.Current.Kind == contracts.KindProcedure {
		page.Procedure = new(read(v.api.Procedure(v.ctx, name, "")))
		return v.show("overview", name, page)
	}
	page.Waiting = read(v.api.Waiting(v.ctx, name, contracts.PageRequest{Limit: recentRows}))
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
	Reviews  listing[contracts.Review]
	Restorer *restorer
}

func showHistory(v *visit) error {
	head, err := v.toolHead(v.r.PathValue("tool"))
	if err != nil {
		return err
	}
	page := historyPage{toolHead: head, history: v.history(head.Tool, longHistory)}
	page.Restorer = v.restorerOf(head.Tool, page.Revisions.Items...)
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
	from, to, err := v.compared(head)
	if err != nil {
		return err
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

// compared is by default the current revision against one that is waiting, or else against its neighbour.
func (v *visit) compared(head toolHead) (from, to contracts.Artifact, err error) {
	tool := head.Tool
	if tool.Release != nil && v.Field("from")+v.Field("to") == "" {
		waiting, err := v.api.Waiting(v.ctx, tool.Name, contracts.PageRequest{Limit: recentRows})
		if err == nil && len(waiting.Items) > 0 {
			return v.revisionPair(tool.Name, head.Current.Digest, waiting.Items[0].Candidate)
		}
	}
	if to, err = v.revisionOf(tool, v.Field("to")); err != nil {
		return from, to, err
	}
	from, err = v.revisionOf(tool, cmp.Or(v.Field("from"), string(to.Parent), string(tool.Latest)))
	if v.Field("from") == "" && from.PushedAt.After(to.PushedAt) {
		from, to = to, from
	}
	return from, to, err
}
