package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/casefile"
	"github.com/qilbee-tools/platform/contracts/schema"
	"github.com/qilbee-tools/platform/contracts/strictjson"
)

const jsonSpace = " \t\r\n"

var noCases = regexp.MustCompile(`^\s*(\[\s*\]\s*)?$`)

// draftCases is a cases file that is being added to. It may be empty, or not exist yet.
type draftCases struct {
	casesFile
	text     []byte
	encoding encoding.Encoding
}

func (a *app) openDraftCases(path string) (draftCases, error) {
	draft := draftCases{casesFile: casesFile{path: path}, encoding: encoding.Nop}
	switch info, err := os.Stat(path); {
	case path == "-" || (err == nil && !info.Mode().IsRegular()):
		return draft, fmt.Errorf("--save needs an ordinary file, and %s is not one", path)
	case errors.Is(err, fs.ErrNotExist):
		if filepath.Ext(path) == ".json" {
			draft.text = []byte("[]\n")
		}
		_, err := os.Stat(filepath.Dir(path))
		return draft, err
	}
	var err error
	draft.text, draft.encoding, err = readEditable(path, contracts.MaxSuiteBytes)
	if err != nil || noCases.Match(draft.text) {
		return draft, err
	}
	if draft.casesFile, err = parseSharedCases(path, draft.text); err != nil {
		return draft, err
	}
	return draft, a.files.resolveFixtures(draft.casesFile)
}

// inlineHarness is the one whose tools take a file only as part of the input.
const inlineHarness = "python.v1"

// savedCase is a case that a result gave, for the file at a path.
type savedCase struct {
	path string
	casefile.Entry
	result contracts.Result
	// inline is whether its files are part of its input, and not fixtures.
	inline bool
}

// saveCase adds a case to its file, unless that has it, and returns its line.
func (a *app) saveCase(ctx context.Context, answer savedCase) (line int, added bool, err error) {
	if err := checkWritable(answer.Case); err != nil {
		return 0, false, err
	}
	if answer.inline && len(a.files.given) > 0 {
		if answer.Input, err = a.files.inline(ctx, answer.Input, contracts.MaxPayloadBytes); err != nil {
			return 0, false, err
		}
	}
	path := answer.path
	edit, err := startEdit(ctx, path)
	if err != nil {
		return 0, false, err
	}
	defer edit.abandon()
	draft, err := a.openDraftCases(path)
	if err != nil {
		return 0, false, err
	}
	if line, err := draft.of(answer.Tool).find(answer.Case, answer.result); err != nil || line > 0 {
		return line, false, err
	}
	if answer.Input, err = a.keepFixtures(ctx, filepath.Dir(path), answer.Input); err != nil {
		return 0, false, err
	}
	entry, err := json.Marshal(answer.Entry, jsontext.SpaceAfterColon(true), jsontext.SpaceAfterComma(true))
	if err != nil {
		return 0, false, err
	}
	text := draft.with(entry)
	saved, err := parseSharedCases(path, text)
	if err != nil {
		return 0, false, err
	}
	content, err := draft.encoding.NewEncoder().Bytes(text)
	if err != nil {
		return 0, false, contracts.Wrap(err, path)
	}
	return saved.lines[len(saved.lines)-1], true, edit.commit(content)
}

// find gives the line of a case that has this input, these exchanges and this result, or 0.
// It refuses a result that contradicts a case. At another time, another result is no contradiction.
func (f casesFile) find(answer contracts.Case, result contracts.Result) (line int, err error) {
	for i, c := range f.cases {
		switch {
		case !strictjson.Equal(c.Input, answer.Input, 0) || !sameExchanges(c.HTTP, answer.HTTP):
		case !c.Now.Equal(answer.Now) && !agrees(c, result):
		case !agrees(c, result):
			return 0, fmt.Errorf("%s: line %d has this input, with another answer (%s); "+
				"correct the tool, or remove that case", f.path, f.lines[i], expectation(c))
		case c.Expected != nil || c.Raises != "":
			line = f.lines[i]
		}
	}
	return line, nil
}

func sameExchanges(a, b []contracts.Exchange) bool {
	left, errLeft := contracts.Conditions{HTTP: a}.Digest()
	right, errRight := contracts.Conditions{HTTP: b}.Digest()
	return errLeft == nil && errRight == nil && left == right
}

func agrees(c contracts.Case, result contracts.Result) bool {
	switch {
	case result.Error != nil:
		return slices.Contains(result.Error.Exception, c.Raises)
	case c.Expected != nil:
		return strictjson.Expected(c.Expected, result.Output, c.Tolerance)
	case c.Matches != nil:
		wanted, err := schema.Compile(`"matches"`, c.Matches)
		return err == nil && wanted.Validate("the output", result.Output) == nil
	}
	return c.Succeeds
}

// with returns the text with one more case, in the file's own form and line ends.
func (d draftCases) with(entry []byte) []byte {
	newline := []byte("\n")
	if bytes.Contains(d.text, []byte("\r\n")) {
		newline = []byte("\r\n")
	}
	if !bytes.HasPrefix(bytes.TrimLeft(d.text, jsonSpace), []byte("[")) {
		if len(d.text) == 0 || bytes.HasSuffix(d.text, []byte("\n")) {
			return slices.Concat(d.text, entry, newline)
		}
		return slices.Concat(d.text, newline, entry, newline)
	}
	closing := bytes.LastIndexByte(d.text, ']')
	head := bytes.TrimRight(d.text[:closing], jsonSpace)
	var comma []byte
	if len(d.cases) > 0 {
		comma = []byte(",")
	}
	return slices.Concat(head, comma, newline, []byte("  "), entry, newline, d.text[closing:])
}
