package platform_test

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/qilbee-tools/platform/"

// rows are the top-level folders. Each may import only itself and those before it.
var rows = []string{
	"contracts", "internal", "storage", "executor", "qilbee", "gateway", "refserver", "conformance", "docs",
}

// In the folder qilbee, these are the pure rules, and these are for hosts. All else is under qilbee/service.
var (
	pureRules = []string{
		"artifact", "canary", "decision", "development", "invocation", "language", "learning", "permission", "release",
		"replay",
	}
	forHosts = []string{"access", "audit", "integrity", "quota", "trials", "trials/workflowhttp"}
)

// dependencies maps each of the module's packages to all that it links, tests aside.
func dependencies(t *testing.T) map[string][]string {
	output, err := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Deps " "}}`, "./...").Output()
	if err != nil {
		t.Fatal(err)
	}
	graph := map[string][]string{}
	for line := range strings.Lines(string(output)) {
		if paths := strings.Fields(line); strings.HasPrefix(paths[0], module) {
			graph[strings.TrimPrefix(paths[0], module)] = paths[1:]
		}
	}
	return graph
}

func row(path string) int {
	folder, _, _ := strings.Cut(path, "/")
	return slices.Index(rows, folder)
}

func TestImportsPointUp(t *testing.T) {
	for importer, linked := range dependencies(t) {
		if row(importer) < 0 {
			t.Errorf("%s is outside the layout", importer)
		}
		for _, path := range linked {
			if imported, ours := strings.CutPrefix(path, module); ours && row(imported) > row(importer) {
				t.Errorf("%s links %s", importer, imported)
			}
		}
	}
}

// forbid fails if a package links one whose path starts with any of the prefixes. Ours need no module.
func forbid(t *testing.T, graph map[string][]string, importer string, prefixes ...string) {
	t.Helper()
	if len(graph[importer]) == 0 {
		t.Errorf("there is no package %s", importer)
	}
	for _, path := range graph[importer] {
		forbidden := func(prefix string) bool { return strings.HasPrefix(strings.TrimPrefix(path, module), prefix) }
		// The first has only interfaces, which a UUID implements. The second is the standard library's.
		if path != "database/sql/driver" && !strings.HasPrefix(path, "internal/") &&
			slices.ContainsFunc(prefixes, forbidden) {
			t.Errorf("%s links %s", importer, path)
		}
	}
}

func TestTheTreeSeparatesRulesFromServices(t *testing.T) {
	graph := dependencies(t)
	for path, linked := range graph {
		name, inQilbee := strings.CutPrefix(path, "qilbee/")
		switch {
		case !inQilbee || strings.HasPrefix(name, "service/") || slices.Contains(forHosts, name):
		case !slices.Contains(pureRules, name):
			t.Errorf("%s is neither a pure rule nor for hosts: put it under qilbee/service", path)
		default:
			forbid(t, graph, path, "storage", "executor", "database/sql", "qilbee/service")
			for _, forHost := range forHosts {
				if slices.Contains(linked, module+"qilbee/"+forHost) {
					t.Errorf("%s is a pure rule, and links qilbee/%s", path, forHost)
				}
			}
		}
	}
	forbid(t, graph, "executor/journal/rules", "storage", "database/sql")
}

func TestEachServiceIsSmall(t *testing.T) {
	const limit = 1200
	for path := range dependencies(t) {
		if !strings.HasPrefix(path, "qilbee/service/") && path != "qilbee/trials" {
			continue
		}
		lines := 0
		for _, file := range sourceFiles(t, path) {
			text, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			if filepath.Dir(file) == path {
				lines += bytes.Count(text, []byte("\n"))
			}
		}
		if lines > limit {
			t.Errorf("%s has %d lines, and may have %d: split it by job", path, lines, limit)
		}
	}
}

func TestContractsHasOnlyWhatCrossesAWire(t *testing.T) {
	known := []string{"", "/casefile", "/digest", "/internal/rawjson", "/problem", "/schema", "/strictjson"}
	for path := range dependencies(t) {
		if name, ok := strings.CutPrefix(path, "contracts"); ok && !slices.Contains(known, name) {
			t.Errorf("list %s here if it is about a wire format, and otherwise put it under internal", path)
		}
	}
}

func TestLanguagesAndIsolationsDoNotKnowEachOther(t *testing.T) {
	graph := dependencies(t)
	languages := []string{"executor/python", "executor/node", "executor/packages", "executor/npm"}
	isolations := []string{"executor/sandbox/bwrap", "executor/sandbox/gvisor"}
	for _, shared := range []string{"executor/worker", "executor/sandbox", "refserver"} {
		forbid(t, graph, shared, isolations...)
		forbid(t, graph, shared, languages[:2]...)
	}
	for _, language := range languages {
		forbid(t, graph, language, isolations...)
	}
	for _, other := range append(isolations, "executor/worker", "executor/sandbox") {
		forbid(t, graph, other, languages...)
	}
}

func TestProgramsLinkOnlyWhatTheyNeed(t *testing.T) {
	graph := dependencies(t)
	server := []string{"storage", "executor", "database/sql", "github.com/anthropics", "github.com/openai"}
	forbid(t, graph, "refserver/developer", server...)
	forbid(t, graph, "gateway/cmd/qilbee", server...)
	forbid(t, graph, "gateway/cmd/qilbee", "qilbee/access", "github.com/blevesearch", "github.com/danielgtaylor/huma")
	forbid(t, graph, "gateway/cmd/qilbee", "github.com/coreos/go-oidc", "github.com/go-jose")
	forbid(t, graph, "executor/worker", "storage/postgres")
	forbid(
		t, graph, "refserver", "database/sql", "github.com/lib/pq", "modernc.org/sqlite", "github.com/hashicorp/vault",
	)
	forbid(t, graph, "refserver", "github.com/minio", "executor/sandbox", "qilbee/trials", "qilbee/learning")
	forbid(t, graph, "conformance/cmd/qilbee-conformance", "qilbee", "storage", "refserver", "executor/python")
}

// What accepts an executor's evidence must use crypto/ed25519 itself.
func TestOnlyTheIntegrityCheckVerifiesFromTables(t *testing.T) {
	for _, folder := range rows {
		for _, path := range sourceFiles(t, folder) {
			source, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			if bytes.Contains(source, []byte(module+"internal/signatures")) && filepath.Base(path) != "integrity.go" {
				t.Errorf("%s imports internal/signatures", path)
			}
		}
	}
}

// The examples are what the manual shows to hosts.
func TestHostsImportNoService(t *testing.T) {
	const format = `{{join .Imports " "}} {{join .TestImports " "}} {{join .XTestImports " "}}`
	output, err := exec.Command("go", "list", "-f", format, "./docs/examples/...").Output()
	if err != nil {
		t.Fatal(err)
	}
	for path := range strings.FieldsSeq(string(output)) {
		if strings.HasPrefix(path, module+"qilbee/service") || strings.HasPrefix(path, module+"internal") {
			t.Errorf("an example imports %s", path)
		}
	}
}

func TestClientCrossCompiles(t *testing.T) {
	for _, system := range []string{"darwin", "windows"} {
		build := exec.Command("go", "build", "-o", os.DevNull, "./gateway/cmd/qilbee")
		build.Env = append(os.Environ(), "GOOS="+system, "CGO_ENABLED=0")
		if output, err := build.CombinedOutput(); err != nil {
			t.Errorf("%s: %v\n%s", system, err, output)
		}
	}
}
