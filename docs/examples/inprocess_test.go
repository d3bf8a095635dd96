package examples_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/executor/worker"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/refserver"
	"github.com/qilbee-tools/platform/storage/secretfile"
)

// A host that knows its user needs no key and no socket. The platform still checks what the user may do.
func Example_inProcess() {
	ctx := context.Background()
	platform, stop := start(refserver.Config{})
	defer stop()
	shipGreet(platform)

	receipt := must(platform.Client(user("bob", contracts.CanInvoke)).Call(ctx, "order-1", greet("world")))
	fmt.Println(receipt.Caller, "got", string(receipt.Output))

	_, err := platform.Client(user("eve", contracts.CanRead)).Call(ctx, "order-2", greet("world"))
	fmt.Println(errors.Is(err, contracts.Forbidden))
	// Output:
	// bob got "Hello, world!"
	// true
}

// A subscriber is given each event at least once, so it passes over the IDs that it has seen.
// This one forgets them when the process ends. The folder billinghost has one that does not.
func Example_subscriber() {
	ctx, seen, news := context.Background(), map[string]bool{}, make(chan contracts.Event, 10)
	platform, stop := start(refserver.Config{Subscribers: []refserver.Subscriber{{
		Name: "news",
		Handle: func(_ context.Context, events []contracts.Event) error {
			for _, event := range events {
				if !seen[event.ID] {
					seen[event.ID] = true
					news <- event
				}
			}
			return nil
		},
	}}})
	defer stop()
	shipGreet(platform)
	must(platform.Client(user("bob", contracts.CanInvoke)).Call(ctx, "order-1", greet("world")))

	for range 4 {
		switch event := must(receive(news)); event.Kind {
		case contracts.EvaluationDecided:
			fmt.Println(event.Tenant, event.Decision.Tool, "was", event.Decision.Verdict)
		case contracts.ToolReleased:
			fmt.Println(event.Tenant, event.Release.Tool, "has release", event.Release.Number)
		case contracts.CallSettled:
			fmt.Println(event.Tenant, event.Call.Tool, event.Call.State, "for a case:", event.Call.Evaluation != "")
		default:
		}
	}
	// Unordered output:
	// acme greet succeeded for a case: true
	// acme greet was accepted
	// acme greet has release 1
	// acme greet succeeded for a case: false
}

// A declined call has not used its ID. One that was reserved keeps its receipt, whatever the host says later.
func Example_beforeCall() {
	ctx, paid := context.Background(), map[string]bool{"acme": true}
	platform, stop := start(refserver.Config{BeforeCall: func(_ context.Context, call refserver.NewCall) error {
		if !paid[call.Tenant] {
			return contracts.CallDeclined.Errorf("%s has an unpaid invoice", call.Tenant)
		}
		return nil
	}})
	defer stop()
	shipGreet(platform)
	bob := platform.Client(user("bob", contracts.CanInvoke))
	must(bob.Call(ctx, "order-1", greet("world")))

	paid["acme"] = false
	_, err := bob.Call(ctx, "order-2", greet("world"))
	fmt.Println(errors.Is(err, contracts.CallDeclined), err)
	fmt.Println(must(bob.Call(ctx, "order-1", greet("world"))).State)
	// Output:
	// true acme has an unpaid invoice
	// succeeded
}

func user(name string, can ...contracts.Capability) contracts.Principal {
	grant := contracts.Grant{Subject: name, Scopes: []string{contracts.DefaultScope}, Capabilities: can}
	return contracts.Principal{Tenant: "acme", Grant: grant}
}

// start runs a platform on the Store of store_test.go, with the language of executor_test.go unless given another.
func start(config refserver.Config, runner ...worker.Runner) (_ *refserver.Platform, stop func()) {
	ctx, dir := context.Background(), must(os.MkdirTemp("", "host"))
	runner = append(runner, greetings{})
	local := must(worker.Open(ctx, worker.Config{Dir: filepath.Join(dir, "executor"), Runner: runner[0]}))
	config.Store, config.Secrets, config.Log = newMemory(), secretfile.Dir(dir), slog.New(slog.DiscardHandler)
	config.Connect = func(string, string) (executor.Executor, error) { return local, nil }
	platform := must(refserver.New(config))
	check(platform.AdoptExecutor(ctx, "local", contracts.ExecutorRequest{PublicKey: must(local.Info(ctx)).PublicKey}))
	return platform, func() {
		platform.Shutdown(ctx)
		check(errors.Join(local.Close(), os.RemoveAll(dir)))
	}
}

func shipGreet(platform *refserver.Platform) {
	ctx := context.Background()
	ann := platform.Client(user("ann", contracts.CanDevelop, contracts.CanEvaluate, contracts.CanPublish))
	evaluation := must(ann.Evaluate(ctx, client.NewID(), contracts.EvaluationRequest{
		Tool:  "greet",
		Push:  &contracts.PushRequest{Source: "Hello, {name}!"},
		Cases: []contracts.Case{{Input: greet("you").Input, Expected: json.RawMessage(`"Hello, you!"`)}},
	}))
	must(ann.Publish(ctx, "greet", contracts.PublishRequest{Decision: must(ann.Decide(ctx, evaluation, nil)).ID}))
}

func greet(name string) contracts.CallRequest {
	return contracts.CallRequest{Tool: "greet", Input: must(json.Marshal(map[string]string{"name": name}))}
}

func receive(events <-chan contracts.Event) (contracts.Event, error) {
	select {
	case event := <-events:
		return event, nil
	case <-time.After(time.Minute):
		return contracts.Event{}, errors.New("no event came")
	}
}
