// Command bench measures Qilbee against its baselines, and exits with status 1
// if an answer is wrong or a target is missed. It is a module of its own so that
// the baselines are no dependency of the product. Run it with make bench.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"
)

type bench struct {
	bin, cpuProfile         string
	rounds, receipts, tools int
	dbosPool, rotation      int
	fileMiB, inputs         int
	turn, overload          time.Duration

	report
	// cleanUps undo what the running group has set up.
	cleanUps []func() error
}

// afterGroup runs a step when the running group ends, before the steps that were given earlier.
func (b *bench) afterGroup(step func() error) { b.cleanUps = append(b.cleanUps, step) }

// cleanUp only reports a step that fails, since that changes no figure.
func (b *bench) cleanUp() {
	for _, step := range slices.Backward(b.cleanUps) {
		if err := step(); err != nil {
			fmt.Fprintln(os.Stderr, "bench: clean up:", err)
		}
	}
	b.cleanUps = nil
}

func (b *bench) tempDir() (string, error) {
	dir, err := os.MkdirTemp("", "qilbee-bench-")
	b.afterGroup(func() error { return os.RemoveAll(dir) })
	return dir, err
}

type group struct {
	name string
	run  func(context.Context) error
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) error {
	if os.Getenv(echoVariable) != "" {
		return serveEcho()
	}
	b := new(bench)
	defer b.cleanUp() // after a panic
	groups := []group{{"echo", b.echo}}
	for _, s := range samples {
		groups = append(groups, group{s.group, func(ctx context.Context) error { return b.warmAgainstCold(ctx, s) }})
	}
	for _, s := range aheadSamples {
		groups = append(groups, group{s.group, func(ctx context.Context) error { return b.aheadAgainstCold(ctx, s) }})
	}
	groups = append(groups, []group{
		{"payload", b.payload},
		{"peak", b.peak},
		{"interfaces", b.interfaces},
		{"files", b.files},
		{"batch", b.batch},
		{"composite", b.composite},
		{"evaluation", b.evaluation},
		{"replay", b.replay},
		{"quota", b.quota},
		{"tenants", b.rotateTenants},
		{"locks", b.rotateLocks},
		{"goodput", b.goodput},
		{"memory", b.memory},
		{"scale", b.scale},
		{"console", b.console},
	}...)
	var names []string
	for _, g := range groups {
		names = append(names, g.name)
	}
	only := flag.String("only", strings.Join(names, ","), "the `groups` to run")
	flag.StringVar(&b.bin, "bin", "bin", "the `folder` that holds qilbeed and qilbee")
	flag.IntVar(&b.rounds, "rounds", 5, "how many turns each party takes at each measure")
	flag.DurationVar(
		&b.turn,
		"time",
		time.Second,
		"the length of a turn at throughput; one at p50 takes half, of scale or console a quarter, and of goodput twice as long",
	)
	flag.IntVar(&b.dbosPool, "dbos-pool", 32, "echo: how many connections DBOS may have")
	flag.StringVar(&b.cpuProfile, "cpuprofile", "",
		"echo: profile one more turn of the gateway, at 64 callers, into this `file`")
	flag.IntVar(&b.rotation, "rotation", 50, "tenants, locks: how many take turns")
	flag.IntVar(&b.fileMiB, "file-mib", 1024, "files: the file's size")
	flag.IntVar(&b.inputs, "inputs", 10_000, "batch: how many inputs it has")
	flag.IntVar(&b.receipts, "receipts", 1_000_000, "scale, console: how many receipts the full database holds")
	flag.IntVar(&b.tools, "tools", 10_000, "scale, console: how many tools it holds")
	flag.DurationVar(&b.overload, "overload", 30*time.Second, "memory: how long the overload lasts")
	flag.Parse()

	chosen := strings.Split(*only, ",")
	if flag.NArg() > 0 || slices.ContainsFunc(chosen, func(name string) bool { return !slices.Contains(names, name) }) {
		return fmt.Errorf("choose groups with -only, from %s", strings.Join(names, ","))
	}
	if min(b.rounds, b.receipts, b.tools, b.dbosPool, b.rotation, b.fileMiB, b.inputs) < 1 || b.turn <= 0 ||
		b.overload < time.Second {
		return errors.New("counts and -time must be positive, and -overload at least 1s")
	}
	if err := printMachine(ctx); err != nil {
		return err
	}
	var failures []error
	for _, g := range groups {
		if !slices.Contains(chosen, g.name) || ctx.Err() != nil {
			continue
		}
		fmt.Printf("\n== %s\n", g.name)
		start := time.Now()
		err := g.run(ctx)
		b.cleanUp()
		detail("took", "%.0fs", time.Since(start).Seconds())
		if err != nil {
			fmt.Println("FAILED:", err)
			failures = append(failures, fmt.Errorf("%s: %w", g.name, err))
		}
	}
	return errors.Join(append(failures, ctx.Err(), b.verdict())...)
}
