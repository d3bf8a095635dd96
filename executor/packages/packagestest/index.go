// Package packagestest serves a package index from inside a test.
package packagestest

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/qilbee-tools/platform/executor/packages"
)

// UV returns the path of the checkout's pinned uv, else of the one on PATH. With neither, the test fails.
func UV(tb testing.TB) string {
	tb.Helper()
	for dir, _ := filepath.Abs("."); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if path, err := exec.LookPath(filepath.Join(dir, ".tools", "bin", "uv")); err == nil {
			return path
		}
	}
	path, err := exec.LookPath("uv")
	if err != nil {
		tb.Fatal("uv is missing: run .scripts/install uv")
	}
	return path
}

// Index is a simple index (PEP 503) on loopback. It is safe for concurrent use.
type Index struct {
	// URL is the value for packages.Config.Index, or for --index.
	URL string

	mu sync.Mutex
	// files are by package, then by file name.
	files     map[string]map[string][]byte
	downloads map[string]int
	gate      chan struct{}
}

// NewIndex serves some packages until the test ends.
func NewIndex(tb testing.TB, offered ...Package) *Index {
	i := &Index{files: map[string]map[string][]byte{}, downloads: map[string]int{}}
	server := httptest.NewServer(i)
	tb.Cleanup(server.Close)
	i.URL = server.URL + "/simple"
	i.Add(offered...)
	return i
}

// Config is for a store that uses this index, in a new folder.
func (i *Index) Config(tb testing.TB) packages.Config {
	tb.Helper()
	return packages.Config{Dir: filepath.Join(tb.TempDir(), "packages"), UV: UV(tb), Index: i.URL}
}

// Add offers more packages. One with the name and version of an earlier one replaces it.
func (i *Index) Add(offered ...Package) {
	i.mu.Lock()
	defer i.mu.Unlock()
	for _, p := range offered {
		if i.files[p.Name] == nil {
			i.files[p.Name] = map[string][]byte{}
		}
		name, content := p.archive()
		i.files[p.Name][name] = content
	}
}

// Downloads counts the requests for a package's files. Resolving makes some too.
func (i *Index) Downloads(name string) int {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.downloads[name]
}

// Stall makes downloads wait, once they are counted, until resume is called.
func (i *Index) Stall() (resume func()) {
	gate := make(chan struct{})
	i.mu.Lock()
	defer i.mu.Unlock()
	i.gate = gate
	return sync.OnceFunc(func() { close(gate) })
}

// ServeHTTP answers under /simple, so that a test can put TLS or a password in front.
func (i *Index) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	name, file, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/simple/"), "/")
	if file == "" {
		i.list(w, r, name)
		return
	}
	i.mu.Lock()
	content, gate := i.files[name][file], i.gate
	if r.Method == http.MethodGet {
		i.downloads[name]++
	}
	i.mu.Unlock()
	if gate != nil && r.Method == http.MethodGet {
		select {
		case <-gate:
		case <-r.Context().Done():
		}
	}
	if content == nil {
		http.NotFound(w, r)
		return
	}
	http.ServeContent(w, r, file, time.Time{}, bytes.NewReader(content))
}

func (i *Index) list(w http.ResponseWriter, r *http.Request, name string) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.files[name] == nil {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Content-Type", "text/html")
	for file, content := range i.files[name] {
		fmt.Fprintf(w, "<a href=\"%s#sha256=%x\">%[1]s</a>\n", file, sha256.Sum256(content))
	}
}
