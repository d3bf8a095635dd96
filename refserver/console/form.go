package console

import (
	"cmp"
	"errors"
	"mime"
	"net/http"
	"strconv"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/internal/transfer"
)

const (
	// maxSignInForm is all that is read of a visitor who has no session.
	maxSignInForm = 64 << 10
	// maxForm holds the longest reason. A line end takes six bytes in a form.
	maxForm = 128 << 10
	// maxCallForm holds the largest input, at three bytes for each.
	maxCallForm = 3*contracts.MaxPayloadBytes + maxForm
)

// withForm reads a small form before it serves a page.
func withForm(serve func(*visit) error) func(*visit) error {
	return func(v *visit) error {
		if err := v.readForm(maxForm); err != nil {
			return err
		}
		return serve(v)
	}
}

// withCallForm reads the one form that can be large, if the key may call and the server has room for it.
func (c *Console) withCallForm(serve func(*visit, map[string]upload) error) func(*visit) error {
	return func(v *visit) error {
		if err := v.require(contracts.CanInvoke); err != nil {
			return err
		}
		size := v.r.ContentLength
		if size < 0 || size > maxCallForm {
			size = maxCallForm
		}
		claim, end := c.callForms.Open(v.ctx, v.Me.Tenant)
		defer end()
		if err := transfer.Resize(claim, int(size)); err != nil {
			return err
		}
		var uploads map[string]upload
		kind, options, err := mime.ParseMediaType(v.r.Header.Get("Content-Type"))
		if err == nil && kind == "multipart/form-data" {
			uploads, err = v.readUploads(options["boundary"])
		} else {
			err = v.readForm(maxCallForm)
		}
		if err != nil {
			return err
		}
		return serve(v, uploads)
	}
}

func (v *visit) readForm(limit int64) error {
	v.r.Body = http.MaxBytesReader(v.w, v.r.Body, limit)
	return formError(v.r.ParseForm())
}

func tooLarge(limit int64) error {
	return contracts.LimitExceeded.Errorf("the form is over the limit of %s", contracts.FormatBytes(limit))
}

// formError turns a failure to read a form into a refusal.
func formError(err error) error {
	if over, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return tooLarge(over.Limit)
	}
	if err != nil {
		return contracts.InvalidRequest.Errorf("the form or the address is malformed")
	}
	return nil
}

// Field is a value of the form or the query, with a browser's line ends undone.
func (v *visit) Field(name string) string {
	return strings.ReplaceAll(v.r.Form.Get(name), "\r\n", "\n")
}

// number reads a field that counts from 1. One that is left out is 0.
func (v *visit) number(name string) (int, error) {
	n, err := strconv.ParseUint(cmp.Or(v.Field(name), "0"), 10, 31)
	if err != nil {
		return 0, contracts.InvalidRequest.Errorf("%s must be a whole number", name)
	}
	return int(n), nil
}
