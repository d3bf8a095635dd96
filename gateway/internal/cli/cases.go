package cli

import (
	"fmt"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/casefile"
)

// casesFile is a file of cases, with the line of each.
type casesFile struct {
	path  string
	cases []contracts.Case
	lines []int
}

func (a *app) readCases(path string) (casesFile, error) {
	text, err := a.readText(path, contracts.MaxSuiteBytes)
	if err != nil {
		return casesFile{}, err
	}
	cases, lines, err := casefile.ParseLines(text)
	return casesFile{path, cases, lines}, contracts.Wrap(err, path)
}

// locate adds the line to a server's refusal, which knows a case only by its place in the request.
func (f casesFile) locate(err error) error {
	var number int
	_, _ = fmt.Sscanf(fmt.Sprint(err), "case %d", &number)
	if number > 0 && number <= len(f.lines) {
		return contracts.Wrap(err, fmt.Sprintf("%s: line %d", f.path, f.lines[number-1]))
	}
	return err
}

func (f casesFile) visible() casesFile {
	kept := casesFile{path: f.path}
	for i, c := range f.cases {
		if !c.Hidden {
			kept.cases, kept.lines = append(kept.cases, c), append(kept.lines, f.lines[i])
		}
	}
	return kept
}
