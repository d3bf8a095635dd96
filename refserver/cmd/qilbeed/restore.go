package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/executor/worker"
	"github.com/qilbee-tools/platform/refserver"
	"github.com/qilbee-tools/platform/refserver/config"
	"github.com/qilbee-tools/platform/storage"
	"github.com/qilbee-tools/platform/storage/postgres"
	"github.com/qilbee-tools/platform/storage/secretfile"
	"github.com/qilbee-tools/platform/storage/sqlite"
)

type restoreOptions struct {
	*storeFlags
	refserver.RestoreRequest
	from string
}

func restoreCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "restore",
		Short: "After a restore: stop new calls, and recover the lost ones from the executors' journals",
		Args:  cobra.NoArgs,
	}
	o := restoreOptions{storeFlags: newStoreFlags(command)}
	command.Flags().StringVar(
		&o.from, "from", "", "first replace dev's SQLite database with this `file` from qilbeed backup",
	)
	command.Flags().BoolVar(
		&o.Acknowledge, "acknowledge", false,
		"say that this database is the real one, accept what else was lost, and let calls run again",
	)
	command.Flags().BoolVar(
		&o.Declared, "declare", false, "stop new calls even if nothing shows that the database was restored",
	)
	command.Flags().StringSliceVar(
		&o.Without, "without", nil,
		"go on without the journals of these `executors`, whose lost calls can then run again",
	)
	command.RunE = func(command *cobra.Command, _ []string) error {
		slog.SetDefault(slog.New(slog.DiscardHandler))
		o.Declared = o.Declared || o.from != ""
		if o.ofServer() {
			return o.restoreServer(command.Context())
		}
		return o.restoreDev(command.Context())
	}
	return command
}

var errNotSQLite = errors.New(
	"--from is for SQLite: restore PostgreSQL with its own tools, and then run this without it",
)

func (o restoreOptions) restoreServer(ctx context.Context) error {
	if o.from != "" {
		return errNotSQLite
	}
	settings, err := config.Load(*o.config, os.Environ())
	if err != nil {
		return err
	}
	parts, err := platformConfig(settings)
	if err != nil {
		return err
	}
	secrets, err := openVault(ctx, settings.Vault)
	if err != nil {
		return err
	}
	defer secrets.Close()
	parts.Secrets = secrets
	return o.recoverCalls(ctx, parts)
}

// restoreDev reaches the executor of a dev that is running, and otherwise opens its journal.
func (o restoreOptions) restoreDev(ctx context.Context) error {
	dir, err := o.dir()
	if err != nil {
		return err
	}
	if o.from != "" && o.database != "" {
		return errNotSQLite
	}
	if _, err := os.Stat(dir); err != nil {
		return fmt.Errorf("%w; to restore into a new folder, make it first", err)
	}
	parts := refserver.Config{Secrets: secretfile.Dir(filepath.Join(dir, "secrets"))}
	brief, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	lock, err := worker.LockDir(brief, dir)
	if err != nil && o.from != "" {
		return fmt.Errorf("%w: stop it first", err)
	}
	if err != nil {
		return o.recoverCalls(ctx, parts)
	}
	defer lock.Close()
	if o.from != "" {
		kept, err := sqlite.Restore(ctx, o.from, sqliteIn(dir))
		if kept != "" {
			fmt.Printf("the database that this replaces is kept as %s\n", kept)
		}
		if err != nil {
			return err
		}
	}
	journal, err := worker.Open(
		ctx, worker.Config{Dir: filepath.Join(dir, "executor"), Runner: noRunner{}, Retention: forever},
	)
	if err != nil {
		return err
	}
	defer journal.Close()
	parts.Connect = func(string, string) (executor.Executor, error) { return journal, nil }
	return o.recoverCalls(ctx, parts)
}

const forever = 100 * 365 * 24 * time.Hour

// noRunner lets a journal be read on a machine with no sandbox.
type noRunner struct{ worker.Runner }

func (noRunner) Runtime() contracts.Runtime { return contracts.Runtime{} }

func (o restoreOptions) recoverCalls(ctx context.Context, parts refserver.Config) error {
	store, err := o.open(ctx, postgres.OpenCurrent, sqlite.Open)
	if err != nil {
		return err
	}
	defer store.Close()
	parts.Store, parts.Roles = store, []refserver.Role{refserver.RoleAPI}
	platform, err := refserver.New(parts)
	if err != nil {
		return err
	}
	defer platform.Shutdown(ctx)
	report, err := platform.Restore(ctx, o.RestoreRequest)
	switch {
	case !report.NoticedAt.IsZero():
		printRecovery(report)
	case err == nil && o.Acknowledge:
		fmt.Println("no restore is pending, so there is nothing to acknowledge")
	case err == nil:
		fmt.Println("Nothing shows that the database was restored, so nothing was changed, and calls go on.")
		fmt.Println("If it was, add --declare, which stops new calls while you redo what else was lost.")
	}
	if errors.Is(err, storage.ErrNotFound) {
		return fmt.Errorf(
			"%w\nits credential is in Vault, or for dev in secrets/ in the data folder: restore that too, and run this again",
			err,
		)
	}
	if slices.ContainsFunc(report.Executors, func(e refserver.ExecutorRecovery) bool { return e.Err != nil }) {
		return fmt.Errorf(
			"%w\nbring that executor back and run this again, or if it is gone for good, name it in --without", err,
		)
	}
	return err
}

func printRecovery(report refserver.RestoreReport) {
	for _, e := range report.Executors {
		switch {
		case e.Err != nil:
		case e.Calls == 1:
			fmt.Printf("recovered 1 call from %s\n", e.Name)
		default:
			fmt.Printf("recovered %d calls from %s\n", e.Calls, e.Name)
		}
		for _, operation := range e.Twice {
			fmt.Printf("warning: %s was used again before the restore was noticed, and may have run twice\n", operation)
		}
		if !e.PrunedBefore.IsZero() {
			fmt.Printf(
				"warning: %s has forgotten lost calls from before %s, so their IDs can run again\n", e.Name,
				e.PrunedBefore.Format(time.RFC3339),
			)
		}
	}
	for _, tenant := range report.LostTenants {
		fmt.Printf("warning: tenant %s was lost, with its keys and tools, and only its calls are back. "+
			"To give its owner a key, run qilbeed bootstrap --config FILE --recover %[1]s\n", tenant)
	}
	if report.LostBlobs > 0 {
		fmt.Printf("%d objects in the bucket are files whose records were lost: they will be removed in a week\n",
			report.LostBlobs)
	}
	start := "the start"
	if !report.WholeUntil.IsZero() {
		start = report.WholeUntil.Format(time.RFC3339)
	}
	fmt.Printf(`
Anything else done between %s and %s may be lost:
  revoked keys and artifacts, and withdrawn grants, work again until they are revoked again
  releases, rollbacks, erasures, and changes to policies and executors are undone
  error budget that was spent is back, so a holdout may have had more attempts than it counts

`, start, report.NoticedAt.Format(time.RFC3339))
	if report.Pending() {
		fmt.Println(
			"New calls are refused. Redo what matters, and then run qilbeed restore --acknowledge, with the same --config or --data.",
		)
	} else {
		fmt.Println("That is acknowledged, and calls can run again.")
	}
}
