package clients_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/gateway/client"
)

var (
	python = flag.String("python", "", "a virtual `environment` in which the Python client is installed")
	node   = flag.String("node", "", "a `folder` whose node_modules has the TypeScript client")
)

// call is one call of the tool "post". With no ID, the client makes one.
type call struct {
	url, token, id, input string
	patience              time.Duration
}

// driver makes a call, and returns its verdict.
type driver func(ctx context.Context, c call) string

func drivers(t *testing.T) map[string]driver {
	all := map[string]driver{"go": callInGo}
	if *python != "" {
		for _, form := range []string{"sync", "async"} {
			all["python "+form] = program(filepath.Join(*python, "bin", "python"), "call.py", form)
		}
	}
	if *node != "" {
		script := filepath.Join(*node, "call.mjs") // Node finds packages from where a script is
		if err := os.WriteFile(script, must(os.ReadFile("call.mjs")), 0o600); err != nil {
			t.Fatal(err)
		}
		all["typescript"] = program("node", script)
	}
	return all
}

func program(name string, args ...string) driver {
	return func(ctx context.Context, c call) string {
		patience := strconv.FormatInt(c.patience.Milliseconds(), 10)
		cmd := exec.CommandContext(ctx, name, slices.Concat(args, []string{c.input, c.id, patience})...)
		cmd.Env = []string{"QILBEE_URL=" + c.url, "QILBEE_TOKEN=" + c.token}
		output, err := cmd.CombinedOutput()
		if err != nil {
			return fmt.Sprintf("%v: %s", err, output)
		}
		return string(output)
	}
}

// callInGo reads the Go client's errors as its reference page says to.
func callInGo(ctx context.Context, c call) string {
	request := contracts.CallRequest{Tool: "post", Input: []byte(c.input), GeneratedID: c.id == ""}
	if request.GeneratedID {
		c.id = client.NewID()
	}
	receipt, err := must(client.New(client.Config{URL: c.url, Token: c.token, Patience: c.patience})).
		Call(ctx, c.id, request)
	switch refusal, refused := errors.AsType[*contracts.Error](err); {
	case errors.Is(err, contracts.OutcomeUnknown):
		return "unknown " + refusal.ID
	case refused && refusal.Inconclusive && !request.GeneratedID:
		return "unknown " + c.id
	case refused:
		return "refused " + string(refusal.Code)
	case receipt.State == contracts.StateSucceeded:
		return "succeeded " + string(receipt.Output)
	case receipt.State == contracts.StateFailed:
		return "failed " + string(receipt.Error.Code)
	}
	return fmt.Sprint(receipt.State, err)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
