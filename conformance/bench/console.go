package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strings"
	"time"

	"github.com/qilbee-tools/platform/contracts"
)

// A consolePage is a path in a scope, and a text that shows it to be the right page.
// In the path, TOOL is the tool that has all the calls, and CALL is any one of them.
type consolePage struct{ path, says string }

var consolePages = []consolePage{
	{"", "decisions/waiting"},
	{"/tools", "a_real_24"},
	{"/tools?q=genuine", "a_real_"},
	{"/tools/TOOL", "Lineage"},
	{"/tools/TOOL/health", "Health"},
	{"/tools/TOOL/cases", "Cases"},
	{"/tools/TOOL/policy", "Policy"},
	{"/tools/TOOL/source", "Input schema"},
	{"/tools/TOOL/history", "decisions/waiting"},
	{"/tools/TOOL/compare", "# a change"},
	{"/decisions/waiting", "# a change"},
	{"/decisions/waiting/cases", "passed"},
	{"/call?tool=TOOL", "<form"},
	{"/calls", "copiedcall"},
	{"/calls?tool=TOOL&state=failed", "Calls"},
	{"/calls/CALL", "succeeded"},
	{"/unknown", "Unknown calls"},
	{"/developments", "wish"},
	{"/developments/wish", "Go faster"},
	{"/learning", "Learning"},
	{"/executors", "healthy"},
	{"/audit", "tool.push"},
}

// console compares each page of the console on a full database and on a small one.
func (b *bench) console(ctx context.Context) error {
	// With fewer, the page of a tool's health would read fewer, and the ratio would measure that.
	const fewCalls = 200
	small, err := b.startConsole(ctx, fewCalls, pageSize)
	if err != nil {
		return err
	}
	full, err := b.startConsole(ctx, max(b.receipts, fewCalls), max(b.tools, pageSize))
	if err != nil {
		return err
	}
	// A page that fails does not hide the figures of the others.
	var failures []error
	for _, page := range consolePages {
		subject, baseline := party{name: "full", do: full.opens(page)}, party{name: "small", do: small.opens(page)}
		title := "console, p50 of /" + strings.TrimPrefix(page.path, "/")
		failures = append(failures, b.compare(ctx, b.turn/4, comparison{title, p50, subject, baseline, atMost(1.5)}))
	}
	return errors.Join(failures...)
}

// A visitor is signed in to the console of a filled server.
type visitor struct {
	*filledServer
	browser http.Client
}

func (b *bench) startConsole(ctx context.Context, receipts, tools int) (*visitor, error) {
	running, err := b.startServer(ctx)
	if err != nil {
		return nil, err
	}
	v := &visitor{filledServer: &filledServer{server: running, receipts: receipts, descriptions: describe(tools)}}
	v.browser.Timeout = time.Minute
	if v.browser.Jar, err = cookiejar.New(nil); err != nil {
		return nil, err
	}
	return v, inOrder(ctx, v.fill, v.shipFirstPage, v.addOpenWork, v.db.catchUp, v.signIn)
}

// shipFirstPage releases the tools that sort first. Their page reads their artifacts, and a copy's fails its digest.
func (v *visitor) shipFirstPage(ctx context.Context) error {
	const toolsPerPage = 25
	for i := range toolsPerPage {
		t := trivialTool
		t.name, t.push.Function, t.push.Description = fmt.Sprintf("a_real_%02d", i), trivialTool.name, "A genuine tool."
		if err := t.ship(ctx, v.client); err != nil {
			return err
		}
	}
	return nil
}

// addOpenWork leaves a revision that awaits review, and a development that awaits a worker.
func (v *visitor) addOpenWork(ctx context.Context) error {
	push := trivialTool.push
	push.Source += "\n# a change\n"
	evaluation, err := v.client.Evaluate(
		ctx,
		"waiting",
		contracts.EvaluationRequest{Tool: trivialTool.name, Push: &push},
	)
	if err != nil {
		return err
	}
	if _, err := v.client.Decide(ctx, evaluation, nil); err != nil {
		return err
	}
	_, err = v.client.Develop(
		ctx,
		"wish",
		contracts.DevelopmentRequest{Tool: trivialTool.name, Objective: "Go faster."},
	)
	return err
}

func (v *visitor) signIn(ctx context.Context) error {
	return v.send(ctx, http.MethodPost, "/sign-in", url.Values{"key": {v.Token}}, "Sign out")
}

func (v *visitor) opens(page consolePage) operation {
	return func(ctx context.Context) error {
		names := strings.NewReplacer("TOOL", trivialTool.name, "CALL", v.copiedID(rand.IntN(v.receipts)))
		return v.send(ctx, http.MethodGet, "/scopes/default"+names.Replace(page.path), nil, page.says)
	}
}

func (v *visitor) send(ctx context.Context, method, path string, form url.Values, says string) error {
	request, err := http.NewRequestWithContext(ctx, method, v.URL+path, strings.NewReader(form.Encode()))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	response, err := v.browser.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	switch {
	case err != nil:
		return err
	case response.StatusCode != http.StatusOK || !bytes.Contains(page, []byte(says)):
		return fmt.Errorf("%s answered %d, want 200 with %q", path, response.StatusCode, says)
	case bytes.Contains(page, []byte("part cannot be read")):
		return fmt.Errorf("%s has a part that cannot be read", path)
	}
	return nil
}
