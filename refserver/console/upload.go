package console

import (
	"cmp"
	"errors"
	"io"
	"mime/multipart"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/contracts/strictjson"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/internal/transfer"
)

const (
	maxUploadForm = contracts.MaxFileBytes + maxCallForm
	// maxParts allows each field its control, its chooser, its zone and its box for null.
	maxParts = 4*maxFields + 16
)

// An upload is what became of the file that was chosen for a field.
type upload struct {
	// file is its file object, as JSON.
	file, problem string
}

// uploadReader reads a form that has files. It holds none of them in memory.
type uploadReader struct {
	*visit
	uploads map[string]upload
	// limit is that of the call's files together. It is 0 until the first arrives.
	limit, used int64
	// stored has each content once, as the limit counts it.
	stored map[digest.Digest]bool
}

// readUploads fills in the visit's form, and stores each file as it arrives. It returns them by their fields' names.
func (v *visit) readUploads(boundary string) (map[string]upload, error) {
	if v.r.ContentLength > maxUploadForm {
		return nil, tooLarge(maxUploadForm)
	}
	body := http.MaxBytesReader(v.w, io.NopCloser(transfer.Body(v.w, v.r)), maxUploadForm)
	parts, textRoom := multipart.NewReader(body, boundary), int64(maxCallForm)
	r := uploadReader{visit: v, uploads: map[string]upload{}, stored: map[digest.Digest]bool{}}
	v.r.Form = url.Values{}
	for range maxParts {
		part, err := parts.NextRawPart()
		if err == io.EOF { //nolint:errorlint // a wrapped one is a form that was cut short
			_, err = io.Copy(io.Discard, body)
			return r.uploads, formError(err)
		}
		if err != nil {
			return nil, formError(err)
		}
		name, isChooser := strings.CutPrefix(part.FormName(), "file:")
		textRoom -= int64(len(name))
		if isChooser {
			r.receive(name, part)
		} else {
			text, err := io.ReadAll(io.LimitReader(part, textRoom+1))
			if err != nil {
				return nil, formError(err)
			}
			textRoom -= int64(len(text))
			v.r.Form.Set(name, string(text))
		}
		if textRoom < 0 {
			return nil, tooLarge(maxCallForm)
		}
	}
	return nil, contracts.LimitExceeded.Errorf("the form is over the limit of %d fields", maxFields)
}

// receive notes a failure as the field's problem, so that the rest of the form is still read, and kept.
func (r *uploadReader) receive(name string, part *multipart.Part) {
	if part.FileName() == "" {
		return
	}
	file, err := r.store(part)
	var encoded []byte
	if err == nil {
		encoded, err = strictjson.Marshal(file)
	}
	if err != nil {
		r.uploads[name] = upload{problem: sentence(part.FileName() + " was not uploaded: " + r.explain(err).Detail)}
		return
	}
	r.uploads[name] = upload{file: string(encoded)}
}

// store passes a file through a temporary one, since the API wants a digest before the bytes.
func (r *uploadReader) store(part *multipart.Part) (file contracts.File, err error) {
	if r.limit == 0 {
		r.limit = r.fileLimit()
	}
	spool, err := os.CreateTemp("", "qilbee-upload-")
	if err != nil {
		return file, err
	}
	defer spool.Close()
	if err := os.Remove(spool.Name()); err != nil { // now, so that a crash leaves nothing behind
		return file, err
	}
	name := strings.ToValidUTF8(part.FileName(), "\uFFFD")
	if file, err = client.DescribeFile(name, io.TeeReader(io.LimitReader(part, r.limit+1), spool)); err != nil {
		return file, err
	}
	switch {
	case r.stored[file.Digest]:
		return file, nil
	case r.used+file.Size > r.limit:
		const format = "this tool takes at most %s of files in one call"
		return file, contracts.LimitExceeded.Errorf(format, contracts.FormatBytes(r.limit))
	}
	if err := r.api.PutFile(r.ctx, file, spool); err != nil {
		return file, err
	}
	r.used, r.stored[file.Digest] = r.used+file.Size, true
	return file, nil
}

// fileLimit is that of the profile of the form's tool, or the default if that cannot be read. The API has the last word.
func (v *visit) fileLimit() int64 {
	var limits contracts.Limits
	if v.Can(contracts.CanRead) {
		if head, err := v.toolHead(v.Field("tool")); err == nil {
			limits, _ = limitsOf(head.Current, v.profiles())
		}
	}
	return limits.Files()
}

// messageOf is an error's words, without its code.
func messageOf(err error) string {
	if refusal, ok := errors.AsType[*contracts.Error](err); ok {
		return cmp.Or(refusal.Message, err.Error())
	}
	return err.Error()
}
