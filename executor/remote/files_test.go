package remote_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log/slog"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/executor/remote"
)

// store takes only the files of one operation, and has a file that fails as it is read.
type store struct {
	executor.Executor
	executor.FileStore
}

const operation = "a tenant/scope/id?x=1&y#é"

func (store) PutFile(_ context.Context, name string, file contracts.Content, content io.Reader) error {
	if name != operation {
		return contracts.NotFound.Errorf("not staged")
	}
	_, err := io.CopyN(io.Discard, content, file.Size)
	return err
}

func (store) OpenFile(context.Context, executor.FileQuery) (io.ReadCloser, error) {
	start := bytes.NewReader(make([]byte, 1<<20))
	return io.NopCloser(io.MultiReader(start, iotest.ErrReader(errors.New("a bad disk")))), nil
}

func connectToStore(t *testing.T) executor.FileStore {
	handler := remote.Handler(store{}, func(string) bool { return true }, slog.New(slog.DiscardHandler))
	return connect(t, handler, "any").(executor.FileStore)
}

func TestPutFile(t *testing.T) {
	client, damaged := connectToStore(t), errors.New("the platform's copy is damaged")
	for name, test := range map[string]struct {
		operation string
		size      int64
		content   io.Reader
		want      error
	}{
		"empty":          {operation, 0, strings.NewReader(""), nil},
		"large":          {operation, 8 << 20, bytes.NewReader(make([]byte, 8<<20)), nil},
		"refused unread": {"other", 8 << 20, bytes.NewReader(make([]byte, 8<<20)), contracts.NotFound},
		"failing source": {operation, 1, iotest.ErrReader(damaged), damaged},
	} {
		err := client.PutFile(t.Context(), test.operation, contracts.Content{Size: test.size}, test.content)
		if !errors.Is(err, test.want) {
			t.Errorf("%s: got %v, want %v", name, err, test.want)
		}
	}
}

func TestPartOfAFileDoesNotPassForTheWhole(t *testing.T) {
	file, err := connectToStore(t).OpenFile(t.Context(), executor.FileQuery{})
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	if read, err := io.Copy(io.Discard, file); err == nil {
		t.Errorf("it ended cleanly after %d bytes", read)
	}
}
