package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"
)

func (a *app) archive() *cobra.Command {
	var undo bool
	cmd := newCommand("archive NAME", "Hide a tool and refuse its calls, until --undo")
	cmd.Flags().BoolVar(&undo, "undo", false, "bring the tool back")
	return a.withClient(cmd, func(ctx context.Context, args []string) error {
		if undo {
			return a.unarchive(ctx, args[0])
		}
		tool, err := a.client.Archive(ctx, args[0])
		if err != nil {
			return err
		}
		return a.print(tool, func() {
			a.say("%s is archived", tool.Name)
			if len(tool.Breaks) > 0 {
				a.say("this breaks the tools that pin it: %s", strings.Join(tool.Breaks, ", "))
			}
			a.note("its history and receipts stay; to bring it back: qilbee archive %s --undo", tool.Name)
		})
	})
}

func (a *app) unarchive(ctx context.Context, name string) error {
	tool, err := a.client.Unarchive(ctx, name)
	if err != nil {
		return err
	}
	return a.print(tool, func() {
		a.say("%s is active", tool.Name)
		if tool.Release != nil {
			a.sayCurrent(*tool.Release)
		}
		if tool.Outdated {
			a.note("its profile was retired, and it has not moved to the new one yet, so calls may find no executor. "+
				"If qilbee log %s shows no move soon, ship it again", tool.Name)
		}
	})
}
