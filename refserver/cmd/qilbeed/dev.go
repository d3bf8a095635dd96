package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor/builtin"
	"github.com/qilbee-tools/platform/executor/sandbox/bwrap"
	"github.com/qilbee-tools/platform/executor/worker"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/refserver"
	"github.com/qilbee-tools/platform/refserver/config"
	"github.com/qilbee-tools/platform/refserver/signin"
	"github.com/qilbee-tools/platform/storage"
	"github.com/qilbee-tools/platform/storage/postgres"
	"github.com/qilbee-tools/platform/storage/secretfile"
	"github.com/qilbee-tools/platform/storage/sqlite"
)

// devGrace is how long calls get to finish when dev is asked to stop.
const devGrace = 3 * time.Second

type devOptions struct {
	data, listen, database, clientFile, url, learning, webhook string
	signIn                                                     string
	runners                                                    builtin.Config
	model                                                      modelSettings
	embedding                                                  config.Embedding
}

func devCommand() *cobra.Command {
	var o devOptions
	command := &cobra.Command{
		Use: "dev", Short: "Run everything, for one person", Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return o.run(command.Context()) },
	}
	flags := command.Flags()
	flags.StringVar(&o.data, "data", "", "the `folder` for all state (default: ~/.qilbee/dev, where qilbee looks)")
	flags.StringVar(&o.listen, "listen", "127.0.0.1:7470", "the `address` to listen on")
	flags.StringVar(&o.database, "database", "", "a PostgreSQL `URL` (default: SQLite in the data folder)")
	flags.StringVar(&o.clientFile, "client-file", "",
		"where else to write client.json, as from a container to a mounted `file`")
	flags.StringVar(&o.url, "url", "", "the `URL` to put in client.json (default: the one listened on)")
	runnerFlags(flags, &o.runners)
	flags.StringVar(&o.learning, "learning", "",
		"a JSON `file` that binds scopes to business hosts, as from qilbeed learning template")
	flags.StringVar(&o.webhook, "webhook", "",
		"a `URL` for notifications, which are signed with "+webhookSecretFile+" in the data folder")
	flags.StringVar(&o.signIn, "sign-in", "", "a TOML `file` whose [sign_in] names an identity provider and its rules")
	packageFlags(flags, &o.runners.Python.Packages)
	o.model.register(flags)
	embeddingFlags(flags, &o.embedding)
	return command
}

func (o devOptions) run(ctx context.Context) error {
	slog.SetLogLoggerLevel(slog.LevelWarn)
	if err := o.chooseModel(); err != nil {
		return err
	}
	if o.embedding.URL != "" {
		o.embedding.Key = os.Getenv(embeddingKeyVariable)
		// As with --model-url, plain HTTP may leave this machine if it carries no key.
		o.embedding.AllowPlaintext = o.embedding.Key == ""
	}
	embedder, err := o.embedding.Embedder()
	if err != nil {
		return err
	}
	bwrap.ClaimCgroup(ctx)
	usual, err := client.DevDir()
	if o.data == "" && err != nil {
		return fmt.Errorf("%w: choose a folder with --data", err)
	}
	if o.data, err = filepath.Abs(cmp.Or(o.data, usual)); err != nil {
		return err
	}
	lock, err := worker.LockDir(ctx, o.data)
	if err != nil {
		return err
	}
	defer lock.Close()
	listener, err := listen(ctx, o.listen, config.TLS{})
	if err != nil {
		return fmt.Errorf("%w; choose another address with --listen", err)
	}
	defer listener.Close()
	o.url = cmp.Or(o.url, listener.url)
	var provider *signin.Config
	if o.signIn != "" {
		if provider, err = config.LoadSignIn(o.signIn, o.url); err != nil {
			return err
		}
	}
	store, err := o.openStore(ctx)
	if err != nil {
		return err
	}
	defer store.Close()

	webhooks, err := o.webhooks()
	if err != nil {
		return err
	}
	secrets := secretfile.Dir(filepath.Join(o.data, "secrets"))
	learning := learningFrom(ctx, o.learning, secrets)
	platform, err := refserver.New(refserver.Config{
		Store: store, Secrets: secrets, Learning: learning, Webhooks: webhooks, ReadyNeedsExecutor: true,
		Embedder: embedder, SignIn: provider,
	})
	if err != nil {
		return err
	}
	shutdown := func() { within(ctx, devGrace, platform.Shutdown) }
	defer shutdown()
	stopExecutor, err := o.superviseExecutor(ctx, platform)
	if err != nil {
		return err
	}
	defer stopExecutor()
	token, err := o.provideKey(ctx, platform, secrets)
	if err != nil {
		return err
	}
	signIn, err := platform.SignInLink(ctx, token)
	if err != nil {
		return err
	}
	stopDeveloper := func() {}
	if o.model.Provider != "" {
		stopDeveloper = o.superviseDeveloper(ctx, client.Config{URL: listener.url, Token: token}, secrets)
	}
	o.printReady(o.data == usual || o.clientFile != "", signIn)
	return listener.serve(ctx, platform, func() {
		stopDeveloper()
		shutdown()
	})
}

// chooseModel leaves the provider empty if there is no model, which is a fault only if one was named.
func (o *devOptions) chooseModel() (err error) {
	o.model, err = o.model.complete()
	if errors.Is(err, errNoModel) && o.model.Name == "" {
		return nil
	}
	if err == nil {
		_, err = o.model.generator(nil)
	}
	return err
}

type closingStore interface {
	storage.Store
	io.Closer
}

func (o devOptions) openStore(ctx context.Context) (closingStore, error) {
	if o.database != "" {
		return postgres.Open(ctx, o.database)
	}
	return sqlite.Open(ctx, sqliteIn(o.data))
}

// provideKey gives the person their key: the one they had, unless they revoked it.
func (o devOptions) provideKey(ctx context.Context, p *refserver.Platform, secrets storage.Secrets) (string, error) {
	const name = "operator-token"
	token, err := secrets.Get(ctx, name)
	if err == nil {
		err = p.TrustOperatorToken(ctx, token)
	}
	if errors.Is(err, storage.ErrNotFound) || errors.Is(err, contracts.Unauthenticated) {
		token = access.NewToken()
		if err = secrets.Put(ctx, name, token); err == nil {
			err = p.TrustOperatorToken(ctx, token)
		}
	}
	if err != nil {
		return "", err
	}
	content, err := json.Marshal(client.Config{URL: o.url, Token: token})
	if err != nil {
		return "", err
	}
	if o.clientFile != "" {
		err = secretfile.Write(o.clientFile, content)
	}
	return token, errors.Join(err, secretfile.Write(filepath.Join(o.data, client.ConfigFile), content))
}

func (o devOptions) printReady(clientFindsIt bool, signIn string) {
	fmt.Printf("Qilbee is ready at %s, with its data in %s\n", o.url, o.data)
	fmt.Printf("Open the console, once and within an hour, at %s%s\n", strings.TrimSuffix(o.url, "/"), signIn)
	if !clientFindsIt {
		fmt.Printf("For qilbee, set QILBEE_URL and QILBEE_TOKEN from %s\n", filepath.Join(o.data, client.ConfigFile))
	}
	if o.webhook != "" {
		fmt.Printf("Notifications are signed with the secret in %s\n", filepath.Join(o.data, webhookSecretFile))
	}
	if o.model.Provider != "" {
		fmt.Fprintf(os.Stderr, "qilbee develop and qilbee repair will use the model %s\n", o.model.Name)
	}
	if host, _, _ := net.SplitHostPort(o.listen); !contracts.IsLoopback(host) {
		slog.Warn("listening off loopback with plain HTTP: keys cross the network in the clear", "address", o.listen)
	}
}
