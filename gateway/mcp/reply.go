package mcp

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/strictjson"
)

const (
	// maxAnswerBytes is the most text that one result puts in an agent's context.
	maxAnswerBytes = 32 << 10
	// maxKeptBytes is the largest member that an answer keeps when it is cut.
	maxKeptBytes = 1 << 10
)

// reply is an answer, which is a JSON object, with the way to show it. A handler may also return a bare answer.
type reply struct {
	answer  any
	isError bool
	// offset is where to start in an answer that is cut, and continueWith is the request that takes one.
	offset       int
	continueWith string
	// files are those that a call returned.
	call  string
	files []contracts.File
}

// errorResult is an answer that an agent must not take for a success.
func errorResult(answer any) reply { return reply{answer: answer, isError: true} }

// render gives a short answer twice: as text, in which no client rounds a number, and as structure.
func (r reply) render() (*sdk.CallToolResult, error) {
	parts, err := strictjson.MarshalParts(r.answer)
	if err != nil {
		return nil, err
	}
	encoded, result := parts.Bytes(), &sdk.CallToolResult{IsError: r.isError}
	if len(encoded) > maxAnswerBytes || r.offset != 0 {
		result.Content, err = r.cut(encoded)
		return result, err
	}
	result.Content = []sdk.Content{&sdk.TextContent{Text: string(encoded)}}
	result.StructuredContent = json.RawMessage(encoded)
	return result, nil
}

type cutMark struct {
	Bytes      int    `json:"total_bytes"`
	NextOffset int    `json:"next_offset,omitzero"`
	Note       string `json:"note"`
}

// cut gives two texts: the answer's short members with a mark, and one piece of the JSON of its long members.
func (r reply) cut(encoded []byte) ([]sdk.Content, error) {
	const roomForMark = 512
	short, long, err := splitMembers(encoded)
	if err != nil {
		return nil, err
	}
	if r.offset < 0 || r.offset >= len(long) {
		return nil, contracts.InvalidRequest.Errorf("the offset must be from 0 to %d", len(long)-1)
	}
	start := runeStart(long, r.offset)
	end := runeStart(long, min(len(long), start+max(maxKeptBytes, maxAnswerBytes-roomForMark-len(short))))
	mark := cutMark{
		Bytes: len(long),
		Note: fmt.Sprintf("This answer is cut. The next text is bytes %d to %d of a JSON object with its long members.",
			start, end),
	}
	switch {
	case end < len(long) && r.continueWith != "":
		mark.NextOffset = end
		mark.Note += fmt.Sprintf(" For more, use %s and offset %d.", r.continueWith, end)
	case end < len(long):
		mark.Note += " If this tool takes a limit, give a smaller one."
	}
	encodedMark, err := strictjson.Marshal(mark)
	return []sdk.Content{
		&sdk.TextContent{Text: string(withMember(short, []byte(`"cut"`), encodedMark))},
		&sdk.TextContent{Text: string(long[start:end])},
	}, err
}

// splitMembers makes two objects of one, and keeps the order of its members.
func splitMembers(object []byte) (short, long []byte, err error) {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(object), jsontext.AllowDuplicateNames(true))
	short, long = []byte("{}"), []byte("{}")
	if _, err := decoder.ReadToken(); err != nil {
		return nil, nil, err
	}
	for decoder.PeekKind() == '"' {
		name, nameErr := decoder.ReadValue()
		name = name.Clone()
		value, err := decoder.ReadValue()
		switch {
		case nameErr != nil || err != nil:
			return nil, nil, cmp.Or(nameErr, err)
		case len(value) <= maxKeptBytes:
			short = withMember(short, name, value)
		default:
			long = withMember(long, name, value)
		}
	}
	return short, long, nil
}

func withMember(object, name, value []byte) []byte {
	object = object[:len(object)-1]
	if len(object) > 1 {
		object = append(object, ',')
	}
	return append(append(append(append(object, name...), ':'), value...), '}')
}

// runeStart moves back to the start of a character.
func runeStart(text []byte, at int) int {
	for at > 0 && at < len(text) && !utf8.RuneStart(text[at]) {
		at--
	}
	return at
}
