package remote

import (
	"context"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"sync"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/contracts/strictjson"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/internal/transfer"
)

const bytesType = "application/octet-stream"

type stageReply struct {
	Missing []digest.Digest `json:"missing"`
}

func (c *client) Stage(ctx context.Context, staging executor.Staging) ([]digest.Digest, error) {
	reply, err := post[stageReply](ctx, c, pathStage, staging)
	return reply.Missing, err
}

func (c *client) PutFile(ctx context.Context, operation string, file contracts.Content, content io.Reader) error {
	ctx, span := clientSpan(ctx, pathPutFile)
	defer span.End()
	query := url.Values{"operation": {operation}, "digest": {string(file.Digest)}}
	body := &borrowed{content: io.LimitReader(content, file.Size)}
	defer body.giveBack()
	response, err := c.send(ctx, pathPutFile+"?"+query.Encode(), bytesType, body, file.Size)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	_, err = io.CopyN(io.Discard, response.Body, response.ContentLength) // so that the connection is used again
	return err
}

// borrowed is a caller's reader. After an early refusal, the transport could otherwise go on reading it.
type borrowed struct {
	mu      sync.Mutex
	content io.Reader
}

func (b *borrowed) Read(buffer []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.content == nil {
		return 0, io.ErrClosedPipe
	}
	return b.content.Read(buffer)
}

func (b *borrowed) giveBack() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.content = nil
}

func (c *client) OpenFile(ctx context.Context, query executor.FileQuery) (io.ReadCloser, error) {
	ctx, span := clientSpan(ctx, pathOpenFile)
	defer span.End()
	parts, err := strictjson.MarshalParts(query)
	if err != nil {
		return nil, err
	}
	//nolint:bodyclose // the caller closes it
	response, err := c.send(ctx, pathOpenFile, jsonType, parts.Reader(), int64(parts.Len()))
	if err != nil {
		return nil, err
	}
	return response.Body, nil
}

// routeFiles streams files, so they need no part of the budget for messages.
func (s *server) routeFiles(store executor.FileStore) {
	route(s, pathStage, func(ctx context.Context, staging executor.Staging) (stageReply, error) {
		missing, err := store.Stage(ctx, staging)
		return stageReply{missing}, err
	})
	s.handle(pathPutFile, func(ctx context.Context, w http.ResponseWriter, r *http.Request) error {
		if r.ContentLength < 0 {
			return contracts.InvalidRequest.Errorf("a file needs a Content-Length")
		}
		query := r.URL.Query()
		file := contracts.Content{Size: r.ContentLength, Digest: digest.Digest(query.Get("digest"))}
		if err := store.PutFile(ctx, query.Get("operation"), file, transfer.Body(w, r)); err != nil {
			transfer.Discard(r)
			return err
		}
		return writeReply(ctx, w, nothing{})
	})
	s.handle(pathOpenFile, func(ctx context.Context, w http.ResponseWriter, r *http.Request) error {
		query, err := readRequest[executor.FileQuery](ctx, r)
		if err != nil {
			return err
		}
		file, err := store.OpenFile(ctx, query)
		if err != nil {
			return err
		}
		defer file.Close()
		w.Header().Set("Content-Type", bytesType)
		// With this, a reader that stops at the file's size leaves its connection fit for another request.
		if sized, ok := file.(interface{ Len() int64 }); ok {
			w.Header().Set("Content-Length", strconv.FormatInt(sized.Len(), 10))
		}
		if _, err := transfer.Copy(w, file); err != nil {
			panic(http.ErrAbortHandler) // so that a part cannot pass for the whole
		}
		return nil
	})
}
