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
	list := a.command("list", "List the profiles", func(ctx context.Context, _ []string) error {
		return printList(
			a,
			a.client.Profiles(ctx),
			"NAME\tDIGEST\tRUNTIME\tTIME\tMEMORY\tPROCESSES\tHOSTS\tTENANTS",
			func(p contracts.Profile) []any {
				if p.Default {
					p.Name += " (default)"
				}
				if p.Successor != "" {
					p.Name += " (retired for " + p.Successor + ")"
				}
				limits := p.Spec.Limits
				return []any{
					p.Name,
					p.Digest.Short(),
					p.Spec.Runtime.Name,
					limits.Wall(),
					contracts.FormatBytes(limits.MemoryBytes),
					limits.Processes,
					commas(p.Spec.Hosts),
					commas(p.Tenants),
				}
			},
		)
	})
	return parent(
		"profile",
		"Create and list the profiles under which tools run, and move tools between them",
		a.profileCreate(),
		list,
		a.profileMove(),
	)
}

func (a *app) profileCreate() *cobra.Command {
	var request contracts.ProfileRequest
	var executor, like string
	var wall time.Duration
	var memory, payload int
	command := a.command(
		"create NAME",
		"Create an immutable profile on an executor's runtime",
		func(ctx context.Context, args []string) (err error) {
			limits := &request.Spec.Limits
			limits.WallMS, limits.MemoryBytes, limits.InputBytes, limits.OutputBytes = wall.Milliseconds(), int64(
				memory,
			)<<20, payload<<20, payload<<20
			if min(limits.WallMS, limits.MemoryBytes, int64(payload), int64(limits.Processes)) < 1 {
				return contracts.InvalidRequest.Errorf("a profile's limits must be positive")
			}
			if request.Spec.Hosts, err = contracts.CleanHosts(request.Spec.Hosts); err != nil {
				return err
			}
			if like != "" {
				model, err := a.profileNamed(ctx, like)
				if request.Spec, request.Tenants = model.Spec, model.Tenants; err != nil {
					return err
				}
			}
			if request.Spec.Runtime, err = a.runtime(ctx, executor); err != nil {
				return err
			}
			profile, err := a.client.CreateProfile(ctx, args[0], request)
			if err != nil {
				return err
			}
			return a.print(profile, func() {
				a.say("profile %s is %s, on %s", profile.Name, profile.Digest.Short(), profile.Spec.Runtime.Name)
			})
		},
	)
	defaults, flags := request.Spec.WithDefaults(), command.Flags()
	flags.StringVar(
		&executor,
		"executor",
		"",
		"the executor whose runtime to use (default: the one that all healthy executors have)",
	)
	flags.DurationVar(&wall, "time", defaults.Limits.Wall(), "the longest that a call may take")
	flags.IntVar(&memory, "memory", int(defaults.Limits.MemoryBytes>>20), "the most memory for a call, in `MiB`")
	flags.IntVar(&payload, "payload", defaults.Limits.InputBytes>>20, "the largest input and output, in `MiB`")
	flags.IntVar(
		&request.Spec.Limits.Processes,
		"processes",
		defaults.Limits.Processes,
		"the most processes and threads",
	)
	flags.StringVar(&request.Spec.TimeZone, "time-zone", defaults.TimeZone, "the tools' local time zone")
	flags.StringArrayVar(
		&request.Spec.Hosts,
		"allow-host",
		nil,
		"a `host` that its tools may reach, as HOST or HOST:PORT (repeatable)",
	)
	flags.StringArrayVar(
		&request.Spec.Preload,
		"preload",
		nil,
		"a `package` that executors may import ahead of a call (repeatable)",
	)
	flags.StringArrayVar(
		&request.Tenants,
		"tenant",
		nil,
		"a `tenant` that may use it (repeatable; default: all, or with hosts, only the operator's)",
	)
	flags.BoolVar(&request.Default, "default", false, "use it for pushes that name no profile")
	flags.StringVar(&like, "like", "", "a `profile` from which to take everything but the runtime")
	for _, flag := range []string{"time", "memory", "payload", "processes", "time-zone", "allow-host", "preload", "tenant"} {
		command.MarkFlagsMutuallyExclusive("like", flag)
	}
	return command
}

func (a *app) profileNamed(ctx context.Context, name string) (contracts.Profile, error) {
	for profile, err := range a.client.Profiles(ctx) {
		if err != nil || profile.Name == name || (profile.Default && name == contracts.DefaultProfile) {
			return profile, err
		}
	}
	return contracts.Profile{}, contracts.NotFound.Errorf("there is no profile %q", name)
}

func (a *app) runtime(ctx context.Context, name string) (contracts.Runtime, error) {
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
		"the healthy executors have %d runtimes among them: name one with --executor",
		len(runtimes),
	)
}
