package platform_test

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/qilbee-tools/platform/"

// rows are the top-level folders. Each may import only itself and those before it.
var rows = []string{
	"contracts",
	"internal",
	"storage",
	"executor",
	"qilbee",
	"gateway",
	"refserver",
	"conformance",
	"docs",
}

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

func TestPackagesLinkOnlyWhatTheyShould(t *testing.T) {
	graph := dependencies(t)
	beyondContracts := []string{module + "storage", module + "executor", "database/sql"}
	backEnds := []string{
		"database/sql",
		"github.com/lib/pq",
		"modernc.org/sqlite",
		"github.com/hashicorp/vault",
		module + "executor/sandbox",
	}
	for importer, forbidden := range map[string][]string{
		"qilbee/artifact":                    append(beyondContracts, module+"qilbee"),
		"qilbee/decision":                    append(beyondContracts, module+"qilbee"),
		"qilbee/development":                 append(beyondContracts, module+"qilbee"),
		"qilbee/learning":                    append(beyondContracts, module+"qilbee"),
		"qilbee/permission":                  append(beyondContracts, module+"qilbee"),
		"refserver/developer":                append(beyondContracts, "github.com/anthropics", "github.com/openai"),
		"qilbee/invocation":                  append(beyondContracts, module+"qilbee"),
		"qilbee/release":                     append(beyondContracts, module+"qilbee"),
		"gateway/cmd/qilbee":                 append(beyondContracts, module+"qilbee/access", "github.com/blevesearch", "github.com/danielgtaylor/huma", "github.com/anthropics", "github.com/openai"),
		"executor/worker":                    {module + "storage/postgres"},
		"refserver":                          append(backEnds, module+"qilbee/trials", module+"qilbee/learning"),
		"conformance/cmd/qilbee-conformance": {module + "qilbee", module + "storage", module + "refserver", module + "executor/python"},
	} {
		if len(graph[importer]) == 0 {
			t.Errorf("there is no package %s", importer)
		}
		for _, path := range graph[importer] {
			// A package of interfaces that a UUID implements, with no database behind it.
			if path != "database/sql/driver" &&
				slices.ContainsFunc(forbidden, func(prefix string) bool { return strings.HasPrefix(path, prefix) }) {
				t.Errorf("%s links %s", importer, path)
			}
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
