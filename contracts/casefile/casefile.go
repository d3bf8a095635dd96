// Package casefile reads a file of cases: JSON Lines, or one JSON array.
package casefile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/strictjson"
)

// Parse reads the cases in a UTF-8 text. A refusal names the line at fault.
func Parse(text []byte) ([]contracts.Case, error) {
	cases, _, err := ParseLines(text)
	return cases, err
}

// ParseLines is Parse, and also gives the line on which each case starts.
func ParseLines(text []byte) (cases []contracts.Case, lines []int, err error) {
	file, err := ParseShared(text)
	if err == nil && file.Tools != nil {
		return nil, nil, contracts.InvalidCases.Errorf(
			`line %d: "tool" is for a file that several tools share, and these cases must all be for one`,
			file.Lines[0],
		)
	}
	return file.Cases, file.Lines, err
}

// Entry is a case as a file has it.
type Entry struct {
	// Tool says whose case it is, in a file that several tools share.
	Tool string `json:"tool,omitzero"`
	contracts.Case
}

// File is the cases of a file, with the line and the tool of each. Tools is nil if they name none.
type File struct {
	Cases []contracts.Case
	Lines []int
	Tools []string
}

// ParseShared is ParseLines for a file whose cases may name their tools. If one does, all must.
func ParseShared(text []byte) (File, error) {
	if err := contracts.CheckSize("the cases file", len(text), contracts.MaxSuiteBytes); err != nil {
		return File{}, err
	}
	p := parser{text: text, decoder: jsontext.NewDecoder(bytes.NewBuffer(text))}
	if err := p.parse(); err != nil {
		return File{}, err
	}
	if len(p.cases) == 0 {
		return File{}, contracts.InvalidCases.Errorf(
			`there are no cases; write one on each line, like {"input": {"text": "Hi"}, "expected": "hi"}`,
		)
	}
	switch unnamed := slices.Index(p.tools, ""); {
	case !slices.ContainsFunc(p.tools, func(tool string) bool { return tool != "" }):
		p.tools = nil
	case unnamed >= 0:
		return File{}, contracts.InvalidCases.Errorf(
			`line %d: the case has no "tool", and others in the file have`, p.lines[unnamed],
		)
	}
	return File{p.cases, p.lines, p.tools}, nil
}

type parser struct {
	text    []byte
	decoder *jsontext.Decoder
	cases   []contracts.Case
	lines   []int
	tools   []string
	// newlines counts the line ends before the offset counted.
	counted, newlines int
}

func (p *parser) parse() error {
	inArray := p.decoder.PeekKind() == '['
	if inArray {
		if _, err := p.decoder.ReadToken(); err != nil {
			return p.refuse(0, err)
		}
	}
	for {
		start := p.nextOffset()
		if inArray && p.decoder.PeekKind() == ']' {
			return p.closeArray()
		}
		value, err := p.decoder.ReadValue()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = p.add(value)
		}
		if malformed, ok := errors.AsType[*contracts.ExchangeError](err); ok {
			return p.refuse(start+exchangeOffset(value, malformed.Position),
				fmt.Errorf("case %d: %w", len(p.lines)+1, err))
		}
		if err != nil {
			return p.refuse(start, err)
		}
		p.lines = append(p.lines, p.line(start))
		if len(p.cases) > contracts.MaxSuiteCases {
			return contracts.LimitExceeded.Errorf("there are more cases than the limit of %d", contracts.MaxSuiteCases)
		}
	}
}

func (p *parser) add(value []byte) error {
	if !contracts.IsObject(value) {
		return errors.New("a case must be a JSON object")
	}
	var entry Entry
	if err := strictjson.UnmarshalRequest(value, &entry); err != nil {
		return explainConditions(value, err)
	}
	p.cases, p.tools = append(p.cases, entry.Case), append(p.tools, entry.Tool)
	return entry.Check()
}

func (p *parser) closeArray() error {
	if _, err := p.decoder.ReadToken(); err != nil {
		return p.refuse(p.nextOffset(), err)
	}
	if rest := p.nextOffset(); rest < len(p.text) {
		return p.refuse(rest, errors.New("more follows the array of cases"))
	}
	return nil
}

// nextOffset is where the next case starts. A case that lacks its closing brace
// is noticed only on a later line, but this is the line to fix.
func (p *parser) nextOffset() int {
	rest := bytes.TrimLeft(p.text[p.decoder.InputOffset():], " \t\r\n")
	if p.decoder.StackDepth() > 0 {
		rest = bytes.TrimLeft(rest, ", \t\r\n")
	}
	return len(p.text) - len(rest)
}

func (p *parser) refuse(offset int, cause error) error {
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](cause); ok {
		cause = errors.New("not valid JSON: " + syntax.Err.Error())
	}
	return contracts.InvalidCases.Errorf("line %d: %v", p.line(offset), cause)
}

// line numbers an offset. Offsets must not go back.
func (p *parser) line(offset int) int {
	p.newlines += bytes.Count(p.text[p.counted:offset], []byte("\n"))
	p.counted = offset
	return 1 + p.newlines
}
