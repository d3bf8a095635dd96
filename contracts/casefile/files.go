package casefile

import (
	"bytes"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/contracts/internal/rawjson"
	"github.com/qilbee-tools/platform/contracts/strictjson"
)

// Reference names a file on the author's machine, like {"$file": "fixtures/march.csv"}. Only a client can resolve it.
type Reference struct {
	Path string `json:"$file"`
	// Name and MediaType replace those that the path gives.
	Name      *string `json:"name,omitzero"`
	MediaType *string `json:"media_type,omitzero"`
}

// Pattern stands, in what a case expects, for any file with the members that it gives.
type Pattern struct {
	File struct {
		MediaType string `json:"media_type,omitzero"`
		Digest    string `json:"digest,omitzero"`
	} `json:"$file"`
}

// ReplaceReferences puts what replace gives, as JSON, in place of each Reference in a value.
func ReplaceReferences(value []byte, replace func(Reference) (any, error)) ([]byte, error) {
	if !bytes.Contains(value, []byte(strictjson.FileKey)) && !bytes.Contains(value, []byte(`\u00`)) {
		return value, nil
	}
	return replaceObjects(value, func(object []byte) (any, error) {
		var reference Reference
		if strictjson.UnmarshalRequest(object, &reference) != nil || reference.Path == "" {
			return nil, nil
		}
		return replace(reference)
	})
}

// ReplaceFiles puts what replace gives, as JSON, in place of each file in a value. nil keeps the file.
func ReplaceFiles(value []byte, replace func(contracts.File) (any, error)) ([]byte, error) {
	return replaceObjects(value, func(object []byte) (any, error) {
		if found := contracts.FindFiles(object); len(found) == 1 {
			return replace(found[0])
		}
		return nil, nil
	})
}

// AsFixtures returns an input as a case has it once its inline files are fixtures.
func AsFixtures(input []byte, mediaTypeOf func(name string) string) []byte {
	stored, _ := replaceObjects(input, func(object []byte) (any, error) {
		var inline struct {
			Name    string `json:"name"`
			Content []byte `json:"base64"`
		}
		if strictjson.Unmarshal(object, &inline) != nil || inline.Content == nil {
			return nil, nil //nolint:nilerr,nilnil // it is no file, and stays
		}
		return contracts.File{
			Name: inline.Name, MediaType: mediaTypeOf(inline.Name),
			Size: int64(len(inline.Content)), Digest: digest.Bytes(inline.Content),
		}, nil
	})
	return stored
}

// replaceObjects offers each object that holds no object or array. nil keeps it, and all other bytes stay as they are.
func replaceObjects(value []byte, replace func(object []byte) (any, error)) ([]byte, error) {
	if _, valid := rawjson.Scan(value); !valid {
		return value, nil
	}
	r := replacer{Cursor: rawjson.NewCursor(value), text: value, replace: replace}
	if _, err := r.value(); err != nil || r.copied == 0 {
		return value, err
	}
	return append(r.result, value[r.copied:]...), nil
}

type replacer struct {
	rawjson.Cursor
	text    []byte
	replace func(object []byte) (any, error)
	// result stands for the text up to the offset copied.
	result []byte
	copied int
}

func (r *replacer) value() (isScalar bool, err error) {
	first := r.Peek()
	if first != '{' && first != '[' {
		r.Next()
		return true, nil
	}
	start, isFlat := r.Offset(), true
	for r.Enter(); r.More(); { // to the cursor, a member's name is one more value
		isScalar, err := r.value()
		if err != nil {
			return false, err
		}
		isFlat = isFlat && isScalar
	}
	if first == '[' || !isFlat {
		return false, nil
	}
	replacement, err := r.replace(r.text[start:r.Offset()])
	if err != nil || replacement == nil {
		return false, err
	}
	encoded, err := strictjson.Marshal(replacement)
	r.result, r.copied = append(append(r.result, r.text[r.copied:start]...), encoded...), r.Offset()
	return false, err
}
