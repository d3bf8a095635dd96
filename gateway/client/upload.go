package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/internal/mediatype"
	"github.com/qilbee-tools/platform/internal/transfer"
)

// Upload stores content, from its start, and returns the object that stands for it in an input. An upload
// that nothing names expires after a day. It is harmless to repeat, so no error is contracts.OutcomeUnknown.
func (c *Client) Upload(ctx context.Context, name string, content io.ReadSeeker) (contracts.File, error) {
	if _, err := content.Seek(0, io.SeekStart); err != nil {
		return contracts.File{}, err
	}
	file, err := DescribeFile(name, content)
	if err != nil {
		return contracts.File{}, err
	}
	return file, c.PutFile(ctx, file, content)
}

// DescribeFile reads content, and returns the object that Upload would. A request that names
// it is refused with contracts.UnknownFile, and uses up no ID, if the server needs a PutFile first.
func DescribeFile(name string, content io.Reader) (contracts.File, error) {
	hasher := digest.NewHasher()
	size, err := transfer.Copy(hasher, content)
	return contracts.File{Name: name, MediaType: mediatype.Of(name), Size: size, Digest: hasher.Digest()}, err
}

// PutFile is Upload for a file that has been described. The server refuses content that has another digest.
func (c *Client) PutFile(ctx context.Context, file contracts.File, content io.ReadSeeker) error {
	target := c.scoped("files", string(file.Digest)) + "?" + url.Values{"name": {file.Name}}.Encode()
	r, _ := newRequest(http.MethodPut, target, nil) // only a message can be invalid
	var unreadable error
	err := c.repeat(ctx, r, func() (failed *failure) {
		if failed, unreadable = c.sendContent(ctx, r, file.Size, content); unreadable != nil {
			return nil
		}
		return failed
	})
	if unreadable != nil {
		return fmt.Errorf("%s: %w", file.Name, unreadable)
	}
	return err
}

// sendContent makes one attempt at an upload. The error is the content's own.
func (c *Client) sendContent(ctx context.Context, r request, size int64, content io.ReadSeeker) (*failure, error) {
	if _, err := content.Seek(0, io.SeekStart); err != nil {
		return nil, err
	}
	ctx, silence, stop := watchSilence(ctx, r.timeout)
	defer stop()
	upload := &uploadBody{content: content, size: size, silence: silence, limit: r.timeout}
	var body io.Reader = upload
	if size == 0 { // or else the request would have no Content-Length
		body = http.NoBody
	}
	header := http.Header{"Content-Type": {mediatype.Unknown}}
	failed := c.exchange(ctx, r, header, body, func(response *http.Response) error {
		return decode(r, response, new(contracts.File))
	})
	return failed, upload.detach()
}

// uploadBody lends the caller's content to a transport, which may go on reading after it has given a response.
type uploadBody struct {
	size    int64
	silence *time.Timer
	limit   time.Duration

	mu      sync.Mutex
	content io.Reader
	sent    int64
	err     error
}

func (b *uploadBody) Read(buffer []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case b.sent == b.size:
		return 0, io.EOF
	case b.content == nil:
		return 0, io.ErrClosedPipe
	}
	b.silence.Reset(b.limit)
	n, err := b.content.Read(buffer[:min(int64(len(buffer)), b.size-b.sent)])
	b.sent += int64(n)
	if !errors.Is(err, io.EOF) {
		b.err = err
	} else if b.sent < b.size {
		b.err = fmt.Errorf("it changed while it was being read: it ends after %d of its %d bytes", b.sent, b.size)
	}
	return n, b.err
}

// detach takes the content back, and returns its error, if it had one.
func (b *uploadBody) detach() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.content = nil
	return b.err
}
