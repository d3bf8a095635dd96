package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/prometheus/procfs"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor/node"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/internal/wait"
)

// aheadSample is a runtime whose sandboxes are started ahead of their calls, since it cannot fork.
type aheadSample struct {
	group, language, isolation string
	// gap is between calls, so that the next sandbox is ready.
	gap time.Duration
	p50 target
}

var aheadSamples = []aheadSample{
	{group: "node", language: "node", gap: 150 * time.Millisecond, p50: atMost(0.2)},
	{group: "gvisor", language: "python", isolation: "gvisor", gap: time.Second, p50: atMost(0.2)},
	{group: "node-gvisor", language: "node", isolation: "gvisor", gap: 1500 * time.Millisecond},
}

const (
	typeScriptSource = "export function double(n: number): { n: number } {\n  return { n: 2 * n };\n}\n"
	// coldJavaScript is that source with its types removed, so that a cold start compiles nothing.
	coldJavaScript = `function double(n) { return { n: 2 * n }; }
console.log(JSON.stringify(double(JSON.parse(require("fs").readFileSync(0, "utf8")).n)));`
	// spacedCalls are in each turn.
	spacedCalls = 8
)

// spaced is the median time that a caller waits who pauses before each call.
func spaced(gap time.Duration) metric {
	return metric{"ms", func(ctx context.Context, do operation, _ time.Duration) (float64, error) {
		var waits []float64
		for range spacedCalls {
			wait.Sleep(ctx, gap)
			start := time.Now()
			if err := do(ctx); err != nil {
				return 0, err
			}
			waits = append(waits, time.Since(start).Seconds()*1000)
		}
		// The last call's replacement must not slow the other side.
		wait.Sleep(ctx, gap)
		return median(waits), nil
	}}
}

func (b *bench) aheadAgainstCold(ctx context.Context, sample aheadSample) error {
	s, err := b.startServer(ctx)
	if err != nil {
		return err
	}
	if err := sample.makeDefault(ctx, s.client); err != nil {
		return err
	}
	t := trivialTool
	if sample.language == "node" {
		t.push = contracts.PushRequest{Source: typeScriptSource, File: t.name + ".ts"}
	}
	_, clients, err := s.tenants(ctx, t, busyTenants())
	if err != nil {
		return err
	}
	cold := sample.coldStart(ctx, t)
	one, all := s.party("Qilbee", t.calls(clients[0])), s.party("Qilbee", t.calls(clients...))
	err = b.compare(
		ctx,
		0,
		comparison{sample.group + ", p50 of spaced calls", spaced(sample.gap), one, cold, sample.p50},
	)
	if err != nil {
		return err
	}
	unspaced, err := one.turn(ctx, p50, 3*b.turn)
	if err != nil {
		return err
	}
	detail("one call after another", "%s ms", number(unspaced))
	receipt, err := clients[0].Call(ctx, newID(), t.request(newQuestion()))
	if err != nil {
		return err
	}
	if peak := receipt.Usage.MaxRSSBytes; peak != nil {
		detail("a call's peak", "%d MiB", *peak/mebibyte)
	}
	wait.Sleep(ctx, sample.gap)
	held, err := memoryBelow(s.executor)
	if err != nil {
		return err
	}
	detail("all idle sandboxes", "%d MiB", held/mebibyte)
	title := fmt.Sprintf("%s, throughput at %d callers", sample.group, busyCallers())
	return b.compare(ctx, 3*b.turn, comparison{title, throughput(busyCallers()), all, cold, target{}})
}

func (a aheadSample) makeDefault(ctx context.Context, operator *client.Client) error {
	executors, err := client.Collect(operator.Executors(ctx))
	if err != nil {
		return err
	}
	for _, runtime := range executors[0].Runtimes() {
		if runtime.Language() == a.language && runtime.Isolation == a.isolation {
			request := contracts.ProfileRequest{Spec: contracts.ProfileSpec{Runtime: runtime}, Default: true}
			_, err := operator.CreateProfile(ctx, a.group, request)
			return err
		}
	}
	return fmt.Errorf("this machine cannot run %s under %s", a.language, cmp.Or(a.isolation, "bubblewrap"))
}

// coldStart has no limits and no record, and under gVisor, no network stack to set up.
func (a aheadSample) coldStart(ctx context.Context, t tool) party {
	command := []string{interpreter(ctx), "-S", "-c", coldScript(sample{source: trivialSource})}
	if a.language == "node" {
		program, _ := node.Resolve(ctx, "") // the server has it
		command = []string{program, "-e", coldJavaScript}
	}
	if a.isolation == "" {
		return coldParty("cold bubblewrap", t, slices.Concat(coldBubblewrap(command[0]), command))
	}
	return coldParty("cold gVisor", t, append([]string{"runsc", "--rootless", "--network=none", "do"}, command...))
}

// memoryBelow adds up a process's descendants, with each shared page counted once.
func memoryBelow(root int) (total uint64, err error) {
	all, err := processes()
	for parents := []int{root}; len(parents) > 0; parents = parents[1:] {
		for _, child := range all {
			if child.PPID != parents[0] {
				continue
			}
			parents = append(parents, child.PID)
			if p, err := procfs.NewProc(child.PID); err == nil {
				sizes, _ := p.ProcSMapsRollup() // one that has ended holds nothing
				total += sizes.Pss
			}
		}
	}
	return total, err
}
