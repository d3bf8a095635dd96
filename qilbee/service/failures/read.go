package failures

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/service/callstore"
	"github.com/qilbee-tools/platform/qilbee/service/toolstore"
	"github.com/qilbee-tools/platform/storage"
)

// maxMessage is how many characters of a sample's message a group shows.
const maxMessage = 1000

// kinds are in the order in which they are listed.
var kinds = []contracts.FailureKind{
	contracts.FailureBug, contracts.FailurePlatform, contracts.FailureChild, contracts.FailureUnknown,
	contracts.FailureRaised, contracts.FailureCaller,
}

// OfRelease lists the groups of a release and its canaries. Release 0 means the current one.
func (s Service) OfRelease(
	ctx context.Context, caller contracts.Principal, scope, tool string, release int,
) (found contracts.ReleaseFailures, err error) {
	permit, err := s.Gate.InScope(ctx, caller, scope, "failure.list", contracts.CallReaders()...)
	if err != nil {
		return found, err
	}
	catalog := toolstore.Catalog{Store: s.Gate.Store}
	current, err := catalog.Tool(ctx, permit.In, tool)
	if err != nil {
		return found, err
	}
	if release != 0 {
		if _, err := catalog.History(ctx, permit.In, tool)(release); err != nil {
			return found, err
		}
	}
	found.Release = cmp.Or(release, cmp.Or(current.Value.Release, new(contracts.Release)).Number)
	rows, err := ofRelease(ctx, s.Gate.Store, permit.In, tool, found.Release)
	if err != nil {
		return found, err
	}
	found.Groups, err = s.resolveAll(ctx, permit.In, rows)
	slices.SortStableFunc(found.Groups, func(a, b contracts.FailureGroup) int {
		return cmp.Or(slices.Index(kinds, a.Kind)-slices.Index(kinds, b.Kind), cmp.Compare(b.Count, a.Count))
	})
	return found, err
}

// Newest lists the groups of all a scope's tools and releases, by their first failures, newest first.
func (s Service) Newest(
	ctx context.Context, caller contracts.Principal, scope string, request contracts.PageRequest,
) (page contracts.Page[contracts.FailureGroup], err error) {
	permit, err := s.Gate.InScope(ctx, caller, scope, "failure.list", contracts.CallReaders()...)
	if err != nil {
		return page, err
	}
	query := storage.Query{Index: storage.ByRank, Tenant: permit.In.Tenant, Scope: scope, Reverse: true}
	rows, err := groups.PageOfRows(ctx, s.Gate.Store, query, request)
	if err != nil {
		return page, err
	}
	page.Next = rows.Next
	page.Items, err = s.resolveAll(ctx, permit.In, rows.Items)
	return page, err
}

// Get reads one of a tool's groups.
func (s Service) Get(
	ctx context.Context, caller contracts.Principal, scope, tool, id string,
) (group contracts.FailureGroup, err error) {
	permit, err := s.Gate.InScope(ctx, caller, scope, "failure.read", contracts.CallReaders()...)
	if err != nil {
		return group, err
	}
	if group, err = Find(ctx, s.Gate.Store, permit.In, tool, id); err != nil {
		return group, err
	}
	return s.resolve(ctx, permit.In, group)
}

func (s Service) resolveAll(
	ctx context.Context, in contracts.Namespace, rows []storage.Row[record],
) (resolved []contracts.FailureGroup, err error) {
	resolved = make([]contracts.FailureGroup, len(rows))
	for i, row := range rows {
		if resolved[i], err = s.resolve(ctx, in, row.Value.FailureGroup); err != nil {
			return nil, err
		}
	}
	return resolved, nil
}

// resolve gives a group the message of its newest sample that is not erased, and drops the samples before that.
func (s Service) resolve(
	ctx context.Context, in contracts.Namespace, group contracts.FailureGroup,
) (contracts.FailureGroup, error) {
	for ; len(group.Samples) > 0; group.Samples = group.Samples[1:] {
		receipt, err := callstore.Calls{Store: s.Gate.Store}.Receipt(ctx, in, group.Samples[0])
		if err != nil && !isLost(err) {
			return group, err
		}
		if receipt.Error != nil {
			group.Message = fmt.Sprintf("%.*s", maxMessage, receipt.Error.Message)
			break
		}
	}
	return group, nil
}
