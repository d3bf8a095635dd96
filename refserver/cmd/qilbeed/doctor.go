package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"os"
	"slices"
	"strings"

	"github.com/lib/pq"
	"github.com/spf13/cobra"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor/builtin"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/integrity"
	"github.com/qilbee-tools/platform/qilbee/service/executorstore"
	"github.com/qilbee-tools/platform/qilbee/service/placement"
	"github.com/qilbee-tools/platform/refserver"
	"github.com/qilbee-tools/platform/refserver/config"
	"github.com/qilbee-tools/platform/storage"
	"github.com/qilbee-tools/platform/storage/postgres"
)

func doctorCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "doctor",
		Short: "Check a server's database, bucket, Vault, identity provider and executors, or with no configuration, this machine's sandboxes, languages and uv",
		Args:  cobra.NoArgs,
	}
	path := configFlag(command)
	var runners builtin.Config
	runnerFlags(command.Flags(), &runners)
	uv := command.Flags().String("uv", "", "the uv `program` to check (default: the one beside qilbeed, else uv)")
	command.RunE = func(command *cobra.Command, _ []string) error {
		slog.SetDefault(slog.New(slog.DiscardHandler))
		var d doctor
		if isConfigured(*path) {
			d.checkServer(command.Context(), *path)
		} else {
			d.checkSandbox(command.Context(), runners)
			d.checkUV(command.Context(), cmp.Or(*uv, findUV()))
		}
		if d.failures > 0 {
			return fmt.Errorf("%d of the checks failed", d.failures)
		}
		return nil
	}
	return command
}

// doctor leaves everything as it found it. Each error that it shows says how to fix it.
type doctor struct{ failures int }

func (d *doctor) report(subject string, err error) (passed bool) {
	if err != nil {
		d.failures++
		fmt.Printf("FAIL  %s: %s\n", subject, strings.ReplaceAll(err.Error(), "\n", "\n      "))
		return false
	}
	fmt.Println("ok    " + subject)
	return true
}

func (d *doctor) checkServer(ctx context.Context, path string) {
	var parts refserver.Config
	settings, err := config.Load(path, os.Environ())
	if err == nil {
		_, err = settings.TLS.Server()
	}
	if err == nil {
		parts, err = platformConfig(settings)
	}
	if !d.report("configuration", err) {
		return
	}

	store, err := postgres.OpenCurrent(ctx, settings.Database.URL)
	if err == nil {
		defer store.Close()
	}
	if _, network := errors.AsType[*net.OpError](err); network || pq.As(err) != nil {
		err = fmt.Errorf(
			"%w\ncheck that PostgreSQL is running, and the host, user, password and sslmode of database.url", err,
		)
	}
	hasStore := d.report("database", err)
	if hasStore {
		d.checkTenants(ctx, store, slices.Sorted(maps.Keys(settings.Tenants)))
	}

	if parts.SignIn != nil {
		d.checkProvider(ctx, *parts.SignIn)
		if hasStore {
			d.checkRules(ctx, store, parts.SignIn.Rules)
		}
	}
	if settings.Executors.Join != (config.Join{}) && slices.Contains(settings.Roles, refserver.RoleAPI) {
		d.report("joining, and Kubernetes' TokenReview", checkJoining(ctx, settings.Executors.Join, parts.Connect))
	}
	if parts.Blobs != nil {
		d.report("bucket", checkBucket(ctx, parts.Blobs))
	}

	secrets, err := openVault(ctx, settings.Vault)
	if err == nil {
		defer secrets.Close()
		err = secrets.Check(ctx, executorstore.CredentialName("any"))
	} else {
		err = fmt.Errorf("%w\ncheck the address, ca_file and login under [vault]", err)
	}
	if hasSecrets := d.report("Vault", err); !hasStore || !hasSecrets {
		fmt.Println("skip  executors: they need the database and Vault")
		return
	}
	if err := secrets.CheckDestroy(ctx, executorstore.CredentialName("any")); err != nil {
		fmt.Printf("warn  Vault keeps the older versions of removed secrets: %v\n", err)
	}
	if settings.Learning.File != "" {
		_, err := bindLearning(ctx, settings.Learning.File, secrets)
		d.report("learning: the file and its tokens", err)
	}
	monitor := storage.NewMonitor(store, slog.Default())
	gate := access.NewGate(monitor, slog.Default())
	d.checkExecutors(ctx, gate, placement.New(gate, secrets, parts.Connect, 0))
	d.report("records of executors and of work in progress", checkRecords(ctx, monitor))
}

// checkTenants finds limits that apply to nobody.
func (d *doctor) checkTenants(ctx context.Context, store storage.Store, names []string) {
	for _, name := range names {
		d.report("limits under [tenants."+name+"]", checkTenant(ctx, store, name))
	}
}

func checkTenant(ctx context.Context, store storage.Store, name string) error {
	err := access.Directory{Gate: access.NewGate(store, slog.Default())}.CheckTenant(ctx, name)
	if errors.Is(err, contracts.NotFound) {
		return fmt.Errorf("%w\ncorrect the name, which qilbee tenant list shows, or create the tenant", err)
	}
	return err
}

// checkRecords names the damage among the records that servers read by themselves.
func checkRecords(ctx context.Context, monitor *storage.Monitor) error {
	keys := monitor.Damaged()
	err := integrity.CheckDue(ctx, monitor, refserver.RecordKinds(), func(d integrity.Damage) {
		keys = append(keys, storage.Key{Kind: d.Kind, Tenant: d.Tenant, Scope: d.Scope, ID: d.ID})
	})
	if err != nil || len(keys) == 0 {
		return err
	}
	var lines []string
	for _, key := range keys {
		lines = append(
			lines, fmt.Sprintf("%s %q (tenant %q, scope %q) is damaged", key.Kind, key.ID, key.Tenant, key.Scope),
		)
	}
	return fmt.Errorf(
		"%s\nrun qilbeed check, and see docs/runbooks/integrity.md", strings.Join(contracts.Union(lines), "\n"),
	)
}
