package main

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/refserver/config"
	"github.com/qilbee-tools/platform/storage/postgres"
	"github.com/qilbee-tools/platform/storage/sqlite"
)

// storeFlags name a platform's database: a server's by its configuration, or dev's as dev takes it.
type storeFlags struct {
	config         *string
	data, database string
}

func newStoreFlags(command *cobra.Command) *storeFlags {
	f := &storeFlags{config: configFlag(command)}
	command.Flags().StringVar(&f.data, "data", "",
		"the `folder` of qilbeed dev (default, with no configuration: ~/.qilbee/dev)")
	command.Flags().StringVar(&f.database, "database", "", "the PostgreSQL `URL` of qilbeed dev, if it has one")
	command.MarkFlagsMutuallyExclusive("config", "data")
	command.MarkFlagsMutuallyExclusive("config", "database")
	return f
}

// ofServer reports whether the flags, or the environment, name a server and not dev.
func (f *storeFlags) ofServer() bool {
	return f.data == "" && f.database == "" && isConfigured(*f.config)
}

func isConfigured(path string) bool {
	return path != "" ||
		slices.ContainsFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "QILBEED_") })
}

type opener[Store any] func(ctx context.Context, address string) (Store, error)

// open refuses a SQLite file that is absent. The openers say whether to migrate.
func (f *storeFlags) open(
	ctx context.Context, openURL opener[*postgres.Store], openFile opener[*sqlite.Store],
) (closingStore, error) {
	url, file, err := f.locate()
	if err != nil {
		return nil, err
	}
	if url != "" {
		return openURL(ctx, url)
	}
	if _, err := os.Stat(file); err != nil {
		return nil, err
	}
	return openFile(ctx, file)
}

// locate returns a PostgreSQL URL, or else the path of a SQLite file.
func (f *storeFlags) locate() (url, file string, err error) {
	if f.ofServer() {
		settings, err := config.Load(*f.config, os.Environ())
		return settings.Database.URL, "", err
	}
	if f.database != "" {
		return f.database, "", nil
	}
	dir, err := f.dir()
	return "", sqliteIn(dir), err
}

func (f *storeFlags) dir() (string, error) {
	usual, err := client.DevDir()
	if f.data == "" && err != nil {
		return "", errors.Join(err, errors.New("name a folder with --data, or a server with --config"))
	}
	return filepath.Abs(cmp.Or(f.data, usual))
}

func sqliteIn(dir string) string { return filepath.Join(dir, "qilbee.db") }
