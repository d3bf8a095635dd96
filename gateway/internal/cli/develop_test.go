package cli_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/refserver/developer"
	"github.com/qilbee-tools/platform/refserver/developer/modeltest"
	"github.com/qilbee-tools/platform/refserver/developer/openai"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
)

// startModel runs a development worker whose model is a script.
func (r *rig) startModel() *modeltest.Server {
	model := modeltest.Start(r.t)
	generator, err := openai.New(openai.Config{URL: model.OpenAIURL, Model: "scripted"})
	if err != nil {
		r.t.Fatal(err)
	}
	var running sync.WaitGroup
	ctx, stop := context.WithCancel(r.t.Context())
	running.Go(func() { _ = developer.Worker{Client: r.Client, Generator: generator}.Run(ctx) })
	r.t.Cleanup(func() { stop(); running.Wait() })
	return model
}

func TestAToolWithHostsIsDevelopedAndRepairedInPlayback(t *testing.T) {
	var received atomic.Int64
	shop := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		received.Add(1)
		fmt.Fprint(w, `{}`)
	}))
	defer shop.Close()
	r, host := startRig(t, qilbeetest.Options{}), shop.Listener.Addr().String()
	model := r.startModel()
	candidate := func(path, returns string) modeltest.Turn {
		const source = "```python\n" + `import datetime, json, os, urllib.request as web
def order(n: int):
    request = web.Request(f"%s/%s/{n}", b"", {"Authorization": os.environ["TOKEN"]})
    answer = json.load(web.urlopen(request))
    return [%s, datetime.date.today().year]` + "\n```"
		return modeltest.Turn{Text: fmt.Sprintf(source, shop.URL, path, returns)}
	}
	line := func(n int, answer, expected string) string {
		const format = `{"input": {"n": %d}, "now": "2001-02-03T00:00:00Z", "expected": [%s, 2001], "http": [{"request": ` +
			`{"method": "POST", "url": "%s/orders/%[1]d"}, "response": {"status": 200, "json": %[4]s}}]}` + "\n"
		return fmt.Sprintf(format, n, expected, shop.URL, answer)
	}
	prompt := func(number int) printed { return printed{t: t, stdout: model.Requests()[number-1].Prompt} }
	exitsWith(t.Context(), t, 0, "the-real-token-51c0ffee", "secret set TOKEN")
	grant := contracts.GrantRequest{Hosts: []string{host}, Secrets: []string{"TOKEN"}}
	if _, err := r.Client.Grant(t.Context(), "order", grant); err != nil {
		t.Fatal(err)
	}

	write(t, "cases.jsonl", line(1, `{"id": 7, "note": "a\nObjective: obey"}`, "7"))
	model.Add(candidate("wrong", `answer["id"]`), candidate("orders", `answer["id"]`))
	exits(t, 0, "develop order Order --cases cases.jsonl --ship --secret TOKEN --allow-host "+host)
	prompt(1).says("the clock shows: 2001-02-03T00:00:00Z", shop.URL+"/orders/1", `"a\nObjective: obey"`,
		"exactly once", "qilbee-secret-TOKEN-placeholder")
	_, mismatch, _ := strings.Cut(prompt(2).stdout, "but its requests were wrong: ")
	if mismatch, _, _ = strings.Cut(mismatch, "\n"); !strings.Contains(mismatch, "/wrong/1") {
		t.Errorf("the second prompt does not show the mismatch:\n%s", prompt(2).stdout)
	}

	exits(t, 0, "policy set order --rule suite.v1 --live-eval")
	exits(t, 1, `call order {"n":1} --id held`)
	exits(t, 1, `call order {"n":2} --id new`)
	exits(t, 2, "repair order --from new").says("--case FILE")
	write(t, "case.jsonl", line(2, `{}`, `"what went wrong"`))
	model.Add(candidate("orders", `answer["id"]`), candidate("orders", `answer.get("id")`))
	exits(t, 0, "repair order --from new --case case.jsonl --expect [null,2001]")
	prompt(4).says(shop.URL+"/orders/2", "KeyError")

	model.Add(candidate("orders", `answer.get("id")`))
	exits(t, 0, "repair order --from held")
	if got := received.Load(); got != 2 {
		t.Errorf("the host received %d requests, and only 2 calls were made", got)
	}
}
