package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/dbos-inc/dbos-transact-golang/dbos"
)

// startDBOS starts a keyed workflow whose one step posts to a URL.
func (b *bench) startDBOS(ctx context.Context, echoURL string) (party, error) {
	db, err := b.newDatabase(ctx)
	if err != nil {
		return party{}, err
	}

	runtime, err := dbos.NewContext(ctx, dbos.Config{
		AppName:        "bench",
		DatabaseURL:    fmt.Sprintf("%s&pool_max_conns=%d", db.url, b.dbosPool),
		DatabaseSchema: db.schema,
		Logger:         quiet,
	})
	if err != nil {
		return party{}, err
	}
	transport := &http.Transport{MaxIdleConnsPerHost: echoCallers}
	b.afterGroup(func() error {
		transport.CloseIdleConnections()
		return dbos.Shutdown(runtime, 5*time.Second)
	})
	workflow := func(ctx dbos.Context, question message) (string, error) {
		step := func(ctx context.Context) (string, error) { return post(ctx, transport, echoURL, question.json()) }
		return dbos.RunAsStep(ctx, step)
	}
	dbos.RegisterWorkflow(runtime, workflow)
	if err := dbos.Launch(runtime); err != nil {
		return party{}, err
	}
	return party{name: fmt.Sprintf("DBOS, %d connections", b.dbosPool), do: func(context.Context) error {
		question := newQuestion()
		handle, err := dbos.RunWorkflow(runtime, workflow, question, dbos.WithWorkflowID(newID()))
		if err != nil {
			return err
		}
		answer, err := handle.GetResult()
		if err != nil {
			return err
		}
		return echoTool.checkOutput(question, []byte(answer))
	}}, nil
}

func post(ctx context.Context, transport http.RoundTripper, url string, body []byte) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return "", err
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	return string(answer), err
}
