package examples_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor/builtin"
	"github.com/qilbee-tools/platform/refserver"
	"github.com/qilbee-tools/platform/refserver/developer"
)

// oneAnswer stands for a model. A real one sends the prompt to its provider.
type oneAnswer struct{}

func (oneAnswer) Model() string { return "one-answer" }

func (oneAnswer) Generate(context.Context, developer.Prompt) (developer.Reply, error) {
	const text = "```python\ndef double(n: int) -> int:\n    return 2 * n\n```"
	return developer.Reply{Text: text, Tokens: new(int64(120))}, nil
}

// A developer.Worker takes requests for tools and asks a Generator. The platform tests what it writes in the sandbox.
func Example_generator() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	python := must(builtin.Python(ctx, builtin.Config{}))
	defer python.Close()
	platform, stop := start(refserver.Config{}, python)
	defer stop()

	worker := developer.Worker{
		Client:    platform.Client(user("model", contracts.CanReport)),
		Generator: oneAnswer{},
		Log:       slog.New(slog.DiscardHandler),
	}
	var working sync.WaitGroup
	working.Go(func() { _ = worker.Run(ctx) })
	defer working.Wait()
	defer cancel()

	ann := platform.Client(user("ann", contracts.CanDevelop))
	development := must(ann.Develop(ctx, "request-1", contracts.DevelopmentRequest{
		Tool: "double", Objective: "Double a number.",
		Cases: []contracts.Case{{Input: json.RawMessage(`{"n": 2}`), Expected: json.RawMessage(`4`)}},
	}))
	for !development.State.Final() {
		development = must(ann.Development(ctx, development.ID, 0, time.Minute))
	}
	fmt.Println(development.State, "with a candidate:", development.Candidate != "")
	// Output: succeeded with a candidate: true
}
