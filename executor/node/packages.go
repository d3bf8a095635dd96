package node

import (
	"cmp"
	"context"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/executor/internal/toolrequest"
	"github.com/qilbee-tools/platform/executor/npm"
	"github.com/qilbee-tools/platform/internal/jssource"
)

// fileName is the name of a tool's own file, which its manifest need not state.
func fileName(tool, stated string) string { return cmp.Or(stated, tool+".ts") }

// declarations joins what the source asks for with what the request does.
func (n *Node) declarations(ctx context.Context, r executor.DescribeRequest) (executor.Description, error) {
	declared, err := jssource.Declarations(r.Source, r.Modules, r.Packages)
	if err != nil {
		return executor.Description{}, contracts.Wrap(err, fileName(r.Tool, r.File))
	}
	described, err := toolrequest.Declared(r, declared.Calls, declared.Secrets)
	if err != nil {
		return described, err
	}
	if r.Locked != nil {
		described.Packages = *r.Locked
		return described, nil
	}
	described.Packages, err = n.packages.Resolve(ctx, contracts.Union(declared.Packages, r.Packages))
	return described, err
}

// Lock chooses the packages of a source.
func (n *Node) Lock(ctx context.Context, r executor.DescribeRequest) (contracts.Packages, error) {
	described, err := n.declarations(ctx, r)
	return described.Packages, err
}

// Advise names the packages whose install scripts were not run.
func (n *Node) Advise(_ context.Context, locked contracts.Packages) []string {
	return npm.Advise(locked)
}

// Install installs the packages unless they are there, and keeps them until release. The compiler is among them, so
// that no call holds a slot while it waits for a registry, and the compiler is never the least recently used.
func (n *Node) Install(ctx context.Context, locked contracts.Packages) (release func(), err error) {
	_, releaseCompiler, err := n.compiler.Install(ctx)
	if err != nil {
		return nil, err
	}
	_, releasePackages, err := n.packages.Acquire(ctx, locked.Lock)
	if err != nil {
		releaseCompiler()
		return nil, err
	}
	return func() {
		releasePackages()
		releaseCompiler()
	}, nil
}
