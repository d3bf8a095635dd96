package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/qilbee-tools/platform/storage/sqlite"
)

func backupCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "backup FILE",
		Short: "Copy dev's SQLite database to a new file, even while dev runs",
		Args:  cobra.ExactArgs(1),
	}
	flags := newStoreFlags(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		url, file, err := flags.locate()
		if err != nil {
			return err
		}
		if url != "" {
			return errors.New("PostgreSQL is backed up with pg_dump: see docs/runbooks/restore.md")
		}
		if err := sqlite.Backup(command.Context(), file, args[0]); err != nil {
			return err
		}
		fmt.Printf("backed up %s to %s\n", file, args[0])
		return nil
	}
	return command
}
