package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor/identity"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/refserver"
	"github.com/qilbee-tools/platform/storage"
)

// superviseExecutor keeps an executor running and registered, and its runtime that of the tools.
func (o devOptions) superviseExecutor(ctx context.Context, platform *refserver.Platform) (stop func(), err error) {
	dir := filepath.Join(o.data, "executor")
	arguments := []string{"executor", "--data", dir, "--listen", "127.0.0.1:0", "--grace", "0s"}
	adopted := make(chan struct{}, 1)
	started, stopExecutor := supervise(ctx, "executor", func(ctx context.Context) (child, error) {
		settings, err := resolvePrograms(ctx, o.runners)
		if err != nil {
			return child{}, err
		}
		process, err := launch(ctx, arguments, []string{"PATH=" + os.Getenv("PATH")}, settings)
		if err != nil {
			return process, err
		}
		if err := adopt(ctx, platform, dir, process.announcement); err != nil {
			return process, errors.Join(err, process.end())
		}
		go endOnChange(
			ctx,
			process,
			settings.Python.Interpreter,
			o.runners.Python.Interpreter,
			settings.Node.Interpreter,
		)
		select {
		case adopted <- struct{}{}:
		default:
		}
		return process, nil
	})
	if err := <-started; err != nil {
		stopExecutor()
		return nil, err
	}
	stopMoving := moveOnEachAdoption(ctx, platform, adopted)
	return func() { stopMoving(); stopExecutor() }, nil
}

func adopt(ctx context.Context, platform *refserver.Platform, dir string, a announcement) error {
	credential, err := identity.Dir(dir).Credential()
	if err != nil {
		return err
	}
	request := contracts.ExecutorRequest{URL: a.URL, Credential: credential, PublicKey: a.PublicKey}
	// Named after its key, since a name is pinned to one key for good.
	return platform.AdoptExecutor(ctx, fmt.Sprintf("dev-%.8s", a.PublicKey), request)
}

// networkVariables are all that a development worker gets of the user's environment.
var networkVariables = regexp.MustCompile(`(?i)^((https?|no)_proxy|ssl_cert_(file|dir))=`)

// superviseDeveloper keeps a worker running, from when the server answers until the returned function is called.
func (o devOptions) superviseDeveloper(ctx context.Context, operator client.Config, secrets storage.Secrets) func() {
	environment := slices.DeleteFunc(os.Environ(), func(v string) bool { return !networkVariables.MatchString(v) })
	_, stop := supervise(ctx, "developer", func(ctx context.Context) (child, error) {
		server, err := workerKey(ctx, operator, secrets)
		if err != nil {
			return child{}, err
		}
		// A model on this machine would only queue a second request, on that one's time.
		return launch(ctx, []string{"developer", "--parallel", "1"}, environment, developerSettings{server, o.model})
	})
	return stop
}

// workerKey returns the key that the worker had, unless that no longer works.
func workerKey(ctx context.Context, operator client.Config, secrets storage.Secrets) (client.Config, error) {
	const name = "developer-token"
	token, err := secrets.Get(ctx, name)
	if err == nil {
		_, err = connectAsWorker(ctx, client.Config{URL: operator.URL, Token: token})
	}
	if !errors.Is(err, storage.ErrNotFound) && !errors.Is(err, contracts.Unauthenticated) {
		return client.Config{URL: operator.URL, Token: token}, err
	}
	c, err := client.New(operator)
	if err != nil {
		return client.Config{}, err
	}
	issued, err := c.CreateKey(ctx, "developer-"+client.NewID(), contracts.Grant{
		Subject:      "developer",
		Scopes:       []string{contracts.AllScopes},
		Capabilities: []contracts.Capability{contracts.CanReport},
	})
	if err != nil {
		return client.Config{}, err
	}
	return client.Config{URL: operator.URL, Token: issued.Token}, secrets.Put(ctx, name, issued.Token)
}
