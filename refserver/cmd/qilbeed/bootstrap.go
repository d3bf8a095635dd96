package main

import (
	"errors"
	"fmt"
	"log/slog"
	"os"

	"github.com/spf13/cobra"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/refserver/config"
	"github.com/qilbee-tools/platform/storage/postgres"
)

func bootstrapCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "bootstrap",
		Short: "Prepare the database, and print the operator's first key, once",
		Args:  cobra.NoArgs,
	}
	path := configFlag(command)
	lost := command.Flags().String("recover", "",
		"issue another administrator's key for a `tenant` that has lost its own")
	command.RunE = func(command *cobra.Command, _ []string) error {
		ctx := command.Context()
		settings, err := config.Load(*path, os.Environ())
		if err != nil {
			return err
		}
		open := postgres.Open
		if *lost != "" {
			open = postgres.OpenCurrent
		}
		store, err := open(ctx, settings.Database.URL)
		if err != nil {
			return err
		}
		defer store.Close()

		var issued contracts.IssuedKey
		directory := access.Directory{Gate: access.NewGate(store, slog.Default())}
		if *lost != "" {
			issued, err = directory.Recover(ctx, *lost)
		} else if issued, err = directory.Bootstrap(ctx); errors.Is(err, contracts.IdempotencyConflict) {
			err = fmt.Errorf("%w; if it is lost, use --recover %s", err, access.OperatorTenant)
		}
		if err != nil {
			return err
		}
		const format = "key %s of tenant %s can do everything there. Its token is shown only now:\n"
		fmt.Fprintf(os.Stderr, format, issued.ID, issued.Tenant)
		fmt.Println(issued.Token)
		return nil
	}
	return command
}
