package scripted

import (
	"context"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/executor"
)

// Stage implements executor.FileStore. It shares nothing among operations.
func (e *Executor) Stage(_ context.Context, s executor.Staging) (missing []digest.Digest, _ error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, file := range slices.Concat(s.Inputs, s.Data) {
		if _, has := e.staged[s.Operation][file.Digest]; !has {
			missing = append(missing, file.Digest)
		}
	}
	return missing, nil
}

// PutFile implements executor.FileStore. It keeps whatever it is sent, for a check to judge.
func (e *Executor) PutFile(_ context.Context, operation string, file contracts.Content, content io.Reader) error {
	sent, err := io.ReadAll(content)
	if err != nil {
		return err
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.staged[operation] == nil {
		e.staged[operation] = map[digest.Digest]string{}
	}
	e.staged[operation][file.Digest] = string(sent)
	return nil
}

// OpenFile implements executor.FileStore.
func (e *Executor) OpenFile(_ context.Context, q executor.FileQuery) (io.ReadCloser, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	op := e.operations[q.Ticket.Operation]
	switch {
	case e.faults.WithholdFiles:
		panic(http.ErrAbortHandler)
	case op == nil || op.mark != executor.Unmarked || op.then == Claim ||
		digest.Bytes([]byte(op.input.Writes)) != q.Digest:
		return nil, contracts.NotFound.Errorf("the operation has no such file")
	case e.faults.AlterFiles:
		return io.NopCloser(strings.NewReader(strings.ToUpper(op.input.Writes))), nil
	}
	return io.NopCloser(strings.NewReader(op.input.Writes)), nil
}

// Given returns the contents that were staged for the call with a tag when its dispatch came.
func (e *Executor) Given(tag string) []string {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, op := range e.operations {
		if op.input.Tag == tag {
			return op.given
		}
	}
	return nil
}

// File is the one that a call returns for some content.
func File(content string) contracts.File {
	sum := digest.Bytes([]byte(content))
	return contracts.File{Name: "page.html", MediaType: "text/html", Size: int64(len(content)), Digest: sum}
}
