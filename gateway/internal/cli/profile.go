package cli

import (
	"context"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/gateway/client"
)

func (a *app) profile() *cobra.Command {
	return newParent("profile", "Create and list the profiles under which tools run, and move tools between them",
		a.profileCreate(), a.profileList(), a.profileMove())
}

func (a *app) profileList() *cobra.Command {
	cmd := newCommand("list", "List the profiles")
	return a.withClient(cmd, func(ctx context.Context, _ []string) error {
		const header = "NAME\tDIGEST\tRUNTIME\tTIME\tMEMORY\tPROCESSES\tFILES\tHOSTS\tTENANTS"
		return printList(a, a.client.Profiles(ctx), header, func(p contracts.Profile) []any {
			if p.Default {
				p.Name += " (default)"
			}
			if p.Successor != "" {
				p.Name += " (retired for " + p.Successor + ")"
			}
			limits := p.Spec.Limits
			return []any{
				p.Name, p.Digest.Short(), p.Spec.Runtime,
				limits.Wall(), contracts.FormatBytes(limits.MemoryBytes), limits.Processes,
				contracts.FormatBytes(limits.Files()), commas(p.Spec.Hosts), commas(p.Tenants),
			}
		})
	})
}

func (a *app) profileCreate() *cobra.Command {
	var request contracts.ProfileRequest
	var executor, like string
	var wall time.Duration
	var memory, payload int
	files := sizeFlag(contracts.DefaultFileBytes)
	cmd := newCommand("create NAME", "Create an immutable profile on an executor's runtime")
	defaults, flags := request.Spec.WithDefaults(), cmd.Flags()
	flags.StringVar(&executor, "executor", "",
		"the executor whose runtime to use (default: the one that all healthy executors have)")
	flags.DurationVar(&wall, "time", defaults.Limits.Wall(), "the longest that a call may take")
	flags.IntVar(&memory, "memory", int(defaults.Limits.MemoryBytes>>20), "the most memory for a call, in `MiB`")
	flags.IntVar(&payload, "payload", defaults.Limits.InputBytes>>20, "the largest input and output, in `MiB`")
	flags.Var(&files, "files", "the most that a call's files may come to, each way, like 500MiB or 2GiB")
	flags.IntVar(&request.Spec.Limits.Processes, "processes", defaults.Limits.Processes,
		"the most processes and threads")
	flags.StringVar(&request.Spec.TimeZone, "time-zone", defaults.TimeZone, "the tools' local time zone")
	flags.StringArrayVar(&request.Spec.Hosts, "allow-host", nil,
		"a `host` that its tools may reach, as HOST or HOST:PORT (repeatable)")
	flags.StringSliceVar(&request.Spec.Preload, "preload", nil,
		"a `package` that executors may import ahead of a call, beside those on their own list (repeatable)")
	flags.StringArrayVar(&request.Tenants, "tenant", nil,
		"a `tenant` that may use it (repeatable; default: all, or with hosts, only the operator's)")
	flags.BoolVar(&request.Default, "default", false, "use it for pushes that name no profile")
	flags.StringVar(&like, "like", "", "a `profile` from which to take everything but the runtime")
	copied := []string{
		"time",
		"memory",
		"payload",
		"files",
		"processes",
		"time-zone",
		"allow-host",
		"preload",
		"tenant",
	}
	for _, flag := range copied {
		cmd.MarkFlagsMutuallyExclusive("like", flag)
	}
	return a.withClient(cmd, func(ctx context.Context, args []string) (err error) {
		limits := &request.Spec.Limits
		limits.WallMS, limits.MemoryBytes = wall.Milliseconds(), int64(memory)<<20
		limits.InputBytes, limits.OutputBytes = payload<<20, payload<<20
		if files != contracts.DefaultFileBytes { // which is left out, so that the digest is as it always was
			limits.FileBytes = int64(files)
		}
		if min(limits.WallMS, limits.MemoryBytes, int64(payload), int64(files), int64(limits.Processes)) < 1 {
			return contracts.InvalidRequest.Errorf("a profile's limits must be positive")
		}
		if request.Spec.Hosts, err = contracts.CleanHosts(request.Spec.Hosts); err != nil {
			return err
		}
		if like != "" {
			original, err := a.profileNamed(ctx, like)
			if err != nil {
				return err
			}
			request.Spec, request.Tenants = original.Spec, original.Tenants
		}
		if request.Spec.Runtime, err = a.runtimeOf(ctx, executor); err != nil {
			return err
		}
		profile, err := a.client.CreateProfile(ctx, args[0], request)
		if err != nil {
			return err
		}
		return a.print(profile, func() {
			a.say("profile %s is %s, on %s", profile.Name, profile.Digest.Short(), profile.Spec.Runtime.Name)
		})
	})
}

func (a *app) profileNamed(ctx context.Context, name string) (contracts.Profile, error) {
	for profile, err := range a.client.Profiles(ctx) {
		if err != nil || profile.Name == name || (profile.Default && name == contracts.DefaultProfile) {
			return profile, err
		}
	}
	return contracts.Profile{}, contracts.NotFound.Errorf("there is no profile %q", name)
}

// runtimeOf returns the named executor's runtime or, with no name, the one that all healthy executors have.
func (a *app) runtimeOf(ctx context.Context, name string) (contracts.Runtime, error) {
	executors, err := client.Collect(a.client.Executors(ctx))
	if err != nil {
		return contracts.Runtime{}, err
	}
	var runtimes []contracts.Runtime
	for _, e := range executors {
		if (e.Name == name || (name == "" && e.Healthy)) && !slices.Contains(runtimes, e.Runtime) {
			runtimes = append(runtimes, e.Runtime)
		}
	}
	switch {
	case len(runtimes) == 1:
		return runtimes[0], nil
	case name != "":
		return contracts.Runtime{}, contracts.NotFound.Errorf("there is no executor %q", name)
	}
	return contracts.Runtime{}, contracts.InvalidRequest.Errorf(
		"the healthy executors have %d runtimes among them: name one with --executor", len(runtimes))
}
