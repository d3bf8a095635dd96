// Package canary runs an accepted revision beside a tool's release, and stops it if it fails more often (R8).
// The rules are in the pure package of the same name.
package canary

import (
	"context"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/service/release"
	"github.com/qilbee-tools/platform/qilbee/service/toolstore"
	"github.com/qilbee-tools/platform/storage"
)

// Service is safe for concurrent use. The methods that take a caller authorise it.
type Service struct {
	Gate     access.Gate
	Releases *release.Service
}

func (s Service) catalog() toolstore.Catalog { return toolstore.Catalog{Store: s.Gate.Store} }

func (s Service) permitRead(ctx context.Context, caller contracts.Principal, scope string) (access.Permit, error) {
	return s.Gate.InScope(
		ctx,
		caller,
		scope,
		"canary.read",
		contracts.CanRead,
		contracts.CanPublish,
		contracts.CanAudit,
	)
}

// Running lists a scope's running canaries, by their tools' names.
func (s Service) Running(
	ctx context.Context, caller contracts.Principal, scope string, page contracts.PageRequest,
) (contracts.Page[contracts.CanaryStatus], error) {
	permit, err := s.permitRead(ctx, caller, scope)
	if err != nil {
		return contracts.Page[contracts.CanaryStatus]{}, err
	}
	return toolstore.Canaries.Page(ctx, s.Gate.Store, byRank(permit.In, toolstore.RunningCanaries), page)
}

// OfTool reads a tool's running canary, and the one that ended last.
func (s Service) OfTool(
	ctx context.Context, caller contracts.Principal, scope, name string,
) (found contracts.ToolCanaries, err error) {
	permit, err := s.permitRead(ctx, caller, scope)
	if err != nil {
		return found, err
	}
	tool, err := s.catalog().Tool(ctx, permit.In, name)
	if err != nil {
		return found, err
	}
	if tool.Value.Canary != nil {
		row, err := s.catalog().RunningCanary(ctx, permit.In, tool.Value)
		if err != nil {
			return found, err
		}
		if row.Value.Ended == nil {
			found.Running = &row.Value
		}
	}
	query := byRank(permit.In, toolstore.EndedCanaries+name+"/")
	query.Reverse, query.Limit = true, 1
	ended, err := toolstore.Canaries.Salvage(ctx, s.Gate.Store, query)
	if intact := storage.Undamaged(ended); len(intact) > 0 {
		found.LastEnded = &intact[0].Value
	}
	return found, err
}

func byRank(in contracts.Namespace, prefix string) storage.Query {
	return storage.Query{Index: storage.ByRank, Tenant: in.Tenant, Scope: in.Scope, Prefix: prefix}
}

// find reads a tool, and then one of its canaries, which is running unless it says that it has ended.
func (s Service) find(
	ctx context.Context, in contracts.Namespace, name, id string,
) (tool storage.Row[contracts.Tool], row toolstore.CanaryRow, err error) {
	if err := contracts.CheckID(id); err != nil {
		return tool, row, err
	}
	if tool, err = s.catalog().Tool(ctx, in, name); err != nil {
		return tool, row, err
	}
	if isRunning(tool.Value, id) {
		salvaged, err := s.catalog().RunningCanary(ctx, in, tool.Value)
		return tool, salvaged.Row, err
	}
	row, err = toolstore.Canaries.Find(ctx, s.Gate.Store, in, toolstore.CanaryID(name, id))
	return tool, row, err
}

func isRunning(tool contracts.Tool, id string) bool {
	return tool.Canary != nil && tool.Canary.ID == id
}
