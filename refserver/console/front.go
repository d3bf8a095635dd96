package console

import (
	"net/url"
	"slices"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/gateway/client"
)

var frontRoutes = routes{
	"GET /{$}":                  redirectHome,
	"GET /scopes/{scope}":       showFront,
	"GET /scopes/{scope}/tools": showTools,
}

const (
	// itemsPerList is how much of each list the front page shows.
	itemsPerList = 10
	// groupsExamined are the newest failure groups, among which it looks for those that need a person.
	groupsExamined = 30
	groupIsNewFor  = 7 * 24 * time.Hour
	// callsExamined are the open calls among which it looks for unknown ones, if the first page has too few.
	callsExamined = 1000
)

// frontPage has a list for each thing that needs a person. One that the key may not read is nil.
type frontPage struct {
	Executors *attention[contracts.ExecutorStatus]
	Broken    *attention[contracts.BrokenTool]
	Unknown   *attention[contracts.Receipt]
	Waiting   *attention[contracts.Evaluation]
	Failures  *attention[contracts.FailureGroup]
	Canaries  *attention[contracts.CanaryStatus]

	// Clear says, of each list that was read and is empty, what that means.
	Clear []string
	// Unread names the lists of the scope that the key may not read.
	Unread []string
	// Needed is whether any other was read.
	Needed bool
	// Sample is set for a scope that has no tools.
	Sample string
}

// attention is the part of one list that the front page shows.
type attention[T any] struct {
	Items []T
	// More, if set, is a link to the rest.
	More string
	Err  error
}

// onFront notes a list on the page, and returns it unless there is nothing to show.
func onFront[T any](page *frontPage, list attention[T], ifEmpty string) *attention[T] {
	if len(list.Items) == 0 && list.More == "" && list.Err == nil {
		page.Clear = append(page.Clear, ifEmpty)
		return nil
	}
	page.Needed = true
	return &list
}

func showFront(v *visit) error {
	page := new(frontPage)
	if v.Can(contracts.CanRead, contracts.CanEvaluate, contracts.CanPublish, contracts.CanAudit) {
		page.Waiting = onFront(page, v.waitingRevisions(), "No revision awaits review")
	} else {
		page.Unread = append(page.Unread, "revisions that await review")
	}
	if v.Can(contracts.CanRead) {
		page.Broken = onFront(page, v.brokenTools(), "No tool is broken")
	} else {
		page.Unread = append(page.Unread, "broken tools")
	}
	if v.Can(contracts.CallReaders()...) {
		page.Failures = onFront(page, v.newFailureGroups(), "No new failure group in the last seven days")
		unknown, ifNone := v.callsInDoubt()
		page.Unknown = onFront(page, unknown, ifNone)
	} else {
		page.Unread = append(page.Unread, "failure groups", "unknown calls")
	}
	if v.Can(contracts.CanRead, contracts.CanPublish, contracts.CanAudit) {
		page.Canaries = onFront(page, v.runningCanaries(), "No canary is running")
	} else {
		page.Unread = append(page.Unread, "canaries")
	}
	if v.administersExecutors() {
		page.Executors = onFront(page, v.executorsDown(), "No executor is down")
	}
	if !page.Needed && len(page.Clear) == 0 {
		return redirectHome(v)
	}
	if !page.Needed && v.Can(contracts.CanRead) {
		tools, err := v.api.ToolsPage(v.ctx, contracts.PageRequest{Limit: toolsPerPage})
		if err == nil && len(tools.Items) == 0 && tools.Next == "" {
			page.Sample = v.sample()
		}
	}
	v.autoRefresh()
	return v.show("front", "Needs attention", page)
}

// pageOf reads a list at the cursor that the query has under its name.
func pageOf[T any](v *visit, name string, read func(contracts.PageRequest) (contracts.Page[T], error)) attention[T] {
	page, err := read(contracts.PageRequest{Cursor: v.Field(name), Limit: itemsPerList})
	list := attention[T]{Items: page.Items, Err: err}
	if page.Next != "" {
		list.More = v.Link() + "?" + url.Values{name: {page.Next}}.Encode()
	}
	return list
}

func (v *visit) waitingRevisions() attention[contracts.Evaluation] {
	return pageOf(v, "waiting", func(page contracts.PageRequest) (contracts.Page[contracts.Evaluation], error) {
		return v.api.Waiting(v.ctx, "", page)
	})
}

func (v *visit) brokenTools() attention[contracts.BrokenTool] {
	return pageOf(v, "broken", func(page contracts.PageRequest) (contracts.Page[contracts.BrokenTool], error) {
		return v.api.BrokenTools(v.ctx, page)
	})
}

// runningCanaries shows them all, since a scope has at most contracts.MaxCanaries.
func (v *visit) runningCanaries() (list attention[contracts.CanaryStatus]) {
	list.Items, list.Err = client.Collect(v.api.RunningCanaries(v.ctx))
	return list
}

func (v *visit) executorsDown() (list attention[contracts.ExecutorStatus]) {
	list.Items, list.Err = client.Collect(v.api.Executors(v.ctx))
	list.Items = slices.DeleteFunc(list.Items, func(e contracts.ExecutorStatus) bool {
		return e.Healthy || e.Collected || e.State == contracts.ExecutorRetired
	})
	return list
}

// callsInDoubt looks among the oldest open calls, which is where those stay.
func (v *visit) callsInDoubt() (list attention[contracts.Receipt], ifNone string) {
	var open contracts.Page[contracts.Receipt]
	for _, limit := range []int{rowsPerPage, callsExamined} {
		open, list.Err = v.api.OpenCallsPage(v.ctx, contracts.PageRequest{Cursor: open.Next, Limit: limit})
		unknown := slices.DeleteFunc(open.Items, func(r contracts.Receipt) bool { return !inDoubt(r) })
		list.Items = append(list.Items, unknown...)
		if len(list.Items) > itemsPerList {
			list.Items, list.More = list.Items[:itemsPerList], v.Link("unknown")
			break
		}
		if open.Next == "" {
			return list, "No call has an unknown outcome"
		}
	}
	return list, "None of the oldest open calls has an unknown outcome"
}

// newFailureGroups are those that are the fault of a tool or of a machine, of revisions that still serve calls.
func (v *visit) newFailureGroups() attention[contracts.FailureGroup] {
	return pageOf(v, "failures", func(request contracts.PageRequest) (contracts.Page[contracts.FailureGroup], error) {
		request.Limit = groupsExamined
		page, err := v.api.FailureGroupsPage(v.ctx, request)
		isOld := func(g contracts.FailureGroup) bool { return time.Since(g.FirstAt) > groupIsNewFor }
		if at := slices.IndexFunc(page.Items, isOld); at >= 0 {
			page.Items, page.Next = page.Items[:at], ""
		}
		page.Items = slices.DeleteFunc(page.Items, func(g contracts.FailureGroup) bool {
			return (g.Kind != contracts.FailureBug && g.Kind != contracts.FailurePlatform) || v.isReplaced(g)
		})
		return page, err
	})
}

// isReplaced reports whether a group's revision is known to serve no more calls.
func (v *visit) isReplaced(g contracts.FailureGroup) bool {
	if !v.Can(contracts.CanRead) {
		return false
	}
	tool, err := v.api.Tool(v.ctx, g.Tool)
	switch {
	case err != nil || tool.Release == nil:
		return false
	case tool.Archived != nil || tool.Revocation(g.Artifact) != nil:
		return true
	case tool.Release.Artifact == g.Artifact: // it may have been the canary's
		return false
	case g.Canary != "":
		return tool.Canary == nil || tool.Canary.ID != g.Canary
	}
	return tool.Release.Number != g.Release
}
