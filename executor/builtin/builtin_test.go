package builtin_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/qilbee-tools/platform/contracts/strictjson"
	"github.com/qilbee-tools/platform/executor/builtin"
	"github.com/qilbee-tools/platform/executor/sandbox/bwrap"
)

func TestRefusesToStartWithoutASandbox(t *testing.T) {
	for _, program := range []string{"no-such-program", "false"} {
		_, err := builtin.Python(t.Context(), builtin.Config{Bwrap: bwrap.Config{Program: program}})
		if err == nil || !strings.Contains(err.Error(), "apt-get install bubblewrap") {
			t.Errorf("with %s for bubblewrap, Python = %v, want advice", program, err)
		}
	}
}

func TestRefusesToExposeItsData(t *testing.T) {
	config := builtin.Config{Bwrap: bwrap.Config{Private: []string{"/usr/share/zoneinfo/Asia"}}}
	if _, err := builtin.Python(t.Context(), config); err == nil || !strings.Contains(err.Error(), "tools can read") {
		t.Errorf("Python = %v, want a refusal", err)
	}
}

func TestANodeThatFailsInASandboxIsNotOffered(t *testing.T) {
	const script = `#!/bin/sh
echo '{"version": "22.12.0", "supported": true, "executable": "/usr/bin/false"}'
`
	var config builtin.Config
	config.Node.Interpreter, config.GVisor.Program = filepath.Join(t.TempDir(), "node"), builtin.None
	if err := os.WriteFile(config.Node.Interpreter, []byte(script), 0o700); err != nil {
		t.Fatal(err)
	}
	if _, err := builtin.All(t.Context(), config); err == nil || !strings.Contains(err.Error(), "does not start") {
		t.Errorf("when it was named, All gave %v", err)
	}
	config.NodeWasFound = true
	all, err := builtin.All(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	defer all.Close()
	if len(all.Others) != 0 || len(all.Missing) != 1 {
		t.Errorf("when it was found, All offered %v, and missed %v", all.Others, all.Missing)
	}
}

// Profiles and artifacts have the runtime's JSON in their digests.
func TestPythonUnderBubblewrapNamesNoIsolation(t *testing.T) {
	runner, err := builtin.Python(t.Context(), builtin.Config{})
	if err != nil {
		t.Fatal(err)
	}
	defer runner.Close()
	runtime := runner.Runtime()
	want := `{"name":"` + runtime.Name + `","digest":"` + string(runtime.Digest) + `","harness":"python.v2"}`
	if got, _ := strictjson.Marshal(runtime); string(got) != want || runtime.Language() != "python" {
		t.Errorf("the runtime is %s, of the language %s", got, runtime.Language())
	}
}
