package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/casefile"
)

func utf16(order unicode.Endianness, text string) string {
	encoded, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text)
	return encoded
}

func saveOutput(t *testing.T, path, input, output string) error {
	_, _, err := newApp(nil, nil, nil).saveCase(t.Context(), savedCase{
		path: path, Entry: casefile.Entry{Case: contracts.Case{Input: []byte(input), Expected: []byte(output)}},
		result: contracts.Result{Output: []byte(output)},
	})
	return err
}

func TestSaveCase(t *testing.T) {
	const (
		input = `{"n": 9007199254740993}`
		held  = `{"input":{"é":1.50},"expected":null}`
		entry = `{"input": ` + input + `, "expected": 1.10}`
		loose = `{"input": ` + input + `, "matches": {"type": "number"}}`
	)
	for name, test := range map[string]struct{ before, after, refusal string }{
		"empty":            {"", entry + "\n", ""},
		"lines":            {held + "\n", held + "\n" + entry + "\n", ""},
		"no final newline": {held, held + "\n" + entry + "\n", ""},
		"array":            {"[" + held + "]", "[" + held + ",\n  " + entry + "\n]", ""},
		"empty array":      {"[ ]\r\n", "[\r\n  " + entry + "\r\n]\r\n", ""},
		"notepad":          {"\ufeff" + held + "\r\n", "\ufeff" + held + "\r\n" + entry + "\r\n", ""},
		"only a mark":      {"\ufeff", "\ufeff" + entry + "\n", ""},
		"powershell":       {utf16(unicode.LittleEndian, held+"\r\n"), utf16(unicode.LittleEndian, held+"\r\n"+entry+"\r\n"), ""},
		"big-endian":       {utf16(unicode.BigEndian, held), utf16(unicode.BigEndian, held+"\n"+entry+"\n"), ""},
		"a looser check":   {loose, loose + "\n" + entry + "\n", ""},
		"held already":     {before: `{"expected": 1.1, "input": ` + input + `}`},
		"within tolerance": {before: `{"input": ` + input + `, "expected": 1, "tolerance": 0.5}`},
		"another answer":   {before: held + "\n\n" + `{"input": ` + input + `, "expected": 2}`, refusal: "line 3 has this input"},
		"another type":     {before: strings.Replace(loose, "number", "string", 1), refusal: "line 1 has this input"},
		"cut short":        {before: held + "\n" + `{"input": `, refusal: "line 2: not valid JSON"},
		"latin-1":          {before: strings.Replace(held, "é", "\xe9", 1), refusal: "line 1 is not UTF-8"},
		"broken UTF-16":    {before: utf16(unicode.LittleEndian, held) + "\x00\xd8", refusal: "save the file as UTF-8"},
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "cases.jsonl")
			os.WriteFile(path, []byte(test.before), 0o600)
			err := saveOutput(t, path, input, "1.10")
			if (err == nil) != (test.refusal == "") || !strings.Contains(fmt.Sprint(err), test.refusal) {
				t.Errorf("the error is %v", err)
			}
			if test.after == "" {
				test.after = test.before
			}
			if got, _ := os.ReadFile(path); string(got) != test.after {
				t.Errorf("the file is %q, not %q", got, test.after)
			}
			if left, _ := os.ReadDir(filepath.Dir(path)); len(left) != 1 {
				t.Errorf("the folder has %v", left)
			}
		})
	}
}

func TestSavesAtOnceThroughALinkAllLand(t *testing.T) {
	path, link := filepath.Join(t.TempDir(), "cases.json"), filepath.Join(t.TempDir(), "link.json")
	if err := saveOutput(t, path, `{}`, "null"); err != nil {
		t.Fatal(err)
	}
	os.Chmod(path, 0o640)
	os.Symlink(path, link)
	var saving sync.WaitGroup
	for n := range 5 {
		saving.Go(func() {
			if err := saveOutput(t, link, fmt.Sprintf(`{"n": %d}`, n), "0"); err != nil {
				t.Error(err)
			}
		})
	}
	saving.Wait()
	saved, err := newApp(nil, nil, nil).openDraftCases(path)
	if info, _ := os.Stat(path); err != nil || len(saved.cases) != 6 || saved.text[0] != '[' || info.Mode() != 0o640 {
		t.Errorf("the file has mode %v, error %v and text %s", info.Mode(), err, saved.text)
	}
}
