package registry

import (
	"context"

	"github.com/qilbee-tools/platform/contracts"
)

// Inspect lists the tools that a source defines, and stores nothing. It loads the source as a push to
// the named tool would, so with the options that this would inherit, and only under that tool's grants.
func (r Registry) Inspect(
	ctx context.Context, caller contracts.Principal, scope, tool string, request contracts.PushRequest,
) (contracts.SourceTools, error) {
	permit, err := r.Gate.InScope(ctx, caller, scope, "tool.inspect", contracts.CanDevelop)
	if err != nil {
		return contracts.SourceTools{}, err
	}
	push, err := r.PrepareFor(ctx, permit, tool, request, Origin{By: caller.Subject, listsTools: true})
	if err != nil {
		return contracts.SourceTools{}, err
	}
	tools := append([]contracts.SourceTool{}, push.tools...)
	return contracts.SourceTools{Tools: tools, Inherited: push.Inherited()}, nil
}
