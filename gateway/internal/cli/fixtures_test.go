package cli

import (
	"os"
	"strings"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/strictjson"
	"github.com/qilbee-tools/platform/gateway/client"
)

func TestPulledFixturesResolveToTheSameCase(t *testing.T) {
	t.Chdir(t.TempDir())
	var files []contracts.File
	for _, name := range []string{"a.png", "A.png", "../../up.csv", "", "NUL"} {
		file, _ := client.DescribeFile(name, strings.NewReader(name))
		files = append(files, file)
	}
	files[3].MediaType = "image/png"
	input, _ := strictjson.Marshal(map[string]any{"files": files})
	tool := pulledFrom("t", "t.py", map[string]string{})
	tool.cases[0].Input, tool.patterns = input, []string{"**/*.csv"}
	layOut([]*pulledTool{tool}, ".")

	const want = ".fixtures/t/up.csv fixtures/t/A-2.png fixtures/t/_NUL fixtures/t/a.png fixtures/t/file"
	if got := strings.Join(tool.fixtures.Paths(), " "); got != want {
		t.Fatalf("the fixtures are %s", got)
	}
	os.MkdirAll("fixtures/t", 0o750)
	os.MkdirAll(".fixtures/t", 0o750)
	for _, file := range files {
		for path, content := range tool.fixtures {
			if content == file.Content() {
				os.WriteFile(path, []byte(file.Name), 0o600)
			}
		}
	}
	os.WriteFile("t.cases.jsonl", []byte(tool.files["t.cases.jsonl"]), 0o600)
	read, err := newApp(nil, nil, nil).readCases("t.cases.jsonl")
	if err != nil || string(read.cases[0].Input) != string(input) {
		t.Errorf("%s gave %+v, %v", tool.files["t.cases.jsonl"], read, err)
	}
}

func TestACaseForTheFirstHarnessIsSavedInline(t *testing.T) {
	t.Chdir(t.TempDir())
	os.WriteFile("a.txt", []byte("a"), 0o600)
	a, answer := newApp(nil, nil, nil), savedCase{path: "cases.jsonl", inline: true}
	answer.Input, _ = a.files.completeInput([]byte(`{"f": {"$file": "a.txt"}}`), ".", nil)
	answer.Succeeds = true
	_, _, err := a.saveCase(t.Context(), answer)
	const want = `{"input": {"f": {"name": "a.txt", "base64": "YQ=="}}, "succeeds": true}` + "\n"
	if got, _ := os.ReadFile("cases.jsonl"); string(got) != want {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestPlainDataIsNeverWrittenAsAFixturesPath(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, c := range []contracts.Case{
		{Input: []byte(`{"f": [{"$file": ".env"}]}`), Succeeds: true},
		{Input: []byte(`{}`), Expected: []byte(`{"\u0024file": ".env"}`)},
	} {
		tool := pulledFrom("t", "t.py", map[string]string{})
		tool.cases[0] = c
		if layOut([]*pulledTool{tool}, "."); tool.Error == nil {
			t.Errorf("pull would write %s", tool.files["t.cases.jsonl"])
		}
		answer := savedCase{path: "cases.jsonl"}
		answer.Case = c
		_, _, err := newApp(nil, nil, nil).saveCase(t.Context(), answer)
		if saved, _ := os.ReadFile("cases.jsonl"); err == nil || saved != nil {
			t.Errorf("it saved %s", saved)
		}
	}
}
