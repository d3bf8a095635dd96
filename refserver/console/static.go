package console

import (
	"bytes"
	"io/fs"
	"net/http"
	"sync"
	"time"
)

// stylesheet is every file of styles, in the order of their names, so that a page needs one request for them.
var stylesheet = sync.OnceValue(func() (all []byte) {
	names, _ := fs.Glob(files, "static/*.css")
	for _, name := range names {
		part, _ := files.ReadFile(name) // it is embedded
		all = append(all, part...)
	}
	return all
})

func routeStatic(mux *http.ServeMux) {
	mux.HandleFunc("GET /static/console.css", func(w http.ResponseWriter, r *http.Request) {
		http.ServeContent(w, r, "console.css", time.Time{}, bytes.NewReader(stylesheet()))
	})
	for name, mediaType := range map[string]string{
		"icon.svg":   "image/svg+xml",
		"address.js": "text/javascript", "refresh.js": "text/javascript", "patch.js": "text/javascript",
	} {
		mux.HandleFunc("GET /static/"+name, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", mediaType)
			http.ServeFileFS(w, r, files, "static/"+name)
		})
	}
}
