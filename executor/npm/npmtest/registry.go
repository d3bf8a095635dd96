// Package npmtest serves an npm registry from inside a test, with packages made in memory.
package npmtest

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha512"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/qilbee-tools/platform/executor/npm"
)

// Token is what a registry requires of npm.
const Token = "npmtest-token"

// Package is one version of a package.
type Package struct {
	Name, Version string
	Dependencies  map[string]string
	// Manifest has any other fields of its package.json.
	Manifest map[string]any
	// Files are by their paths. By default there is an index.js that exports its version as `version`.
	Files map[string]string
}

// Registry is safe for concurrent use.
type Registry struct {
	URL string

	mu sync.Mutex
	// packages has the versions of each name. The last is the latest.
	packages  map[string][]Package
	downloads map[string]int
	statuses  map[string]int
}

// NewRegistry serves packages until the test ends.
func NewRegistry(tb testing.TB, packages ...Package) *Registry {
	r := &Registry{packages: map[string][]Package{}, downloads: map[string]int{}, statuses: map[string]int{}}
	server := httptest.NewServer(http.HandlerFunc(r.serve))
	tb.Cleanup(server.Close)
	r.URL = server.URL
	r.Add(packages...)
	return r
}

// Config is for a store that has a folder of its own, and uses only this registry.
func (r *Registry) Config(tb testing.TB) npm.Config {
	dir := tb.TempDir()
	return npm.Config{Dir: filepath.Join(dir, "npm"), Environment: []string{
		"npm_config_registry=" + r.URL, "npm_config_noproxy=127.0.0.1", "npm_config_fetch_retries=0",
		"npm_config_" + strings.TrimPrefix(r.URL, "http:") + "/:_authToken=" + Token,
		"npm_config_userconfig=" + filepath.Join(dir, "user"), "npm_config_globalconfig=" + filepath.Join(dir, "all"),
	}}
}

// Add publishes packages, each in place of any that has its name and version.
func (r *Registry) Add(packages ...Package) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, p := range packages {
		others := slices.DeleteFunc(r.packages[p.Name], func(other Package) bool { return other.Version == p.Version })
		r.packages[p.Name] = append(others, p)
	}
}

// Fail answers requests for a package with a status, or as usual if that is 0.
func (r *Registry) Fail(name string, status int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.statuses[name] = status
}

// Downloads counts the requests for a package's archives.
func (r *Registry) Downloads(name string) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.downloads[name]
}

func (r *Registry) serve(w http.ResponseWriter, request *http.Request) {
	r.mu.Lock()
	defer r.mu.Unlock()
	name, file, isArchive := strings.Cut(request.URL.Path[1:], "/-/")
	if isArchive {
		r.downloads[name]++
	}
	versions := r.packages[name]
	archived := slices.IndexFunc(versions, func(p Package) bool { return p.Version+".tgz" == file })
	switch {
	case request.Header.Get("Authorization") != "Bearer "+Token:
		w.WriteHeader(http.StatusUnauthorized)
	case r.statuses[name] != 0:
		w.WriteHeader(r.statuses[name])
	case len(versions) == 0 || isArchive && archived < 0:
		w.WriteHeader(http.StatusNotFound)
	case isArchive:
		_, _ = w.Write(versions[archived].archive())
	default:
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(r.listing(versions))
	}
}

func (r *Registry) listing(versions []Package) map[string]any {
	manifests := map[string]any{}
	for _, p := range versions {
		manifest, sum := p.manifest(), sha512.Sum512(p.archive())
		manifest["dist"] = map[string]string{
			"tarball":   fmt.Sprintf("%s/%s/-/%s.tgz", r.URL, p.Name, p.Version),
			"integrity": "sha512-" + base64.StdEncoding.EncodeToString(sum[:]),
		}
		manifests[p.Version] = manifest
	}
	latest := versions[len(versions)-1]
	return map[string]any{
		"name": latest.Name, "versions": manifests, "dist-tags": map[string]string{"latest": latest.Version},
	}
}

func (p Package) manifest() map[string]any {
	manifest := map[string]any{"name": p.Name, "version": p.Version}
	if p.Dependencies != nil {
		manifest["dependencies"] = p.Dependencies
	}
	maps.Copy(manifest, p.Manifest)
	return manifest
}

// archive is the same for the same package. Writes to memory do not fail.
func (p Package) archive() []byte {
	manifest, _ := json.Marshal(p.manifest())
	files := map[string]string{"package.json": string(manifest)}
	maps.Copy(files, p.Files)
	if p.Files == nil {
		files["index.js"] = fmt.Sprintf("exports.version = %q;\n", p.Version)
	}
	var packed bytes.Buffer
	compressed := gzip.NewWriter(&packed)
	archive := tar.NewWriter(compressed)
	for _, path := range slices.Sorted(maps.Keys(files)) {
		_ = archive.WriteHeader(&tar.Header{Name: "package/" + path, Mode: 0o644, Size: int64(len(files[path]))})
		_, _ = archive.Write([]byte(files[path]))
	}
	_, _ = archive.Close(), compressed.Close()
	return packed.Bytes()
}
