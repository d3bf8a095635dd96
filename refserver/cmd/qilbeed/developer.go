package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/refserver/config"
	"github.com/qilbee-tools/platform/refserver/developer"
)

// developerSettings are what a worker may not be given on a command line.
type developerSettings struct {
	Server client.Config
	Model  modelSettings
}

type developerOptions struct {
	developerSettings
	worker     developer.Worker
	vault      config.Vault
	keySecret  string
	supervised bool
}

func developerCommand() *cobra.Command {
	var o developerOptions
	command := &cobra.Command{
		Use: "developer",
		Short: "Have a model develop and repair tools, for the server in QILBEE_URL, " +
			"with the report key in QILBEE_TOKEN",
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return o.run(command.Context()) },
	}
	flags := command.Flags()
	o.Model.register(flags)
	flags.IntVar(&o.worker.Parallel, "parallel", 4, "how many requests to work on at once")
	flags.DurationVar(&o.worker.Lease, "lease", 15*time.Second, "how long after its death another worker can take over")
	flags.StringVar(&o.keySecret, "key-secret", "", "read the model's key from this `name` in Vault, at each call")
	flags.StringVar(&o.vault.Address, "vault-address", "", "Vault's `URL`")
	flags.StringVar(&o.vault.TokenFile, "vault-token-file", "",
		"a `file` with a Vault token that can read only that secret")
	flags.StringVar(&o.vault.CAFile, "vault-ca-file", "", "the authority of Vault's certificate")
	flags.StringVar(&o.vault.Mount, "vault-mount", "", "its KV version 2 engine (default: secret)")
	flags.StringVar(&o.vault.Prefix, "vault-prefix", "", "the path there that holds the secret (default: qilbee)")
	flags.BoolVar(&o.supervised, "supervised", false, "")
	command.MarkFlagsRequiredTogether("key-secret", "vault-address", "vault-token-file")
	cobra.CheckErr(flags.MarkHidden("supervised"))
	return command
}

func (o developerOptions) run(ctx context.Context) (err error) {
	if o.supervised {
		ctx, err = attachToSupervisor(ctx, &o.developerSettings)
	} else {
		logAsJSON(slog.LevelInfo)
		o.Server = client.Config{
			URL:    os.Getenv("QILBEE_URL"),
			Token:  os.Getenv("QILBEE_TOKEN"),
			CAFile: os.Getenv("QILBEE_CA_FILE"),
		}
		o.Model, err = o.Model.complete()
	}
	if err != nil {
		return err
	}
	var key func(context.Context) (string, error)
	if o.keySecret != "" {
		secrets, err := openVault(ctx, o.vault)
		if err != nil {
			return err
		}
		defer secrets.Close()
		key = func(ctx context.Context) (string, error) { return secrets.Get(ctx, o.keySecret) }
		if _, err := key(ctx); err != nil {
			return fmt.Errorf("read the model's key from Vault: %w", err)
		}
	}
	if o.worker.Generator, err = o.Model.generator(key); err != nil {
		return err
	}
	if o.worker.Client, err = connectAsWorker(ctx, o.Server); err != nil {
		return err
	}
	o.worker.MaxOutputTokens = o.Model.MaxOutputTokens
	o.worker.Ready = func() { _ = announce(announcement{URL: o.Server.URL}) }
	return o.worker.Run(ctx)
}

// connectAsWorker refuses a stronger key than it needs, so that this process can never evaluate or publish.
func connectAsWorker(ctx context.Context, server client.Config) (*client.Client, error) {
	const advice = "make one with qilbee key create --subject developer --can report --scope '*'"
	if server.URL == "" || server.Token == "" {
		return nil, errors.New("set QILBEE_URL, and QILBEE_TOKEN to a worker's key: " + advice)
	}
	c, err := client.New(server)
	if err != nil {
		return nil, err
	}
	me, err := c.Me(ctx)
	if err == nil && !slices.Equal(slices.Compact(me.Capabilities), []contracts.Capability{contracts.CanReport}) {
		err = errors.New("a worker's key must have the report capability and no other: " + advice)
	}
	return c, err
}
