package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/qilbee-tools/platform/storage/postgres"
	"github.com/qilbee-tools/platform/storage/sqlite"
)

func migrateCommand() *cobra.Command {
	command := &cobra.Command{Use: "migrate", Short: "Bring the database to this program's version", Args: cobra.NoArgs}
	flags := newStoreFlags(command)
	command.RunE = func(command *cobra.Command, _ []string) error {
		var store closingStore
		url, file, err := flags.locate()
		if err != nil {
			return err
		}
		if url != "" {
			store, err = postgres.Open(command.Context(), url)
		} else if _, err = os.Stat(file); err == nil {
			store, err = sqlite.Open(command.Context(), file)
		}
		if err != nil {
			return err
		}
		fmt.Println("the database is up to date")
		return store.Close()
	}
	return command
}
