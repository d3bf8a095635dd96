package contracts

import (
	"bytes"
	"maps"
	"slices"
	"strconv"

	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/contracts/internal/rawjson"
)

// The limits on files.
const (
	// MaxFiles is how many a call may take, how many it may return, and how many a tool may ship with.
	MaxFiles = 256
	// DefaultFileBytes bounds a call's files each way, unless its profile allows up to MaxFileBytes.
	DefaultFileBytes = 100 << 20
	MaxFileBytes     = 2 << 30
	// MaxDataBytes bounds a tool's data files together.
	MaxDataBytes = 64 << 20
	// MaxFileNameBytes bounds a file's name, and its media type.
	MaxFileNameBytes = 255
)

// File stands for a stored file, in an input or an output. An object is one if it has exactly these members.
type File struct {
	Name      string        `json:"name" doc:"Chosen by a caller or a tool, and so not safe to use as a path."`
	MediaType string        `json:"media_type"`
	Size      int64         `json:"size"`
	Digest    digest.Digest `json:"digest"`
}

// Content is the part of the file that its bytes decide.
func (f File) Content() Content { return Content{f.Size, f.Digest} }

// Content names some bytes.
type Content struct {
	Size   int64         `json:"size"`
	Digest digest.Digest `json:"digest"`
}

// Contents returns the distinct contents of some files, in order.
func Contents(files []File) (contents []Content) {
	seen := map[Content]bool{}
	for _, file := range files {
		if content := file.Content(); !seen[content] {
			seen[content], contents = true, append(contents, content)
		}
	}
	return contents
}

// DataFiles are the files that ship with a tool, by their slash-separated paths from the tool's own folder.
type DataFiles map[string]Content

// Paths returns the paths, in order.
func (d DataFiles) Paths() []string { return slices.Sorted(maps.Keys(d)) }

// List returns them in order, each named by its path.
func (d DataFiles) List() (files []File) {
	for _, path := range d.Paths() {
		files = append(files, File{Name: path, Size: d[path].Size, Digest: d[path].Digest})
	}
	return files
}

// CheckFiles refuses files that are too many, or too large together. Equal contents count once.
func CheckFiles(what string, files []File, limit int64) error {
	if len(files) > MaxFiles {
		return LimitExceeded.Errorf("%s has %d files, over the limit of %d", what, len(files), MaxFiles)
	}
	for _, file := range files {
		if max(len(file.Name), len(file.MediaType)) > MaxFileNameBytes {
			const format = "%s has a file whose name or media type is over the limit of %d bytes: %.40q"
			return LimitExceeded.Errorf(format, what, MaxFileNameBytes, file.Name)
		}
	}
	var total int64
	for _, content := range Contents(files) {
		total += min(content.Size, 1<<53) // so that the sum cannot overflow
	}
	if total > limit {
		return LimitExceeded.Errorf("%s has %d bytes of files, over the limit of %s", what, total, FormatBytes(limit))
	}
	return nil
}

// FindFiles returns the distinct files that a JSON value names, at any depth, in order.
func FindFiles(value []byte) []File {
	// Most values have none. The key is then absent, and so are the escapes that could spell it.
	occurs := func(text string) bool { return bytes.Contains(value, []byte(text)) }
	if !occurs("media_type") && !occurs(`\u005`) && !occurs(`\u006`) && !occurs(`\u007`) {
		return nil
	}
	if _, valid := rawjson.Scan(value); !valid {
		return nil
	}
	finder := fileFinder{Cursor: rawjson.NewCursor(value), seen: map[File]bool{}}
	finder.value()
	return finder.found
}

type fileFinder struct {
	rawjson.Cursor
	seen  map[File]bool
	found []File
}

// value moves past a value, and returns it unless it is an object or an array.
func (f *fileFinder) value() (scalar []byte) {
	switch f.Peek() {
	case '{':
		f.object()
	case '[':
		for f.Enter(); f.More(); {
			f.value()
		}
	default:
		return f.Next()
	}
	return nil
}

func (f *fileFinder) object() {
	var name, mediaType, size, sum []byte
	members := 0
	for f.Enter(); f.More(); members++ {
		key := rawjson.Unquote(f.Next())
		switch value := f.value(); string(key) {
		case "name":
			name = value
		case "media_type":
			mediaType = value
		case "size":
			size = value
		case "digest":
			sum = value
		}
	}
	if members != 4 || !isString(name) || !isString(mediaType) || !isString(sum) {
		return
	}
	length, err := strconv.ParseUint(string(size), 10, 63)
	file := File{
		Name: string(rawjson.Unquote(name)), MediaType: string(rawjson.Unquote(mediaType)),
		Size: int64(length), Digest: digest.Digest(rawjson.Unquote(sum)),
	}
	if err == nil && file.Digest.Valid() && !f.seen[file] {
		f.seen[file], f.found = true, append(f.found, file)
	}
}

func isString(scalar []byte) bool { return bytes.HasPrefix(scalar, []byte(`"`)) }
