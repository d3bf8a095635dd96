package usage

import (
	"cmp"
	"context"
	"path"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/service/feed"
	"github.com/qilbee-tools/platform/storage"
)

// searchDepth is the most calls that one page of a filtered list looks at.
const searchDepth = 1000

// Calls lists a scope's settled calls, newest first, and never those on hidden
// cases. A filtered page may be short, or empty, and still have a next.
func (s Service) Calls(
	ctx context.Context, caller contracts.Principal, scope string, filter contracts.CallFilter,
	request contracts.PageRequest,
) (page contracts.Page[contracts.CallSummary], err error) {
	_, err = s.Gate.InScope(
		ctx, caller, scope, "call.list", contracts.CanRead, contracts.CanResolve, contracts.CanAudit,
	)
	if err != nil {
		return page, err
	}
	query := storage.Query{Tenant: caller.Tenant, Scope: scope, Prefix: feed.ListPrefix(false), Reverse: true}
	if filter.Tool != "" {
		if err := contracts.CheckName("tool", filter.Tool); err != nil {
			return page, err
		}
		query.Index, query.Prefix = storage.ByRank, query.Prefix+filter.Tool+"/"
	}
	size := request.Size()
	if filter != (contracts.CallFilter{Tool: filter.Tool}) {
		request.Limit = searchDepth
	}
	rows, err := feed.Entries.PageOfRows(ctx, s.Gate.Store, query, request)
	page.Next = rows.Next
	for i, row := range rows.Items {
		if call := row.Value.Call; call != nil && matches(filter, *call) {
			page.Items = append(page.Items, *call)
		}
		if len(page.Items) == size && i < len(rows.Items)-1 {
			page.Next = path.Base(row.Key.ID)
			break
		}
	}
	return page, err
}

func matches(f contracts.CallFilter, call contracts.CallSummary) bool {
	return cmp.Or(f.State, call.State) == call.State && cmp.Or(f.Caller, call.Caller) == call.Caller &&
		(!f.Released || call.OfRelease())
}
