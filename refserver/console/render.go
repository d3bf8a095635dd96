package console

import (
	"html/template"
	"io"
	"io/fs"
	"net/http"
	"path"
	"strings"
	"sync"

	"github.com/qilbee-tools/platform/contracts/problem"
	"github.com/qilbee-tools/platform/internal/plaintext"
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
	// Advice is what the refusal says to do in a terminal.
	Advice string
	Scopes scopeMenu
	Page   any
}

func (v *visit) show(name, title string, page any) error {
	shown, status := view{visit: v, Name: name, Title: title, Page: page}, http.StatusOK
	if v.refusal != nil {
		shown.Refusal = new(v.explain(v.refusal))
		shown.Advice, status = terminalAdvice(v.refusal), shown.Refusal.Status
	}
	if v.Me != nil {
		shown.Scopes = v.readScopes()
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

// autoRefresh marks a page as one about work under way. Its script fetches it again until the mark is gone.
func (v *visit) autoRefresh() { v.live = v.r.Method == http.MethodGet }

// Reload is the address of a page that autoRefresh marked, and otherwise empty.
func (v *visit) Reload() string {
	if !v.live {
		return ""
	}
	return v.Prefix + v.r.URL.RequestURI()
}
