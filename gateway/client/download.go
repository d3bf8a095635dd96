package client

import (
	"context"
	"errors"
	"io"
	"net/http"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/internal/mediatype"
	"github.com/qilbee-tools/platform/internal/transfer"
)

// Download writes a file's bytes, and checks them against its size and digest. It goes on after a
// cut, and writes no byte twice. After an error, what it has written must be thrown away.
func (c *Client) Download(ctx context.Context, file contracts.File, to io.Writer) error {
	r, _ := newRequest(http.MethodGet, c.scoped("files", string(file.Digest)), nil) // only a message can be invalid
	d := download{file: file, to: to, hasher: digest.NewHasher()}
	err := c.repeat(ctx, r, func() *failure {
		before := d.written
		failed := c.receive(ctx, r, http.Header{"Accept": {mediatype.Unknown}}, d.resume)
		if failed == nil || d.err != nil {
			return nil
		}
		failed.progressed = d.written > before
		return failed
	})
	switch {
	case err != nil:
		return err
	case d.err != nil:
		return d.err
	case d.hasher.Digest() != file.Digest:
		return contracts.Unavailable.Errorf("%s sent bytes that do not have the digest %s", c.config.URL, file.Digest)
	}
	return nil
}

// download is what has arrived of a file, in any number of attempts.
type download struct {
	file    contracts.File
	to      io.Writer
	hasher  digest.Hasher
	written int64
	// err is a failure that another attempt would not mend.
	err error
}

// resume reads the file from its start, and writes the part that is new.
func (d *download) resume(body io.Reader) error {
	if _, err := io.CopyN(io.Discard, body, d.written); err != nil {
		return err
	}
	if _, err := transfer.Copy(d, io.LimitReader(body, d.file.Size-d.written)); err != nil {
		return err
	}
	if d.written < d.file.Size {
		return io.ErrUnexpectedEOF
	}
	if _, err := io.ReadFull(body, make([]byte, 1)); err == nil {
		d.err = contracts.InvalidRequest.Errorf("the file %s is longer than %d bytes", d.file.Digest, d.file.Size)
	} else if !errors.Is(err, io.EOF) {
		return err
	}
	return nil
}

func (d *download) Write(piece []byte) (n int, err error) {
	n, d.err = d.to.Write(piece)
	d.hasher.Write(piece[:n])
	d.written += int64(n)
	return n, d.err
}
