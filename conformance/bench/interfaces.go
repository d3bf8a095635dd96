package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"

	"github.com/qilbee-tools/platform/contracts"
)

// interfaces compares a call through the CLI, and one through MCP, with the same call through the Go client.
func (b *bench) interfaces(ctx context.Context) error {
	s, err := b.startServer(ctx)
	if err != nil {
		return err
	}
	if err := rowsTool(0).ship(ctx, s.client); err != nil {
		return err
	}
	against := func(name string, through func(tool) operation, size string, t tool) comparison {
		title := fmt.Sprintf("interfaces, p50 of a %s call through %s", size, name)
		return comparison{
			title,
			p50,
			party{name: name, do: through(t)},
			party{name: "HTTP", do: t.calls(s.client)},
			target{},
		}
	}
	small, large := rowsTool(0), rowsTool(megabyte)
	return b.compare(ctx, b.turn/2,
		against("the CLI", s.throughCLI, "small", small),
		against("the CLI", s.throughCLI, "1 MB", large),
		against("MCP", s.throughMCP, "small", small),
		against("MCP", s.throughMCP, "1 MB", large),
	)
}

// throughCLI starts qilbee for each call.
func (s *server) throughCLI(t tool) operation {
	return func(ctx context.Context) error {
		question := newQuestion()
		result, err := s.bin.Qilbee(ctx, s.Config, t.json(question), "call", t.name, "-")
		if err != nil {
			return err
		}
		if result.Status != 0 {
			return fmt.Errorf("qilbee call exited with %d: %.300s", result.Status, result.Stderr)
		}
		return t.checkOutput(question, result.Stdout)
	}
}

// throughMCP uses the server's endpoint. It writes the request itself, so that no SDK's client is in the figure.
func (s *server) throughMCP(t tool) operation {
	const call = `{"jsonrpc":"2.0","id":1,"method":"tools/call",` +
		`"params":{"name":"call_tool","arguments":{"name":%q,"input":%s}}}`
	endpoint := s.URL + "/v1/scopes/" + contracts.DefaultScope + "/mcp"
	return func(ctx context.Context) error {
		question := newQuestion()
		body := bytes.NewReader(fmt.Appendf(nil, call, t.name, t.json(question)))
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, endpoint, body)
		if err != nil {
			return err
		}
		request.Header.Set("Authorization", "Bearer "+s.Token)
		request.Header.Set("Content-Type", "application/json")
		request.Header.Set("Accept", "application/json, text/event-stream")
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		content, err := io.ReadAll(response.Body)
		if err != nil {
			return err
		}
		// A long result is cut, so only its start can be checked.
		if t.rows != nil && bytes.Contains(content, fmt.Appendf(nil, `{\"output\":{\"n\":%d,`, question.N*t.factor)) {
			return nil
		}
		var reply struct {
			Result struct {
				Outcome struct {
					Output json.RawMessage `json:"output"`
				} `json:"structuredContent"`
			} `json:"result"`
		}
		if json.Unmarshal(content, &reply) != nil || reply.Result.Outcome.Output == nil {
			return fmt.Errorf("the server answered %s: %.300s", response.Status, content)
		}
		return t.checkOutput(question, reply.Result.Outcome.Output)
	}
}
