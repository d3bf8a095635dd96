package pysource_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/qilbee-tools/platform/internal/pysource"
	"github.com/qilbee-tools/platform/internal/seeded"
)

// listImports answers each source with its import statements. It only parses. It answers null where it cannot
// judge: for a syntax error, for a name that Python may have normalized, and for an f-string, whose quoting varies
// by version.
const listImports = `
import ast, base64, json, sys

def imports(source: bytes) -> list[dict[str, object]] | None:
    try:
        nodes = list(ast.walk(ast.parse(source.decode("utf-8-sig"))))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
    texts = "".join(n.value for n in nodes if isinstance(n, ast.Constant) and isinstance(n.value, str))
    if any(c > "\x7f" and c not in texts for c in source.decode("utf-8-sig")):
        return None
    if any(type(n).__name__ in ("JoinedStr", "TemplateStr") for n in nodes):
        return None
    found: list[dict[str, object]] = []
    statements = [n for n in nodes if isinstance(n, (ast.Import, ast.ImportFrom))]
    for n in sorted(statements, key=lambda n: (n.lineno, n.col_offset)):
        names = [alias.name for alias in n.names]
        if isinstance(n, ast.Import):
            found += [{"Module": name} for name in names]
        else:
            found.append({"Module": "." * n.level + (n.module or ""), "Names": names})
    return found

for line in sys.stdin:
    print(json.dumps(imports(base64.b64decode(json.loads(line)))), flush=True)
`

func startPython(f *testing.F) func(testing.TB, string) []pysource.Import {
	python := exec.Command("python3", "-I", "-W", "ignore", "-c", listImports)
	python.Stderr = os.Stderr
	questions, _ := python.StdinPipe()
	output, _ := python.StdoutPipe()
	if err := python.Start(); err != nil {
		f.Fatal(err)
	}
	f.Cleanup(func() {
		questions.Close()
		python.Wait()
	})
	answers := json.NewDecoder(output)
	return func(t testing.TB, source string) (found []pysource.Import) {
		json.NewEncoder(questions).Encode([]byte(source))
		if err := answers.Decode(&found); err != nil {
			t.Fatal(err)
		}
		return found
	}
}

func FuzzImports(f *testing.F) {
	seeds := []string{
		"import a, b.c as d\nfrom . import e\nfrom ..f.g import (h as i,\n  j,  # import no\n)\nfrom k import *\n",
		"def f():\n\tyield from a\n\timport b; raise c from d\nif x: from...e import \\\n f\r\n",
		"'import no'; \"\\\"import no\"\nr'''\nimport no\\''''\nimport a\n\"\"\"é\n\"import no\" \"\"\"\nimport b",
		"import_module('.a', package='b')\n__import__(\"c\")\nimport d",
		"import a\n\\",
	}
	askPython := startPython(f)
	seeded.Fuzz(f, 1000, seeds, func(t testing.TB, source string) {
		got := pysource.Imports(source)
		hasCalls := strings.Contains(source, "import_module") || strings.Contains(source, "__import__")
		if want := askPython(t, source); want != nil && !hasCalls && fmt.Sprint(got) != fmt.Sprint(want) {
			t.Errorf("got %q; Python finds %q", got, want)
		}
		// A string that is never closed is read once. Trying again from each later quote would take quadratic time.
		for _, quotes := range []string{`"""`, `'''`} {
			if !strings.Contains(source, quotes) && pysource.Imports(quotes+"\n"+source) != nil {
				t.Errorf("it has imports after an opening %s", quotes)
			}
		}
	})
}
