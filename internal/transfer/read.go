package transfer

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
)

// discardBytes is above every limit on a body, so that one which is a little too large can be told so.
const discardBytes = 64 << 20

// Read reads a message, once the context's claim has room for it. Its length is
// -1 if that is not known. One over the limit is refused as contracts.LimitExceeded.
func Read(ctx context.Context, body io.Reader, length int64, limit int) ([]byte, error) {
	switch {
	case length > int64(limit):
		return nil, tooLarge(limit)
	case length < 0:
		return readUnsized(ctx, body, limit)
	}
	if err := Resize(ctx, int(length)); err != nil {
		return nil, err
	}
	message := make([]byte, length)
	_, err := io.ReadFull(body, message)
	return message, err
}

// readUnsized claims the whole limit while it reads, unless the message turns out to be small.
func readUnsized(ctx context.Context, body io.Reader, limit int) ([]byte, error) {
	body = io.LimitReader(body, int64(limit)+1)
	message, err := io.ReadAll(io.LimitReader(body, Small+1))
	if err == nil && len(message) > Small {
		if err := Resize(ctx, limit); err != nil {
			return nil, err
		}
		message, err = io.ReadAll(io.MultiReader(bytes.NewReader(message), body))
	}
	switch {
	case err != nil:
		return nil, err
	case len(message) > limit:
		return nil, tooLarge(limit)
	}
	return message, Resize(ctx, len(message))
}

func tooLarge(limit int) error {
	size := contracts.FormatBytes(int64(limit))
	return contracts.LimitExceeded.Errorf("the body is over this route's limit of %s", size)
}

// Discard reads the rest of a refused request, and keeps none of it. Otherwise a
// client that is still sending would get a broken connection in place of the refusal.
func Discard(r *http.Request) {
	waitsToSend := strings.EqualFold(r.Header.Get("Expect"), "100-continue")
	if !waitsToSend && r.ContentLength <= discardBytes {
		_, _ = io.CopyN(io.Discard, r.Body, discardBytes)
	}
}
