package cli

import (
	"fmt"
	"slices"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/casefile"
)

// casesFile is a file of cases, with the line of each.
type casesFile struct {
	path  string
	cases []contracts.Case
	lines []int
	// tools has each case's tool, if several tools share the file.
	tools []string
}

func (a *app) readCases(path string) (casesFile, error) {
	text, err := a.readText(path, contracts.MaxSuiteBytes)
	if err != nil {
		return casesFile{}, err
	}
	cases, lines, err := casefile.ParseLines(text)
	if err != nil {
		return casesFile{}, contracts.Wrap(err, path)
	}
	file := casesFile{path: path, cases: cases, lines: lines}
	return file, a.files.resolveFixtures(file)
}

// readSharedCases is readCases for a file whose cases may name their tools.
func (a *app) readSharedCases(path string) (casesFile, error) {
	text, err := a.readText(path, contracts.MaxSuiteBytes)
	if err != nil {
		return casesFile{}, err
	}
	file, err := parseSharedCases(path, text)
	if err != nil {
		return file, err
	}
	return file, a.files.resolveFixtures(file)
}

func parseSharedCases(path string, text []byte) (casesFile, error) {
	file, err := casefile.ParseShared(text)
	return casesFile{path, file.Cases, file.Lines, file.Tools}, contracts.Wrap(err, path)
}

// of returns one tool's cases, which are all of them unless the file is shared.
func (f casesFile) of(tool string) casesFile {
	return f.filter(func(i int) bool { return f.tools == nil || toolName(f.tools[i]) == tool })
}

// toolNames returns the tools that the cases name, in order.
func (f casesFile) toolNames() (names []string) {
	for _, theirs := range contracts.Union(f.tools) {
		names = append(names, toolName(theirs))
	}
	return contracts.Union(names)
}

// checkTools refuses a case for a tool that a source does not have.
func (f casesFile) checkTools(source string, known []string) error {
	for i, tool := range f.tools {
		if !slices.Contains(known, toolName(tool)) {
			return contracts.InvalidCases.Errorf("%s: line %d: %s has no tool %.80q; it has %s",
				f.path, f.lines[i], source, tool, commas(known))
		}
	}
	return nil
}

// locate adds the line to a server's refusal, which knows a case only by its place in the request.
func (f casesFile) locate(err error) error {
	var number int
	_, _ = fmt.Sscanf(fmt.Sprint(err), "case %d", &number)
	if number > 0 && number <= len(f.lines) {
		err = contracts.Wrap(err, fmt.Sprintf("%s: line %d", f.path, f.lines[number-1]))
	}
	return adviseOnFileLimit(err)
}

func (f casesFile) visible() casesFile {
	return f.filter(func(i int) bool { return !f.cases[i].Hidden })
}

func (f casesFile) filter(keep func(index int) bool) casesFile {
	kept := casesFile{path: f.path}
	for i, c := range f.cases {
		if keep(i) {
			kept.cases, kept.lines = append(kept.cases, c), append(kept.lines, f.lines[i])
		}
	}
	return kept
}
