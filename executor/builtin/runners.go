package builtin

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync"

	"github.com/qilbee-tools/platform/executor/node"
	"github.com/qilbee-tools/platform/executor/sandbox"
	"github.com/qilbee-tools/platform/executor/sandbox/gvisor"
	"github.com/qilbee-tools/platform/executor/worker"
)

// None leaves Node.js or runsc out when given as its name, even if it is installed.
const None = "none"

// Runners are each language that a machine has, under each isolation that it has.
type Runners struct {
	// First is Python under bubblewrap, which every executor needs. Others are for worker.Config.OtherRunners.
	First  *worker.Sandboxed
	Others []worker.Runner
	// Missing says why Node.js or gVisor is not among them, unless the Config left it out.
	Missing []error
	// Faults is the same for one whose program the Config names. Only Survey returns any.
	Faults []error

	isolations []sandbox.Isolation
}

// All returns the runners of this machine, which the caller must close. It proves that each language and
// each isolation works by using it.
// Node.js and gVisor are optional, unless the Config names their programs.
func All(ctx context.Context, config Config) (*Runners, error) {
	r, err := Survey(ctx, config)
	if err == nil && len(r.Faults) > 0 {
		r.Close()
		return nil, errors.Join(r.Faults...)
	}
	return r, err
}

// Survey is All, but fails only if there is no Python under bubblewrap.
func Survey(ctx context.Context, config Config) (*Runners, error) {
	first, err := Python(ctx, config)
	if err != nil {
		return nil, err
	}
	r := &Runners{First: first, isolations: []sandbox.Isolation{first.Isolation}}
	var javascript, strong *worker.Sandboxed
	var errNode, errGVisor error
	var probes sync.WaitGroup
	if config.Node.Interpreter != None {
		probes.Go(func() { javascript, errNode = nodeUnder(ctx, first.Isolation, config) })
	}
	if config.GVisor.Program != None {
		probes.Go(func() { strong, errGVisor = underGVisor(ctx, first.Language, config) })
	}
	probes.Wait()
	if javascript != nil {
		r.Others = append(r.Others, javascript)
	}
	if strong != nil {
		r.Others, r.isolations = append(r.Others, strong), append(r.isolations, strong.Isolation)
	}
	if javascript != nil && strong != nil {
		r.Others = append(r.Others, &worker.Sandboxed{Language: javascript.Language, Isolation: strong.Isolation})
	}
	r.note(errNode, config.Node.Interpreter != "" && !config.NodeWasFound)
	r.note(errGVisor, config.GVisor.Program != "")
	return r, nil
}

func (r *Runners) note(fault error, needed bool) {
	switch {
	case fault == nil:
	case needed:
		r.Faults = append(r.Faults, fault)
	default:
		r.Missing = append(r.Missing, fault)
	}
}

// Close frees what the isolations keep. No call may be running.
func (r *Runners) Close() {
	for _, isolation := range r.isolations {
		isolation.Close()
	}
}

func nodeUnder(ctx context.Context, isolation sandbox.Isolation, config Config) (*worker.Sandboxed, error) {
	if config.Dir != "" && config.Node.Packages.Dir == "" {
		config.Node.Packages.Dir = filepath.Join(config.Dir, "npm")
	}
	language, err := node.New(ctx, config.Node)
	if err != nil {
		return nil, err
	}
	runner := &worker.Sandboxed{Language: language, Isolation: isolation}
	if err := worker.Probe(ctx, runner); err != nil {
		return nil, fmt.Errorf("%s does not start in a sandbox: %w", runner.Runtime().Name, err)
	}
	return runner, nil
}

func underGVisor(ctx context.Context, language worker.Language, config Config) (*worker.Sandboxed, error) {
	if config.Dir != "" {
		config.GVisor.Private = append([]string{config.Dir}, config.GVisor.Private...)
	}
	isolation, err := gvisor.New(config.GVisor)
	if err != nil {
		return nil, fmt.Errorf("no gVisor: %w", err)
	}
	runner := &worker.Sandboxed{Language: language, Isolation: isolation}
	if err := worker.Probe(ctx, runner); err != nil {
		runner.Close()
		return nil, fmt.Errorf("no gVisor: %w\n%s", err, gvisor.Advice)
	}
	return runner, nil
}
