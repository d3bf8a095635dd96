package examples_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/executor/worker"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/refserver"
	"github.com/qilbee-tools/platform/storage/secretfile"
	"github.com/qilbee-tools/platform/storage/sqlite"
)

// greetings runs a language too small to need a sandbox: a tool is a text in
// which {name} stands for the argument.
type greetings struct{}

func (greetings) Runtime() contracts.Runtime {
	return contracts.Runtime{Name: "greetings", Digest: digest.Bytes([]byte("greetings 1")), Harness: "greetings.v1"}
}

func (greetings) Check(contracts.ProfileSpec) error { return nil }

func (greetings) Describe(context.Context, executor.DescribeRequest) (executor.Description, error) {
	return executor.Description{Signature: contracts.Signature{
		InputSchema: json.RawMessage(
			`{"properties": {"name": {"type": "string", "maxLength": 80}}, "required": ["name"]}`,
		),
		OutputSchema: json.RawMessage(`{"type": "string"}`),
	}}, nil
}

func (greetings) Call(_ context.Context, call executor.Call) (executor.Execution, error) {
	start := time.Now()
	var arguments struct{ Name string }
	if err := json.Unmarshal(call.Input, &arguments); err != nil {
		return executor.Execution{}, err
	}
	output, err := json.Marshal(strings.Replace(call.Artifact.Source, "{name}", arguments.Name, 1))

	// A candidate is accepted only if its usage is known. Here the whole process bounds it.
	var process syscall.Rusage
	check(syscall.Getrusage(syscall.RUSAGE_SELF, &process))
	elapsed := time.Since(start).Milliseconds()
	usage := contracts.Usage{WallMS: &elapsed, CPUMS: &elapsed, MaxRSSBytes: new(process.Maxrss << 10)}
	return executor.Execution{Result: contracts.Result{Output: output}, Usage: usage}, err
}

// A worker gives any Runner the journal and the signatures that an executor
// owes. Connect says how the platform reaches it: here, with no network.
func Example_executor() {
	ctx, dir := context.Background(), must(os.MkdirTemp("", "host"))
	defer os.RemoveAll(dir)
	local := must(worker.Open(ctx, worker.Config{Dir: filepath.Join(dir, "executor"), Runner: greetings{}}))
	defer local.Close()
	store := must(sqlite.Open(ctx, filepath.Join(dir, "qilbee.db")))
	defer store.Close()
	platform := must(refserver.New(refserver.Config{
		Store: store, Secrets: secretfile.Dir(dir),
		Connect: func(string, string) (executor.Executor, error) { return local, nil },
	}))
	defer platform.Shutdown(ctx)
	check(platform.AdoptExecutor(ctx, "local", contracts.ExecutorRequest{PublicKey: must(local.Info(ctx)).PublicKey}))

	token, server := access.NewToken(), httptest.NewServer(platform)
	defer server.Close()
	check(platform.TrustOperatorToken(ctx, token))
	c := must(client.New(client.Config{URL: server.URL, Token: token}))
	evaluation := must(c.Evaluate(ctx, "first", contracts.EvaluationRequest{
		Tool: "greet",
		Push: &contracts.PushRequest{Source: "Hello, {name}!"},
		Cases: []contracts.Case{
			{Input: json.RawMessage(`{"name": "you"}`), Expected: json.RawMessage(`"Hello, you!"`)},
		},
	}))
	must(c.Publish(ctx, "greet", contracts.PublishRequest{Decision: must(c.Decide(ctx, evaluation, nil)).ID}))

	receipt := must(
		c.Call(ctx, "order-1", contracts.CallRequest{Tool: "greet", Input: json.RawMessage(`{"name": "world"}`)}),
	)
	fmt.Println(receipt.State, string(receipt.Output))
	// Output: succeeded "Hello, world!"
}
