package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/qilbee-tools/platform/contracts"
)

func (a *app) grant() *cobra.Command {
	var request contracts.GrantRequest
	cmd := newCommand("grant NAME", "Grant a tool hosts, higher limits, secrets or children, or withdraw them")
	flags := cmd.Flags()
	flags.StringVar(&request.Profile, "profile", "", "grant the hosts and limits of this `profile`")
	flags.StringArrayVar(&request.Hosts, "allow-host", nil,
		"a `host` that it may reach, as HOST or HOST:PORT (repeatable)")
	secretFlags{&request.Secrets, &request.Bindings}.register(flags)
	flags.StringArrayVar(&request.Calls, "call", nil,
		"a `tool` with hosts or secrets that it may have as a child (repeatable)")
	flags.BoolVar(&request.Withdraw, "withdraw", false, "withdraw what the other flags name, in place of granting it")
	return a.withClient(cmd, func(ctx context.Context, args []string) error {
		if len(request.Hosts)+len(request.Secrets)+len(request.Calls) == 0 && request.Profile == "" {
			return errors.New("give --profile, --allow-host, --secret or --call; qilbee show prints what a tool has")
		}
		tool, err := a.client.Grant(ctx, args[0], request)
		if err != nil {
			return err
		}
		return a.print(tool, func() { a.say("%s is granted %s", tool.Name, permissions(tool.Granted)) })
	})
}

func permissions(granted contracts.Permissions) string {
	var parts []string
	add := func(kind string, items []string) {
		if len(items) > 0 {
			parts = append(parts, kind+" "+commas(items))
		}
	}
	add("hosts", granted.Hosts)
	add("secrets", describeSecrets(granted))
	add("calls of", granted.Calls)
	add("up to", raisedLimits(granted.Limits))
	return cmp.Or(strings.Join(parts, "; "), "nothing beyond the default profile")
}

func raisedLimits(limits contracts.Limits) (raised []string) {
	if limits.WallMS > 0 {
		raised = append(raised, limits.Wall().String())
	}
	if limits.Processes > 0 {
		raised = append(raised, fmt.Sprint(limits.Processes, " processes"))
	}
	size := func(what string, bytes int64) {
		if bytes > 0 {
			raised = append(raised, contracts.FormatBytes(bytes)+" of "+what)
		}
	}
	size("memory", limits.MemoryBytes)
	size("input", int64(limits.InputBytes))
	size("output", int64(limits.OutputBytes))
	size("files", limits.FileBytes)
	return raised
}
