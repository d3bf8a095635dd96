package npm_test

import (
	"errors"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor/npm"
	"github.com/qilbee-tools/platform/executor/npm/npmtest"
)

type (
	release = npmtest.Package
	ranges  = map[string]string
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func open(config npm.Config) *npm.Store { return must(npm.Open(config, must(exec.LookPath("node")))) }

func wantRefusal(t *testing.T, err error, code contracts.Code, says string) {
	t.Helper()
	refusal, ok := errors.AsType[*contracts.Error](err)
	if !ok || refusal.Code != code || !strings.Contains(refusal.Message, says) {
		t.Errorf("got %#v, want %s that says %q", err, code, says)
		return
	}
	wantNothingPrivate(t, refusal.Message)
}

func wantNothingPrivate(t *testing.T, text string) {
	t.Helper()
	for _, private := range []string{"127.0.0.1", npmtest.Token, "hunter2", "/scratch/"} {
		if strings.Contains(text, private) {
			t.Errorf("%q gives away %s", text, private)
		}
	}
}

func TestALockIsInstalledExactlyAndOnce(t *testing.T) {
	ran := filepath.Join(t.TempDir(), "ran")
	extra := release{Name: "extra", Version: "1.0.0"}
	releases := []release{
		{
			Name: "@acme/greeter", Version: "1.0.0",
			Dependencies: ranges{"words": "npm:text@^1", "inner": "1", "qilbee": "*"},
			Manifest: map[string]any{
				"scripts": ranges{"postinstall": "touch " + ran}, "bin": ranges{"greet": "index.js"},
				"optionalDependencies": ranges{"extra": "1", "for-mac": "1"}, "bundleDependencies": []string{"inner"},
			},
			Files: ranges{
				"index.js":                        `console.log(require("words").version, require("inner"))`,
				"node_modules/inner/package.json": `{"name": "inner", "version": "1.0.0"}`,
				"node_modules/inner/index.js":     `module.exports = "bundled"`,
			},
		},
		{Name: "for-mac", Version: "1.0.0", Manifest: map[string]any{"os": []string{"darwin"}}},
		{Name: "text", Version: "1.0.0"},
		extra,
	}
	registry := npmtest.NewRegistry(t, releases...)
	config := registry.Config(t)
	store := open(config)
	locked := must(store.Resolve(t.Context(), []string{"@acme/greeter", "qilbee"}))
	wantNothingPrivate(t, locked.Lock)
	elsewhere := open(npmtest.NewRegistry(t, releases...).Config(t))
	if other := must(elsewhere.Resolve(t.Context(), []string{"@acme/greeter@^1"})); other.Lock != locked.Lock {
		t.Errorf("the same versions were locked as\n%s\nand as\n%s", locked.Lock, other.Lock)
	}
	if notes := npm.Advise(
		locked,
	); len(notes) != 1 ||
		!strings.Contains(notes[0], "@acme/greeter@1.0.0 has an install") {
		t.Errorf("the notes are %q", notes)
	}

	// npm alone would go on without an optional package.
	registry.Add(release{Name: "extra", Version: "1.0.0", Files: ranges{"index.js": "changed"}})
	_, _, err := store.Acquire(t.Context(), locked.Lock)
	wantRefusal(t, err, contracts.PackagesUnavailable, "archive of extra does not have the hash that was locked")

	registry.Add(extra, release{Name: "text", Version: "1.1.0"})
	before := registry.Downloads("extra")
	var callers sync.WaitGroup
	for range 8 {
		callers.Go(func() {
			if _, _, err := store.Acquire(t.Context(), locked.Lock); err != nil {
				t.Error(err)
			}
		})
	}
	callers.Wait()
	folder, _, err := open(config).Acquire(t.Context(), locked.Lock)
	if downloads := registry.Downloads("extra") - before; err != nil || downloads != 1 {
		t.Fatalf("%d downloads, %v", downloads, err)
	}
	output := must(exec.Command("node", filepath.Join(folder, "node_modules/@acme/greeter")).Output())
	if _, err := os.Stat(ran); string(output) != "1.0.0 bundled\n" || err == nil {
		t.Errorf("the package said %q, and looking for its script's file gave %v", output, err)
	}
	filepath.WalkDir(folder, func(path string, entry fs.DirEntry, _ error) error {
		if !entry.IsDir() {
			wantNothingPrivate(t, string(must(os.ReadFile(path))))
		}
		return nil
	})
}

func TestResolveSaysWhoseFaultAFailureIs(t *testing.T) {
	registry := npmtest.NewRegistry(t, release{Name: "text", Version: "1.0.0"}, release{Name: "text", Version: "2.0.0"})
	needing := func(name, kind string, needs ranges) release {
		return release{Name: name, Version: "1.0.0", Manifest: map[string]any{kind: needs}}
	}
	registry.Add(
		needing("by-url", "optionalDependencies", ranges{"far": registry.URL + "/text/-/1.0.0.tgz"}),
		needing("by-path", "dependencies", ranges{"near": "file:../near"}),
		needing("plugin", "peerDependencies", ranges{"text": "^1"}),
		needing("hopeful", "optionalDependencies", ranges{"away": "1"}),
	)
	registry.Fail("away", http.StatusBadGateway)
	store := open(registry.Config(t))
	for wanted, says := range map[string]string{
		"txet":          "has no package txet:",
		"text@^3":       "no version that satisfies text@^3:",
		"plugin text@2": `peer text@"^1" from plugin@1.0.0`,
		"by-url":        "needs far from",
		"by-path":       "needs near from",
	} {
		_, err := store.Resolve(t.Context(), strings.Fields(wanted))
		wantRefusal(t, err, contracts.InvalidSource, says)
	}
	if registry.Downloads("text") > 0 {
		t.Error("the URL was fetched")
	}
	_, err := store.Resolve(t.Context(), []string{"hopeful"})
	wantRefusal(t, err, contracts.PackagesUnavailable, "cannot reach its registry")
}

func TestWrongRequirementsAndLocksNeverReachNPM(t *testing.T) {
	store := must(npm.Open(npm.Config{Dir: t.TempDir()}, "/no/node"))
	for _, requirement := range []string{
		"", "-g", "--registry=x", "a b", "./a", "/a", "a/b", "a.tgz", "a@b.tgz", "a@.", "a@..", "a@~/b", "a@file:b",
		"a@link:b", "a@github:b/c", "a@b/c", "a@npm:b@file:c", "a@https://me:hunter2@example.com/a", "@a", "@a/..",
		"git+ssh://me:hunter2@example.com/a", "a@1\n", strings.Repeat("a", 257),
	} {
		_, err := store.Resolve(t.Context(), []string{requirement})
		wantRefusal(t, err, contracts.InvalidSource, "requirement")
	}
	_, err := store.Resolve(t.Context(), []string{"a@1", "a", "a@2"})
	wantRefusal(t, err, contracts.InvalidSource, "remove one")
	_, err = store.Resolve(t.Context(), slices.Repeat([]string{"a"}, 65))
	wantRefusal(t, err, contracts.InvalidSource, "the limit is 64")
	if locked, err := store.Resolve(t.Context(), []string{"qilbee"}); err != nil || locked.Lock != "" {
		t.Errorf("got %v, %v", locked, err)
	}

	hash := `"integrity": "sha512-` + strings.Repeat("A", 86) + `=="`
	for entry, says := range map[string]string{
		`"node_modules/a": {"version": "1.0.0", "integrity": "sha1-AAAA"}`:                   "no SHA-2 hash",
		`"node_modules/a": {"link": true}`:                                                   "not a version",
		`"node_modules/../a": {"version": "1.0.0", ` + hash + `}`:                            "not a version",
		`"node_modules/a": {"version": "file:a", ` + hash + `}`:                              "not a version",
		`"node_modules/a": {"version": "1.0.0", "dependencies": {"b": "c/d"}, ` + hash + `}`: "a needs b from",
		`"node_modules/a": 1`: "not a package-lock.json",
	} {
		_, _, err := store.Acquire(t.Context(), `{"lockfileVersion": 3, "packages": {"": {}, `+entry+`}}`)
		wantRefusal(t, err, contracts.InvalidSource, says)
	}
}
