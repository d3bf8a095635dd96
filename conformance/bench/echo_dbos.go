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

// withDBOS lends a keyed workflow whose one step posts to a URL.
func withDBOS(ctx context.Context, echoURL string, pool int, use func(party) error) error {
	db, err := newDatabase(ctx)
	if err != nil {
		return err
	}
	defer db.drop()
	runtime, err := dbos.NewContext(ctx, dbos.Config{
		AppName:        "bench",
		DatabaseURL:    fmt.Sprintf("%s&pool_max_conns=%d", db.url, pool),
		DatabaseSchema: db.schema,
		Logger:         quiet,
	})
	if err != nil {
		return err
	}
	defer func() { warn(dbos.Shutdown(runtime, 5*time.Second)) }()
	transport := &http.Transport{MaxIdleConnsPerHost: echoCallers}
	defer transport.CloseIdleConnections()
	workflow := func(ctx dbos.Context, question message) (string, error) {
		return dbos.RunAsStep(
			ctx, func(ctx context.Context) (string, error) { return post(ctx, transport, echoURL, question.json()) },
		)
	}
	dbos.RegisterWorkflow(runtime, workflow)
	if err := dbos.Launch(runtime); err != nil {
		return err
	}
	return use(party{name: fmt.Sprintf("DBOS, %d connections", pool), do: func(context.Context) error {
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
	}})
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
