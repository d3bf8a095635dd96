package mcp

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"sync"
)

// pipeTransport reads from an API in this process as that writes. client.Local waits for the whole reply.
type pipeTransport struct {
	api  http.Handler
	peer string
}

func (t pipeTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	served := request.Clone(request.Context())
	served.RemoteAddr, served.Body = t.peer, http.NoBody
	body, feed := io.Pipe()
	w := &pipeWriter{PipeWriter: feed, header: http.Header{}, started: make(chan struct{})}
	w.response = &http.Response{Body: body, ContentLength: -1, Request: request}
	go func() {
		defer context.AfterFunc(request.Context(), func() { feed.CloseWithError(request.Context().Err()) })()
		defer func() {
			if cause := recover(); cause != nil { // as an HTTP server would
				feed.CloseWithError(fmt.Errorf("the reply was cut: %v", cause))
			}
			w.WriteHeader(http.StatusOK)
			feed.CloseWithError(io.EOF)
		}()
		t.api.ServeHTTP(w, served)
	}()
	<-w.started
	return w.response, nil
}

type pipeWriter struct {
	*io.PipeWriter
	header   http.Header
	response *http.Response
	start    sync.Once
	started  chan struct{}
}

func (w *pipeWriter) Header() http.Header { return w.header }

func (w *pipeWriter) WriteHeader(status int) {
	w.start.Do(func() {
		w.response.StatusCode, w.response.Header = status, w.header.Clone()
		close(w.started)
	})
}

func (w *pipeWriter) Write(piece []byte) (int, error) {
	w.WriteHeader(http.StatusOK)
	return w.PipeWriter.Write(piece)
}
