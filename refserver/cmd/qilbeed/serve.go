package main

import (
	"context"
	"log/slog"
	"os"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/spf13/cobra"

	"github.com/qilbee-tools/platform/executor/remote"
	"github.com/qilbee-tools/platform/qilbee/quota"
	"github.com/qilbee-tools/platform/refserver"
	"github.com/qilbee-tools/platform/refserver/config"
	"github.com/qilbee-tools/platform/storage/postgres"
)

func configFlag(command *cobra.Command) *string {
	return command.Flags().String("config", "", "a TOML `file`, which QILBEED_ variables override")
}

func serveCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "serve",
		Short: "Run the roles api, gateway and worker, or some of them, on PostgreSQL and Vault",
		Args:  cobra.NoArgs,
	}
	path := configFlag(command)
	roles := command.Flags().String("roles", "", "a `list` that overrides the configured roles")
	var model config.Embedding
	embeddingFlags(command.Flags(), &model)
	command.RunE = func(command *cobra.Command, _ []string) error {
		environment := os.Environ()
		if command.Flags().Changed("roles") {
			environment = append(environment, "QILBEED_ROLES="+*roles)
		}
		if model.URL != "" {
			environment = append(environment, "QILBEED_EMBEDDING_URL="+model.URL)
		}
		if model.Model != "" {
			environment = append(environment, "QILBEED_EMBEDDING_MODEL="+model.Model)
		}
		settings, err := config.Load(*path, environment)
		if err != nil {
			return err
		}
		return serve(command.Context(), settings)
	}
	return command
}

func serve(ctx context.Context, settings config.Config) error {
	logAsJSON(settings.Telemetry.LogLevel)
	listener, err := listen(ctx, settings.Listen, settings.TLS)
	if err != nil {
		return err
	}
	defer listener.Close()
	stopTracing, err := exportTraces(ctx, "qilbeed", settings.Telemetry.OTLPEndpoint)
	if err != nil {
		return err
	}
	defer stopTracing()
	parts, err := platformConfig(settings)
	if err != nil {
		return err
	}
	// Only the api role needs a way to Kubernetes, so the others can share its settings and have no token.
	if slices.Contains(settings.Roles, refserver.RoleAPI) {
		if parts.Joining, err = settings.Executors.Join.Joining(); err != nil {
			return err
		}
	}
	secrets, err := openVault(ctx, settings.Vault)
	if err != nil {
		return err
	}
	defer secrets.Close()
	store, err := postgres.OpenCurrent(ctx, settings.Database.URL)
	if err != nil {
		return err
	}
	defer store.Close()

	parts.Store, parts.Secrets, parts.Metrics = store, secrets, prometheus.DefaultRegisterer
	parts.Learning = learningFrom(ctx, settings.Learning.File, secrets)
	platform, err := refserver.New(parts)
	if err != nil {
		return err
	}
	shutdown := func() { within(ctx, settings.ShutdownGrace.Duration, platform.Shutdown) }
	defer shutdown()
	metricsURL, stopMetrics, err := serveMetrics(ctx, settings.Telemetry.MetricsListen)
	if err != nil {
		return err
	}
	defer stopMetrics()
	if err := announce(announcement{URL: listener.url, MetricsURL: metricsURL}); err != nil {
		return err
	}
	slog.InfoContext(ctx, "serving", "url", listener.url, "roles", settings.Roles)
	return listener.serve(ctx, platform, func() {
		// Even with nothing to drain, a load balancer needs time to see /readyz fail.
		noticed := time.After(settings.ShutdownDelay.Duration)
		shutdown()
		<-noticed
	})
}

// platformConfig is the part of a platform that needs nothing contacted.
func platformConfig(settings config.Config) (refserver.Config, error) {
	roots, err := config.Roots(settings.Executors.CAFile)
	if err != nil {
		return refserver.Config{}, err
	}
	embedder, err := settings.Embedding.Embedder()
	if err != nil {
		return refserver.Config{}, err
	}
	provider, err := settings.SignIn.Provider()
	if err != nil {
		return refserver.Config{}, err
	}
	blobs, err := openBlobs(settings.Bucket)
	tenants := map[string]quota.Limits{}
	for name, limits := range settings.Tenants {
		tenants[name] = limits.Quota()
	}
	return refserver.Config{
		Blobs:          blobs,
		Embedder:       embedder,
		SignIn:         provider,
		Roles:          settings.Roles,
		Connect:        remote.NewConnector(roots).Connect,
		CredentialHold: settings.Vault.Hold.Duration,
		Limits:         settings.Limits.Quota(),
		TenantLimits:   tenants,
		Webhooks:       settings.Webhooks.List(),
	}, err
}
