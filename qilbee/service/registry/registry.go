// Package registry stores tools and their immutable artifacts, and reads them back.
package registry

import (
	"context"
	"slices"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/quota"
	"github.com/qilbee-tools/platform/qilbee/release"
	"github.com/qilbee-tools/platform/qilbee/service/describe"
	"github.com/qilbee-tools/platform/qilbee/service/files"
	"github.com/qilbee-tools/platform/qilbee/service/placement"
	"github.com/qilbee-tools/platform/qilbee/service/profile"
	"github.com/qilbee-tools/platform/qilbee/service/toolstore"
	"github.com/qilbee-tools/platform/storage"
)

// Registry is the service. The methods that take a caller authorise it.
type Registry struct {
	Gate      access.Gate
	Profiles  profile.Service
	Executors *placement.Service
	Quota     *quota.Quota
	Files     files.Service
}

// Describer loads sources on the registry's executors.
func (r Registry) Describer() describe.Service {
	return describe.Service{Executors: r.Executors, Files: r.Files}
}

// Catalog reads tools for services that have already authorised their caller.
type Catalog = toolstore.Catalog

// Catalog reads the registry's records on nobody's behalf.
func (r Registry) Catalog() Catalog { return Catalog{Store: r.Gate.Store} }

// toolsRead bounds the work of one page of tools, since their states have no index.
const toolsRead = 500

// Tools lists a scope's tools in one state by name, released or not. A page that is not the last may be short, or
// empty.
func (r Registry) Tools(
	ctx context.Context, caller contracts.Principal, scope string, state contracts.ToolState,
	page contracts.PageRequest,
) (listed contracts.Page[contracts.Tool], err error) {
	permit, err := r.Gate.InScope(ctx, caller, scope, "tool.list", contracts.CanRead)
	if err != nil {
		return listed, err
	}
	query := storage.Query{Tenant: caller.Tenant, Scope: scope}
	inState := func(tool contracts.Tool) bool { return tool.State() == state }
	if listed, err = toolstore.Tools.PageWhere(ctx, r.Gate.Store, query, page, toolsRead, inState); err != nil {
		return listed, err
	}
	inherited, err := r.Catalog().Policy(ctx, nil, permit.In, release.NewTool(""))
	for i, tool := range listed.Items {
		if !release.HasOwnPolicy(tool) {
			listed.Items[i].Policy = inherited
		}
	}
	return listed, err
}

// Tool reads a tool.
func (r Registry) Tool(ctx context.Context, caller contracts.Principal, scope, name string) (contracts.Tool, error) {
	permit, err := r.Gate.InScope(ctx, caller, scope, "tool.read", contracts.CanRead)
	if err != nil {
		return contracts.Tool{}, err
	}
	row, err := r.Catalog().Tool(ctx, permit.In, name)
	if err == nil {
		row.Value.Policy, err = r.Catalog().Policy(ctx, nil, permit.In, row.Value)
	}
	return row.Value, err
}

// Artifact reads an artifact, given its digest or the start of it.
func (r Registry) Artifact(
	ctx context.Context, caller contracts.Principal, scope, tool, reference string,
) (contracts.Artifact, error) {
	if _, err := r.Tool(ctx, caller, scope, tool); err != nil {
		return contracts.Artifact{}, err
	}
	return r.Catalog().Artifact(ctx, contracts.Namespace{Tenant: caller.Tenant, Scope: scope}, tool, reference)
}

// Artifacts lists a tool's artifacts, newest first, and leaves out any that is damaged.
func (r Registry) Artifacts(
	ctx context.Context, caller contracts.Principal, scope, tool string, page contracts.PageRequest,
) (contracts.Page[contracts.Artifact], error) {
	if _, err := r.Tool(ctx, caller, scope, tool); err != nil {
		return contracts.Page[contracts.Artifact]{}, err
	}
	page.Limit = min(page.Size(), 50) // each carries its source
	query := storage.Query{
		Index:   storage.ByRank,
		Tenant:  caller.Tenant,
		Scope:   scope,
		Prefix:  tool + "/",
		Reverse: true,
	}
	listed, err := toolstore.Artifacts.Page(ctx, r.Gate.Store, query, page)
	listed.Items = slices.DeleteFunc(listed.Items, func(item contracts.Artifact) bool {
		key := storage.Key{
			Kind:   string(toolstore.Artifacts),
			Tenant: caller.Tenant,
			Scope:  scope,
			ID:     tool + "/" + item.Digest.Hex(),
		}
		return storage.Verify(key, item.Manifest, item.Digest) != nil
	})
	return listed, err
}

// Release reads one entry of a tool's history.
func (r Registry) Release(
	ctx context.Context, caller contracts.Principal, scope, tool string, number int,
) (contracts.Release, error) {
	if _, err := r.Tool(ctx, caller, scope, tool); err != nil {
		return contracts.Release{}, err
	}
	return r.Catalog().History(ctx, contracts.Namespace{Tenant: caller.Tenant, Scope: scope}, tool)(number)
}

// Releases lists a tool's history, newest first.
func (r Registry) Releases(
	ctx context.Context, caller contracts.Principal, scope, tool string, page contracts.PageRequest,
) (contracts.Page[contracts.Release], error) {
	if _, err := r.Tool(ctx, caller, scope, tool); err != nil {
		return contracts.Page[contracts.Release]{}, err
	}
	query := storage.Query{Tenant: caller.Tenant, Scope: scope, Prefix: tool + "/", Reverse: true}
	return toolstore.Releases.Page(ctx, r.Gate.Store, query, page)
}
