package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/qilbee-tools/platform/gateway/client"
)

// newCommand makes a command that checks its arguments against use. Each word after the name is a
// required argument, up to the first flag or bracket. A word in brackets is an optional one.
func newCommand(use, short string) *cobra.Command {
	words := strings.Fields(use)[1:]
	least := slices.IndexFunc(append(words, "-"), func(word string) bool { return word[0] == '-' || word[0] == '[' })
	most := least
	if least < len(words) && words[least][0] == '[' {
		most++
	}
	return &cobra.Command{Use: use, Short: short, Args: func(cmd *cobra.Command, args []string) error {
		if len(args) < least || len(args) > most {
			return fmt.Errorf("usage: %s", cmd.UseLine())
		}
		return checkValues(cmd, args)
	}}
}

// withClient gives a command its action, which runs once a.client is set.
func (a *app) withClient(cmd *cobra.Command, run func(ctx context.Context, args []string) error) *cobra.Command {
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		id := ownID(cmd, args)
		if err := a.connect(id); err != nil {
			return err
		}
		if isAmong(cmd, creatingCommands) {
			a.noteNewScope(cmd.Context())
		}
		return adviseOnUnknown(cmd, qualifyForOwnID(id, run(cmd.Context(), args)))
	}
	return cmd
}

// connect finds the server. id is the user's own ID, if there is one.
func (a *app) connect(id string) error {
	config, err := client.Discover()
	if err == nil {
		config.Scope = cmp.Or(a.scope, config.Scope)
		a.serverURL = config.URL
		a.client, err = client.New(config)
	}
	switch {
	case a.client == nil && id != "":
		return notLookedUp(id, err)
	case err != nil:
		return err
	case id == "":
		a.client = a.client.WithGeneratedIDs()
	}
	return nil
}

// checkValues refuses an empty or negative value, and release 0. In a script
// these are mistakes, and must not turn a guard off or make a new ID.
func checkValues(cmd *cobra.Command, args []string) (err error) {
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		value, kind := flag.Value.String(), flag.Value.Type()
		if kind == "func" {
			return // it keeps no value
		}
		if repeated, ok := flag.Value.(pflag.SliceValue); ok && slices.Contains(repeated.GetSlice(), "") {
			value = ""
		}
		isRelease := (flag.Name == "to" && kind == "int") || flag.Name == "expect-release"
		if value == "" || (kind != "string" && value[0] == '-') || (isRelease && value == "0") {
			err = fmt.Errorf("--%s cannot be %q", flag.Name, value)
		}
	})
	if slices.Contains(args, "") {
		return fmt.Errorf("an argument is empty; usage: %s", cmd.UseLine())
	}
	return err
}

// newParent makes a command that only holds others.
func newParent(use, short string, children ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, RunE: func(*cobra.Command, []string) error {
		names := make([]string, len(children))
		for i, child := range children {
			names[i] = child.Name()
		}
		return fmt.Errorf("usage: qilbee %s %s", use, strings.Join(names, "|"))
	}}
	cmd.AddCommand(children...)
	return cmd
}

func requireFlags(cmd *cobra.Command, flags ...string) {
	for _, flag := range flags {
		cobra.CheckErr(cmd.MarkFlagRequired(flag))
	}
}

// optional returns an argument, or "" if it was left out.
func optional(args []string, index int) string {
	if index < len(args) {
		return args[index]
	}
	return ""
}
