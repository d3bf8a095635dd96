package python

import (
	"context"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/executor/internal/toolrequest"
	"github.com/qilbee-tools/platform/executor/packages"
)

// declarations joins what the source's inline metadata asks for with what the request does.
func (p *Python) declarations(ctx context.Context, r executor.DescribeRequest) (executor.Description, error) {
	declared, err := packages.ParseMetadata(r.Source)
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
	wanted := contracts.Union(declared.Dependencies, r.Packages)
	described.Packages, err = p.packages.Resolve(ctx, wanted, declared.RequiresPython)
	if err != nil && !contracts.IsAny(err, contracts.InvalidSource, contracts.LimitExceeded) {
		err = unavailable(err)
	}
	return described, err
}

// Lock chooses the packages of a source.
func (p *Python) Lock(ctx context.Context, r executor.DescribeRequest) (contracts.Packages, error) {
	described, err := p.declarations(ctx, r)
	return described.Packages, err
}

// Advise says which packages were held back from their newest versions.
func (p *Python) Advise(ctx context.Context, locked contracts.Packages) []string {
	return p.packages.HeldBack(ctx, locked)
}

// Install builds an environment unless there is one, and keeps it until release.
func (p *Python) Install(ctx context.Context, locked contracts.Packages) (release func(), err error) {
	_, release, err = p.acquire(ctx, locked.Lock)
	return release, err
}

// installed are the folders of a lock's packages. Either may be empty.
type installed struct {
	all string
	// listed has only those that a template may import. No other wheel has written there.
	listed string
}

func (i installed) areMixed() bool { return i.listed != "" && i.listed != i.all }

func (p *Python) acquireFor(ctx context.Context, t task) (_ installed, release func(), err error) {
	all, releaseAll, err := p.acquire(ctx, t.lock)
	if err != nil {
		return installed{}, nil, err
	}
	listedLock, others := p.packages.Split(t.lock, t.profile.Preload)
	if others == "" {
		return installed{all, all}, releaseAll, nil
	}
	// A call can do without the listed folder, so it does not wait for one to be built.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if t.entry == callEntry {
		cancel()
	}
	listed, releaseListed, err := p.acquire(ctx, listedLock)
	if err != nil {
		return installed{all: all}, releaseAll, nil //nolint:nilerr // each job then imports its packages
	}
	return installed{all, listed}, func() { releaseAll(); releaseListed() }, nil
}

// acquire gives no folder for an empty lock.
func (p *Python) acquire(ctx context.Context, lock string) (folder string, release func(), err error) {
	if lock == "" {
		return "", func() {}, nil
	}
	if folder, release, err = p.packages.Acquire(ctx, lock); err != nil {
		return "", nil, unavailable(err)
	}
	return folder, release, nil
}

func unavailable(cause error) error {
	return contracts.PackagesUnavailable.Errorf("the executor cannot get the tool's packages: %v", cause)
}
