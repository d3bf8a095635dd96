package console

import (
	"errors"
	"html/template"
	"io"
	"io/fs"
	"net/http"
	"path"
	"strings"
	"sync"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/problem"
	"github.com/qilbee-tools/platform/internal/plaintext"
	"github.com/qilbee-tools/platform/storage"
)

// pages has a template for each file of templates/pages. Nothing that they are
// given is marked as safe, so html/template quotes all of it.
var pages = sync.OnceValue(func() map[string]*template.Template {
	shared := template.Must(template.New("").Funcs(formats).ParseFS(files, "templates/*.html"))
	names, _ := fs.Glob(files, "templates/pages/*.html")
	parsed := map[string]*template.Template{}
	for _, name := range names {
		page := strings.TrimSuffix(path.Base(name), ".html")
		parsed[page] = template.Must(template.Must(shared.Clone()).ParseFS(files, name))
	}
	return parsed
})

// view is what a template is given.
type view struct {
	*visit
	Name, Title string
	Refusal     *problem.Problem
	Page        any
}

func (v *visit) show(name, title string, page any) error {
	shown, status := view{visit: v, Name: name, Title: title, Page: page}, http.StatusOK
	if v.refusal != nil {
		shown.Refusal = new(v.explain(v.refusal))
		status = shown.Refusal.Status
	}
	var html strings.Builder
	if err := pages()[name].ExecuteTemplate(&html, "layout", shown); err != nil {
		return err
	}
	v.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	v.w.WriteHeader(status)
	_, _ = io.WriteString(v.w, plaintext.Escape(html.String()))
	return nil
}

func (v *visit) fail(err error) {
	v.refusal = err
	if err := v.show("refusal", "That did not work", nil); err != nil {
		http.Error(v.w, v.explain(err).Detail, http.StatusInternalServerError)
	}
}

// explain logs an error that is not a refusal, and keeps its text off the page.
func (v *visit) explain(err error) problem.Problem {
	if _, refusal := errors.AsType[*contracts.Error](err); !refusal && v.ctx.Err() == nil {
		v.log.ErrorContext(v.ctx, "serve the console", "page", v.r.Pattern, "error", err)
	}
	if errors.Is(err, storage.ErrUnavailable) || errors.Is(err, storage.ErrUnknown) {
		err = contracts.Unavailable.Errorf("the database is unavailable")
	}
	return problem.From(err)
}

// autoRefresh has the browser ask again, for a page about work that is under way.
func (v *visit) autoRefresh() {
	if v.r.Method == http.MethodGet {
		v.w.Header().Set("Refresh", "3")
	}
}
