package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/qilbee-tools/platform/storage/postgres"
	"github.com/qilbee-tools/platform/storage/sqlite"
)

func migrateCommand() *cobra.Command {
	command := &cobra.Command{Use: "migrate", Short: "Bring the database to this program's version", Args: cobra.NoArgs}
	flags := newStoreFlags(command)
	now := command.Flags().Bool("compact", false,
		"on PostgreSQL, also compact old calls now, and then lock the database to give back the room that they took")
	command.RunE = func(command *cobra.Command, _ []string) error {
		store, err := flags.open(command.Context(), postgres.Open, sqlite.Open)
		if err != nil {
			return err
		}
		fmt.Println("the database is up to date")
		if *now {
			err = compact(command.Context(), store)
		}
		return errors.Join(err, store.Close())
	}
	return command
}

func compact(ctx context.Context, store closingStore) error {
	database, ok := store.(*postgres.Store)
	if !ok {
		fmt.Println("SQLite has nothing to compact")
		return nil
	}
	fmt.Println("compacting: if this is stopped, run it again, and it goes on from there")
	moved, err := database.Compact(ctx)
	fmt.Printf("compacted %d records\n", moved)
	if err != nil {
		return err
	}
	return database.Shrink(ctx)
}
