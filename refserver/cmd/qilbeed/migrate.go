package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/qilbee-tools/platform/storage/postgres"
	"github.com/qilbee-tools/platform/storage/sqlite"
)

func migrateCommand() *cobra.Command {
	command := &cobra.Command{Use: "migrate", Short: "Bring the database to this program's version", Args: cobra.NoArgs}
	flags := newStoreFlags(command)
	command.RunE = func(command *cobra.Command, _ []string) error {
		store, err := flags.open(command.Context(), postgres.Open, sqlite.Open)
		if err != nil {
			return err
		}
		fmt.Println("the database is up to date")
		return store.Close()
	}
	return command
}
