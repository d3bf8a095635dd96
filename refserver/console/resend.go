package console

import (
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
)

// A resendPage gives back a form that came after its sign-in had ended. The server keeps none of it.
type resendPage struct {
	Action, Encoding string
	Fields           []sentField
	// Kept is false for a form that is large or has files.
	Kept bool
}

type sentField struct{ Name, Value string }

func offerToResend(v *visit) error {
	page := resendPage{Action: v.Prefix + v.r.URL.RequestURI(), Encoding: "application/x-www-form-urlencoded"}
	v.r.Body = http.MaxBytesReader(v.w, v.r.Body, maxForm)
	switch {
	case v.r.ContentLength < 0 || v.r.ContentLength > maxForm:
	case strings.HasPrefix(v.r.Header.Get("Content-Type"), "multipart/"):
		page.Encoding = "multipart/form-data"
		page.Fields, page.Kept = multipartFields(v.r)
	default:
		page.Fields, page.Kept = encodedFields(v.r)
	}
	for i, field := range page.Fields {
		page.Fields[i].Value = strings.ReplaceAll(field.Value, "\r\n", "\n")
	}
	v.refusal = contracts.Unauthenticated.Errorf("your sign-in has ended, so nothing was done")
	return v.show("resend", "Sign in again", page)
}

func encodedFields(r *http.Request) (fields []sentField, whole bool) {
	err := r.ParseForm()
	for _, name := range slices.Sorted(maps.Keys(r.PostForm)) {
		for _, value := range r.PostForm[name] {
			fields = append(fields, sentField{name, value})
		}
	}
	return fields, err == nil
}

func multipartFields(r *http.Request) (fields []sentField, whole bool) {
	parts, err := r.MultipartReader()
	if err != nil {
		return nil, false
	}
	for whole = true; ; {
		part, err := parts.NextPart()
		if err != nil {
			return fields, whole && err == io.EOF //nolint:errorlint // a form that was cut short wraps it
		}
		if part.FileName() != "" {
			whole = false
			continue
		}
		value, err := io.ReadAll(part)
		if err != nil {
			return fields, false
		}
		fields = append(fields, sentField{part.FormName(), string(value)})
	}
}
