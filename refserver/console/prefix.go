package console

import (
	"net/http"
	"net/url"
	"path"
	"strings"
)

// prefixOf returns the escaped path that a host removed from the start of a request's, as http.StripPrefix does.
// It comes from the request, so one that a browser could read as another host, such as //example.com, is ignored.
func prefixOf(r *http.Request) string {
	requested, err := url.ParseRequestURI(r.RequestURI)
	if err != nil {
		return ""
	}
	prefix, stripped := strings.CutSuffix(requested.EscapedPath(), r.URL.EscapedPath())
	plain, err := url.PathUnescape(prefix)
	if !stripped || err != nil || plain == "/" || plain != path.Clean("/"+plain) {
		return ""
	}
	return prefix
}

// withCleanPaths redirects as http.ServeMux would for an empty path, or one with // or .., but keeps the prefix.
func withCleanPaths(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		given := r.URL.EscapedPath()
		clean := path.Clean("/" + given)
		if given == clean || (given == clean+"/" && clean != "/") {
			next.ServeHTTP(w, r)
			return
		}
		if r.URL.RawQuery != "" {
			clean += "?" + r.URL.RawQuery
		}
		http.Redirect(w, r, prefixOf(r)+clean, http.StatusTemporaryRedirect)
	})
}
