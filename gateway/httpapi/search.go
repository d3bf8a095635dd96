package httpapi

import (
	"context"
	"time"

	"github.com/qilbee-tools/platform/contracts"
)

type searchRequest struct {
	Scoped
	Words string `query:"q" doc:"With none, the tools are listed by name."`
	Limit int    `query:"limit" minimum:"1" maximum:"100" default:"10"`

	Tools   []string `query:"tool" doc:"In place of q: exactly these tools, up to 100, whatever the limit. One that cannot be called is not_found."`
	Schemas bool     `query:"schemas" doc:"Give each hit input_schema and renamed."`
}

type callList struct {
	Scoped
	Paged
	Tool     string `query:"tool"`
	Caller   string `query:"caller"`
	State    string `query:"state" enum:"succeeded,failed,cancelled,not_started,abandoned"`
	Released bool   `query:"released" doc:"Leave out the calls of drafts, evaluations, developments and replays."`

	Since time.Time `query:"since" doc:"Only the calls that settled at this time or later."`
	Until time.Time `query:"until" doc:"Only the calls that settled before this time."`
}

func (s *server) searchRoutes() {
	handle(
		s,
		route{"GET " + inScope + "/search", "search", "Rank the released tools by name, description and parameters"},
		func(ctx context.Context, caller contracts.Principal, r *searchRequest) (contracts.SearchResult, error) {
			request := contracts.SearchRequest{Words: r.Words, Limit: r.Limit, Tools: r.Tools, Schemas: r.Schemas}
			return s.Search.Search(ctx, caller, r.Scope, request)
		},
	)
	handle(
		s,
		route{"GET " + inScope + "/calls", "list-calls", "List the settled calls, newest first"},
		func(ctx context.Context, caller contracts.Principal, r *callList) (contracts.Page[contracts.CallSummary], error) {
			return s.Usage.Calls(
				ctx,
				caller,
				r.Scope,
				contracts.CallFilter{
					Tool:     r.Tool,
					Caller:   r.Caller,
					State:    contracts.State(r.State),
					Released: r.Released,
					Since:    r.Since,
					Until:    r.Until,
				},
				r.page(),
			)
		},
	)
	handle(
		s,
		route{
			"GET " + inScope + "/tools/{tool}/activity",
			"get-activity",
			"Count a tool's calls and failures by the hour",
		},
		func(ctx context.Context, caller contracts.Principal, r *OfTool) (contracts.Activity, error) {
			return s.Usage.Activity(ctx, caller, r.Scope, r.Tool)
		},
	)
}
