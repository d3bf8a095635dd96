package strictjson

import (
	"bytes"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// maxMemberDepth is that of the deepest field of a message. Anything below is a user's own JSON.
const maxMemberDepth = 6

// Changed compares a message with the value that it was decoded into, below some of its top-level members. It returns
// the JSON pointer of the first member that encoding the value drops, and of the first that it adds. Either
// changes a digest.
func Changed(sent []byte, decoded any, below ...string) (dropped, added string) {
	parts, err := MarshalParts(decoded)
	if err != nil {
		return "", ""
	}
	before, after := members(sent, below), members(parts.Bytes(), below)
	return firstMissing(before, after), firstMissing(after, before)
}

// members returns the sorted pointers of the members below some top-level ones, as far as the message can be read.
func members(message []byte, below []string) (pointers []string) {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(message))
	for {
		token, err := decoder.ReadToken()
		if err != nil {
			slices.Sort(pointers)
			return pointers
		}
		depth := decoder.StackDepth()
		if kind, read := decoder.StackIndex(depth); token.Kind() != '"' || kind != '{' || read%2 == 0 {
			continue
		}
		name, pointer := token.String(), string(decoder.StackPointer())
		top, _, _ := strings.Cut(pointer[1:], "/")
		wanted := slices.Contains(below, top)
		if wanted {
			pointers = append(pointers, pointer)
		}
		if !wanted || depth >= maxMemberDepth || name == "input" || name == "output" {
			_ = decoder.SkipValue() // the next read fails too
		}
	}
}

func firstMissing(pointers, from []string) string {
	for _, pointer := range pointers {
		if _, found := slices.BinarySearch(from, pointer); !found {
			return pointer
		}
	}
	return ""
}
