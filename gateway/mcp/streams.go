package mcp

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"io"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/qilbee-tools/platform/contracts"
)

// Serve speaks the protocol on a pair of streams, until the input or ctx ends.
func (s Server) Serve(ctx context.Context, in io.Reader, out io.Writer) error {
	replies := &sharedWriter{to: out}
	filtered, feed := io.Pipe()
	go func() { feed.CloseWithError(filterLines(bufio.NewReader(in), feed, replies)) }()
	// To be stopped is to hang up. The SDK would wait for every request in flight.
	defer context.AfterFunc(ctx, func() { feed.CloseWithError(io.EOF) })()
	s.bridged = true
	return s.protocol().Run(ctx, &sdk.IOTransport{Reader: filtered, Writer: replies, MaxLineLength: -1})
}

// filterLines answers a bad line itself. The SDK would end the session, and calls in flight would lose their IDs.
func filterLines(in *bufio.Reader, good, replies io.Writer) error {
	for {
		line, err := in.ReadBytes('\n')
		if len(bytes.TrimSpace(line)) > 0 {
			to := good
			if fault := checkMessage(line); fault != nil {
				to, line = replies, refusal(line, fault)
			}
			if _, err := to.Write(line); err != nil {
				return err
			}
		}
		if err != nil {
			return err
		}
	}
}

func checkMessage(line []byte) error {
	err := contracts.CheckSize("the message", len(line), maxMessageBytes)
	if err == nil {
		err = json.Unmarshal(line, new(json.RawMessage))
	}
	if err == nil {
		_, err = jsonrpc.DecodeMessage(line)
	}
	return err
}

func refusal(line []byte, fault error) []byte {
	var request struct {
		ID json.RawMessage `json:"id"`
	}
	_ = json.Unmarshal(line, &request) // or its ID is null
	reply, _ := json.Marshal(map[string]any{
		"jsonrpc": "2.0",
		"id":      request.ID,
		"error":   &jsonrpc.Error{Code: jsonrpc.CodeInvalidRequest, Message: fault.Error()},
	})
	return append(reply, '\n')
}

// sharedWriter keeps each message whole, and leaves its stream open.
type sharedWriter struct {
	mu sync.Mutex
	to io.Writer
}

func (w *sharedWriter) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.to.Write(p)
}

func (*sharedWriter) Close() error { return nil }
