package cli

import (
	"testing"

	"github.com/qilbee-tools/platform/contracts"
)

func pulledFrom(tool, file string, files map[string]string) *pulledTool {
	cases := []contracts.Case{{Input: []byte("{\n\"n\": 1.0}"), Succeeds: true}}
	return &pulledTool{Tool: tool, File: file, files: files, cases: cases}
}

func TestToolsThatShareAFileShareItsCases(t *testing.T) {
	tools := []*pulledTool{
		pulledFrom("add", "sums.py", map[string]string{"sums.py": "source"}),
		pulledFrom("sums", "sums.py", map[string]string{"sums.py": "source"}),
	}
	layOut(tools, "out")
	const want = `{"tool":"add","input":{"n":1.0},"succeeds":true}
{"tool":"sums","input":{"n":1.0},"succeeds":true}
`
	for _, tool := range tools {
		if got := tool.files["sums.cases.jsonl"]; got != want || tool.Error != nil {
			t.Errorf("%s has the cases %s, and the error %v", tool.Tool, got, tool.Error)
		}
	}
}

func TestToolsWhoseFilesConflictGetFolders(t *testing.T) {
	tools := []*pulledTool{
		pulledFrom("a", "a.py", map[string]string{"a.py": "", "lib.py": "old"}),
		pulledFrom("also", "a.py", map[string]string{"a.py": "", "lib.py": "old"}),
		pulledFrom("b", "b.py", map[string]string{"b.py": "", "Lib.py": "new"}),
		pulledFrom("c", "c.py", map[string]string{"c.py": "", "B/util.py": ""}),
	}
	layOut(tools, "out")
	for i, want := range []string{"a", "a", "b-2", ""} {
		if tool := tools[i]; tool.Folder != want || tool.Error != nil {
			t.Errorf("%s has the folder %q, and the error %v", tool.Tool, tool.Folder, tool.Error)
		}
	}
}

func TestTheNearestScopesComeFirst(t *testing.T) {
	if got := nearest(
		"Prdo", []string{"default", "staging", "qa", "prod", "preprod"},
	); got != "; nearest: prod, preprod, qa" {
		t.Error(got)
	}
}
