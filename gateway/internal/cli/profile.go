package cli

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/qilbee/language"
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
	var executor, like, lang, isolation string
	var wall time.Duration
	cmd := newCommand("create NAME", "Create an immutable profile on an executor's runtime")
	defaults, flags := request.Spec.WithDefaults(), cmd.Flags()
	memory, payload := sizeFlag(defaults.Limits.MemoryBytes), sizeFlag(defaults.Limits.InputBytes)
	files := sizeFlag(contracts.DefaultFileBytes)
	flags.StringVar(&executor, "executor", "",
		"the executor whose runtime to use (default: the one that all healthy executors have)")
	flags.StringVar(&lang, "language", "", "python, or node for JavaScript and TypeScript (default: python)")
	flags.StringVar(&isolation, "isolation", "", "bubblewrap or gvisor (default: bubblewrap)")
	flags.DurationVar(&wall, "time", defaults.Limits.Wall(), "the longest that a call may take")
	flags.Var(&memory, "memory", "the most memory for a call, like 2GiB; a bare number is in MiB")
	flags.Var(&payload, "payload", "the largest input and output, like 4MiB; a bare number is in MiB")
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
	flags.BoolVar(&request.Default, "default", false, "use it for the pushes in its language that name no profile")
	flags.StringVar(&like, "like", "", "a `profile` from which to take everything but the runtime's version")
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
		limits.WallMS, limits.MemoryBytes = wall.Milliseconds(), int64(memory)
		limits.InputBytes, limits.OutputBytes = int(payload), int(payload)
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
			original, err := a.profileNamed(ctx, like, cmp.Or(lang, language.Default().ID))
			if err != nil {
				return err
			}
			request.Spec, request.Tenants = original.Spec, original.Tenants
			lang = cmp.Or(lang, language.Of(original.Spec.Runtime).ID)
			isolation = cmp.Or(isolation, original.Spec.Runtime.Isolation)
		}
		lang = cmp.Or(lang, language.Default().ID)
		if request.Spec.Runtime, err = a.runtimeOf(ctx, executor, lang, isolation); err != nil {
			return err
		}
		profile, err := a.client.CreateProfile(ctx, args[0], request)
		if err != nil {
			return err
		}
		return a.print(profile, func() {
			a.say("profile %s is %s, on %s", profile.Name, profile.Digest.Short(), profile.Spec.Runtime.Label())
		})
	})
}

func (a *app) profileNamed(ctx context.Context, name, lang string) (contracts.Profile, error) {
	for profile, err := range a.client.Profiles(ctx) {
		isDefault := profile.Default && language.Of(profile.Spec.Runtime).ID == lang
		if err != nil || profile.Name == name || (isDefault && name == contracts.DefaultProfile) {
			return profile, err
		}
	}
	return contracts.Profile{}, contracts.NotFound.Errorf("there is no profile %q", name)
}

// bubblewrap is the name of the isolation of a runtime that names none.
const bubblewrap = "bubblewrap"

// runtimeOf returns a language's runtime on the named executor or, with no name, the one that all healthy ones have.
// With no isolation, it is the first that an executor lists.
func (a *app) runtimeOf(ctx context.Context, name, lang, isolation string) (none contracts.Runtime, err error) {
	executors, err := client.Collect(a.client.Executors(ctx))
	if err != nil {
		return none, err
	}
	executors = slices.DeleteFunc(executors, func(e contracts.ExecutorStatus) bool {
		return e.Name != name && (name != "" || !e.Healthy)
	})
	fits := func(r contracts.Runtime) bool {
		return language.Of(r).ID == lang && (isolation == "" || isolation == cmp.Or(r.Isolation, bubblewrap))
	}
	var found []contracts.Runtime
	for _, e := range executors {
		offered := e.Runtimes()
		if at := slices.IndexFunc(offered, fits); at >= 0 && !slices.Contains(found, offered[at]) {
			found = append(found, offered[at])
		}
	}
	switch {
	case len(found) == 1:
		return found[0], nil
	case len(executors) == 0 && name != "":
		return none, contracts.NotFound.Errorf("there is no executor %q", name)
	case len(executors) > 0 && len(found) == 0:
		return none, contracts.NotFound.Errorf("no executor offers %.80q under %.80q: see qilbee executor list. "+
			"After installing Node.js or runsc, restart the executor and register it again", lang, cmp.Or(isolation, bubblewrap))
	}
	return none, contracts.InvalidRequest.Errorf(
		"the healthy executors have %d runtimes among them: name one with --executor", len(found))
}
