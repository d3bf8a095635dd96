package main

import (
	"context"
	"crypto/ed25519"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/executor/remote"
	"github.com/qilbee-tools/platform/qilbee/access"
)

const (
	// echoVariable makes this program the echo server.
	echoVariable = "QILBEE_BENCH_ECHO_SERVER"
	// plainPath echoes a body with no evidence, for a baseline that has no use for any.
	plainPath = "/echo"
)

// startEchoServer runs the server as another process, which keeps it out of the callers' heap and profile.
func (b *bench) startEchoServer(ctx context.Context) (server contracts.ExecutorRequest, err error) {
	self, err := os.Executable()
	if err != nil {
		return server, err
	}
	cmd := exec.CommandContext(context.WithoutCancel(ctx), self)
	cmd.Env, cmd.Stderr = append(cmd.Environ(), echoVariable+"=1"), os.Stderr
	stdin, errIn := cmd.StdinPipe()
	stdout, errOut := cmd.StdoutPipe()
	if err := errors.Join(errIn, errOut); err != nil {
		return server, err
	}
	if err := cmd.Start(); err != nil {
		return server, err
	}
	b.afterGroup(func() error { return errors.Join(stdin.Close(), cmd.Wait()) })
	err = json.NewDecoder(stdout).Decode(&server)
	return server, err
}

// serveEcho prints how to register it, and serves until its standard input ends.
func serveEcho() error {
	_, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		return err
	}
	credential, mux := access.NewToken(), http.NewServeMux()
	accepts := func(given string) bool { return given == credential }
	mux.Handle("/", remote.Handler(echoExecutor{key}, accepts, slog.Default()))
	mux.HandleFunc("POST "+plainPath, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // the caller checks what comes back
		_, _ = w.Write(body)
	})
	server := httptest.NewServer(mux)
	defer server.Close()
	request := contracts.ExecutorRequest{URL: server.URL, Credential: credential, PublicKey: contracts.PublicKey(key)}
	if err := json.NewEncoder(os.Stdout).Encode(request); err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, os.Stdin)
	return err
}

// echoExecutor signs its evidence and keeps no journal, as the baseline's worker keeps none.
type echoExecutor struct{ key ed25519.PrivateKey }

var errNoJournal = contracts.Unavailable.Errorf("the echo executor keeps no journal")

func (e echoExecutor) Info(context.Context) (executor.Info, error) {
	return executor.Info{
		Protocol:  executor.Protocol,
		PublicKey: contracts.PublicKey(e.key),
		Epoch:     "only",
		Ceiling:   contracts.MaxLimits(),
		Capacity:  1000,
		Runtime:   contracts.Runtime{Name: "echo", Digest: digest.Bytes([]byte("echo")), Harness: "echo.v1"},
	}, nil
}

func (echoExecutor) Describe(context.Context, executor.DescribeRequest) (executor.Description, error) {
	schema := []byte(`{"type":"object","properties":{"n":{"type":"integer"}},"required":["n"]}`)
	return executor.Description{
		Signature: contracts.Signature{Function: "echo", InputSchema: schema, OutputSchema: schema},
	}, nil
}

func (e echoExecutor) Dispatch(_ context.Context, d executor.Dispatch) (contracts.Report, error) {
	usage := contracts.Usage{WallMS: new(int64), CPUMS: new(int64), MaxRSSBytes: new(int64)}
	return contracts.Attest(e.key, d.Ticket, contracts.OutcomeSucceeded, usage, contracts.Result{Output: d.Input})
}

func (echoExecutor) Status(context.Context, executor.Query) (contracts.Report, error) {
	return contracts.Report{}, errNoJournal
}

func (echoExecutor) Cancel(context.Context, executor.Query) (contracts.Report, error) {
	return contracts.Report{}, errNoJournal
}

func (echoExecutor) Answer(context.Context, executor.Answer) error { return nil }

func (echoExecutor) Unacknowledged(context.Context, string) ([]contracts.Ticket, error) {
	return nil, nil
}

func (echoExecutor) Acknowledge(context.Context, executor.Acknowledgement) error { return nil }

func (echoExecutor) Recall(context.Context, executor.Position) (executor.Recollection, error) {
	return executor.Recollection{}, nil
}
