package cli

import (
	"path"
	"path/filepath"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/casefile"
	"github.com/qilbee-tools/platform/contracts/strictjson"
	"github.com/qilbee-tools/platform/internal/plaintext"
	"github.com/qilbee-tools/platform/qilbee/language"
)

// layOut completes each tool's folder, files and command, and fails those whose files still conflict.
func layOut(tools []*pulledTool, folder string) {
	separate(tools)
	bySource := map[string][]*pulledTool{}
	for _, tool := range tools {
		if tool.Error == nil {
			source := path.Join(tool.Folder, tool.File)
			bySource[source] = append(bySource[source], tool)
		}
	}
	for _, sharing := range bySource {
		source := sharing[0].File
		fixtures := newFixtureLayout(source, tools)
		cases, err := casesText(sharing, fixtures.place)
		released, _ := casesText(sharing, func(input []byte) ([]byte, error) { return input, nil }) // it fails alike
		for _, tool := range sharing {
			tool.fail(err)
			tool.fixtures, tool.releasedCases = fixtures.files, released
			if cases != "" {
				tool.files[siblingCases(source)] = cases
			}
			tool.addFlags(filepath.Join(folder, tool.Folder))
		}
	}
	failConflicts(tools)
}

// isNamedByFile reports whether ship would give the tool its name unasked.
func (t *pulledTool) isNamedByFile() bool {
	return t.Tool == strings.TrimSuffix(t.File, path.Ext(t.File))
}

// casesText is the cases file of the tools that share a source, with each input rewritten.
func casesText(sharing []*pulledTool, rewrite func(input []byte) ([]byte, error)) (_ string, err error) {
	var text strings.Builder
	for _, tool := range sharing {
		for _, c := range tool.cases {
			if err := checkWritable(c); err != nil {
				return "", err
			}
			if c.Input, err = rewrite(c.Input); err != nil {
				return "", err
			}
			line := casefile.Entry{Case: c}
			if len(sharing) > 1 || !tool.isNamedByFile() {
				line.Tool = tool.Tool
			}
			encoded, err := strictjson.Marshal(line)
			if err != nil {
				return "", err
			}
			text.Write(append(encoded, '\n'))
		}
	}
	return text.String(), nil
}

// addFlags works out the command that gives what the tool's file does not state. A given schema gets a file.
func (t *pulledTool) addFlags(folder string) {
	var flags []string
	add := func(flag string, values ...string) {
		for _, value := range values {
			if value != "" {
				flags = append(flags, flag, plaintext.ShellWord(value))
			}
		}
	}
	addSchema := func(side string, schema []byte) {
		if schema != nil {
			name := t.Tool + "." + side + ".json"
			t.files[name] = string(schema) + "\n"
			add("--"+side, filepath.Join(folder, name))
		}
	}
	if !t.isNamedByFile() {
		add("--name", t.Tool)
	}
	if t.push.Function == contracts.CommandFunction {
		flags = append(flags, "--command")
	} else {
		add("--function", t.push.Function)
	}
	// A file's function of the tool's own name needs no flag: ship finds it by the cases, or by the file's name.
	implied := 0
	if t.push.Function == t.Tool && len(t.cases) > 0 {
		implied = len(flags)
	}
	add("--with", t.push.Packages...)
	add("--profile", t.push.Profile)
	add("--allow-host", t.push.Hosts...)
	add("--secret", t.push.Secrets...)
	add("--description", t.push.Description)
	addSchema("input-schema", t.push.InputSchema)
	addSchema("output-schema", t.push.OutputSchema)
	if len(flags) > implied || !language.IsToolFile(t.File) {
		t.Ship = "qilbee ship " + plaintext.ShellWord(filepath.Join(folder, t.File)) + " " + strings.Join(flags, " ")
	}
}
