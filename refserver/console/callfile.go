package console

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"maps"
	"mime"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/strictjson"
	"github.com/qilbee-tools/platform/internal/mediatype"
	"github.com/qilbee-tools/platform/internal/plaintext"
)

const (
	mostPreviews    = 12
	maxPreviewBytes = 20 << 20
)

// pictureTypes are those that can hold no script. SVG can.
var pictureTypes = []string{"image/png", "image/jpeg", "image/gif", "image/webp"}

// A callFile is one that a call took or gave.
type callFile struct {
	contracts.File
	// inline is the content of one that is not stored, and so has no digest.
	inline  []byte
	Link    string
	Preview bool
}

func (f callFile) Bytes() string { return contracts.FormatBytes(f.Size) }

func storedFiles(stored []contracts.File) (files []callFile) {
	for _, file := range stored {
		files = append(files, callFile{File: file})
	}
	return files
}

// inputFiles leaves out inline text, which the input itself shows.
func inputFiles(input json.RawMessage) []callFile {
	files := storedFiles(contracts.FindFiles(input))
	if bytes.Contains(input, []byte(`"base64"`)) {
		decoded, _ := strictjson.Decode(input) // the API has checked it
		files = appendInline(files, decoded)
	}
	return files
}

func appendInline(files []callFile, value any) []callFile {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			files = appendInline(files, item)
		}
	case map[string]any:
		encoded, isInline := value["base64"].(string)
		content, err := base64.StdEncoding.DecodeString(encoded)
		if isInline && err == nil && len(files) < contracts.MaxFiles {
			name, _ := value["name"].(string)
			file := contracts.File{Name: cmp.Or(name, "file"), MediaType: mediatype.Of(name), Size: int64(len(content))}
			return append(files, callFile{File: file, inline: content})
		}
		for _, key := range slices.Sorted(maps.Keys(value)) {
			files = appendInline(files, value[key])
		}
	}
	return files
}

// outputFiles are those of the call's result, whether that came in time or late.
func outputFiles(receipt contracts.Receipt) []callFile {
	if receipt.Late != nil {
		return storedFiles(receipt.Late.Result.Files)
	}
	return storedFiles(receipt.Files)
}

// linked gives files their addresses, and previews to the first pictures.
func (v *visit) linked(id, side string, files []callFile) []callFile {
	previews := 0
	for i, file := range files {
		files[i].Link = v.Link("calls", id, "files", side, strconv.Itoa(i+1))
		if slices.Contains(pictureTypes, file.MediaType) && file.Size <= maxPreviewBytes && previews < mostPreviews {
			files[i].Preview = true
			previews++
		}
	}
	return files
}

func serveFile(v *visit) error {
	var files []callFile
	switch id := v.r.PathValue("id"); v.r.PathValue("side") {
	case "input":
		given, err := v.api.Input(v.ctx, id)
		if err != nil {
			return err
		}
		files = inputFiles(given.Input)
	case "output":
		receipt, err := v.api.Status(v.ctx, id, 0)
		if err != nil {
			return err
		}
		files = outputFiles(receipt)
	}
	number, err := strconv.Atoi(v.r.PathValue("number"))
	if err != nil || number < 1 || number > len(files) {
		return contracts.NotFound.Errorf("the call has no such file")
	}
	file := files[number-1]
	reply := &fileReply{w: v.w, file: file.File}
	buffered := bufio.NewWriter(reply) // so that the first write has enough to tell a picture by
	if file.Digest == "" {
		_, err = buffered.Write(file.inline)
	} else {
		err = v.api.Download(v.ctx, file.File, buffered)
	}
	if err == nil {
		err = buffered.Flush()
	}
	if err == nil && !reply.started { // it is empty
		reply.describe(nil)
	}
	if err != nil && reply.started {
		panic(http.ErrAbortHandler) // so that the browser does not keep part of a file
	}
	return err
}

// fileReply serves bytes that anyone may have made, so that no browser runs them as a page of this origin.
type fileReply struct {
	w       http.ResponseWriter
	file    contracts.File
	started bool
}

func (r *fileReply) Write(piece []byte) (int, error) {
	if !r.started {
		r.started = true
		r.describe(piece)
	}
	return r.w.Write(piece)
}

// describe goes by the file's first bytes, since its media type is only someone's claim.
func (r *fileReply) describe(start []byte) {
	kind := http.DetectContentType(start)
	if !slices.Contains(pictureTypes, kind) {
		kind = mediatype.Unknown
	}
	name := plaintext.Escape(path.Base(strings.ReplaceAll(r.file.Name, `\`, "/")))
	header := r.w.Header()
	header.Set("Content-Type", kind)
	header.Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name}))
	header.Set("Content-Security-Policy", "sandbox; default-src 'none'; frame-ancestors 'none'")
	header.Set("Content-Length", strconv.FormatInt(r.file.Size, 10))
}
