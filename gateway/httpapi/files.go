package httpapi

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"strconv"

	"github.com/danielgtaylor/huma/v2"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/internal/mediatype"
	"github.com/qilbee-tools/platform/internal/transfer"
	"github.com/qilbee-tools/platform/qilbee/service/files"
)

const (
	filePath = inScope + "/files/{digest}"
	// firstPiece is read before a download is answered, so that most failures can still be refusals.
	firstPiece = 256 << 10
)

// Digested holds the parameters of a file.
type Digested struct {
	Scoped
	Digest digest.Digest `path:"digest" doc:"sha256: and the SHA-256 of its bytes, in lower-case hex."`
}

type uploadRequest struct {
	Digested
	Name string `query:"name" default:"file" doc:"The name for the answer, whose extension gives the media type."`
}

func (s *server) fileRoutes() {
	binary := map[string]*huma.MediaType{mediatype.Unknown: {Schema: &huma.Schema{Type: "string", Format: "binary"}}}
	handle(s, route{"PUT " + filePath, "upload-file", "Upload a file, to name in a call, a case or a push"}, s.upload)
	s.api.OpenAPI().Paths[filePath].Put.RequestBody = &huma.RequestBody{Required: true, Content: binary}
	stream(s, route{"GET " + filePath, "download-file", "Download a file"}, binary, s.download)
}

func (s *server) upload(ctx context.Context, caller contracts.Principal, r *uploadRequest) (contracts.File, error) {
	e := exchangeOf(ctx)
	file := contracts.File{Name: r.Name, Size: lengthOf(e.request.Request), Digest: r.Digest}
	if file.Size < 0 {
		return file, contracts.InvalidRequest.Errorf("an upload needs a Content-Length")
	}
	body := &uploadBody{ctx: ctx, body: transfer.Body(e.writer, e.request.Request), size: file.Size}
	file, err := s.Files.Upload(ctx, caller, r.Scope, file, body)
	if err != nil && !body.started {
		transfer.Discard(e.request.Request)
	}
	return file, err
}

// uploadBody turns a request's failures into refusals. It claims room only once the upload has been allowed.
type uploadBody struct {
	ctx        context.Context //nolint:containedctx // it is the request's
	body       io.Reader
	size, read int64
	started    bool
}

func (b *uploadBody) Read(buffer []byte) (int, error) {
	if !b.started {
		if err := transfer.Resize(b.ctx, int(min(b.size, files.StreamBytes))); err != nil {
			return 0, err
		}
		b.started = true
	}
	n, err := b.body.Read(buffer)
	switch b.read += int64(n); {
	case err == nil || b.read == b.size:
		return n, err
	case errors.Is(err, os.ErrDeadlineExceeded):
		slow := contracts.InvalidRequest.Errorf("the upload stalled after %d of its %d bytes", b.read, b.size)
		return n, errors.Join(slow, statusError(http.StatusRequestTimeout))
	}
	return n, contracts.Unavailable.Retryf("the upload was cut off after %d of its %d bytes", b.read, b.size)
}

func (s *server) download(ctx context.Context, caller contracts.Principal, r *Digested) (func(huma.Context), error) {
	content, size, err := s.Files.Download(ctx, caller, r.Scope, r.Digest)
	if err != nil {
		return nil, err
	}
	buffered := bufio.NewReaderSize(content, int(min(size+1, firstPiece)))
	if err = transfer.Resize(ctx, int(min(size, files.StreamBytes))); err == nil {
		_, err = buffered.Peek(buffered.Size())
	}
	if err != nil && err != io.EOF { //nolint:errorlint // a wrapped one is a failure
		return nil, errors.Join(err, content.Close())
	}
	return func(response huma.Context) {
		defer content.Close()
		// Whatever the bytes are, no browser may run them as a page of this origin.
		response.SetHeader("Content-Type", mediatype.Unknown)
		response.SetHeader("Content-Disposition", "attachment")
		response.SetHeader("Content-Security-Policy", "sandbox; default-src 'none'")
		// A failure from here on leaves the reply shorter than this, which ends the connection.
		response.SetHeader("Content-Length", strconv.FormatInt(size, 10))
		response.SetStatus(http.StatusOK)
		_, _ = transfer.Copy(response.BodyWriter(), buffered)
	}, nil
}
