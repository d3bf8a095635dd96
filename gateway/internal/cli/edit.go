package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"github.com/qilbee-tools/platform/internal/wait"
)

// editTimeout is how long to wait for another command's edit of the same file.
const editTimeout = 5 * time.Second

// readEditable reads a file as text, with the encoding that gives back the same bytes.
func readEditable(path string, limit int) ([]byte, encoding.Encoding, error) {
	// Opened for writing, since an edit's rename would pass over a read-only mode.
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return nil, nil, err
	}
	defer file.Close()
	content, err := readAtMost(file, path, limit)
	if err != nil {
		return nil, nil, err
	}
	used := encoding.Nop
	switch {
	case bytes.HasPrefix(content, []byte("\xef\xbb\xbf")):
		used = unicode.UTF8BOM
	case bytes.HasPrefix(content, []byte("\xff\xfe")):
		used = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)
	case bytes.HasPrefix(content, []byte("\xfe\xff")):
		used = unicode.UTF16(unicode.BigEndian, unicode.UseBOM)
	}
	text, lossless := decodeLossless(used, content)
	if !lossless {
		return nil, nil, fmt.Errorf(
			"%s is not all in the encoding that its byte-order mark names: save the file as UTF-8", path)
	}
	return text, used, checkUTF8(path, text)
}

// decodeLossless decodes content, and reports whether encoding it again gives the same bytes.
func decodeLossless(used encoding.Encoding, content []byte) ([]byte, bool) {
	text, err := used.NewDecoder().Bytes(content)
	if err != nil {
		return nil, false
	}
	again, err := used.NewEncoder().Bytes(text)
	return text, err == nil && (len(text) == 0 || bytes.Equal(again, content))
}

// edit replaces a file whole or not at all. The replacement is written beside
// it under a fixed name, which also keeps a second editor waiting.
type edit struct {
	path        string
	replacement *os.File
	committed   bool
}

func startEdit(ctx context.Context, path string) (*edit, error) {
	// A link stays a link.
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	replacement, err := wait.Poll(ctx, editTimeout, 20*time.Millisecond, func() (*os.File, bool, error) {
		file, err := os.OpenFile(path+".lock", os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
		if errors.Is(err, fs.ErrExist) {
			return nil, false, nil
		}
		return file, true, err
	})
	if err != nil {
		return nil, err
	}
	if replacement == nil {
		return nil, fmt.Errorf("%s.lock exists: remove it, unless another command is saving there", path)
	}
	return &edit{path: path, replacement: replacement}, nil
}

func (e *edit) commit(content []byte) error {
	if old, err := os.Stat(e.path); err == nil {
		if err := e.replacement.Chmod(old.Mode().Perm()); err != nil {
			return err
		}
	}
	if _, err := e.replacement.Write(content); err != nil {
		return err
	}
	if err := e.replacement.Sync(); err != nil {
		return err
	}
	if err := e.replacement.Close(); err != nil {
		return err
	}
	err := os.Rename(e.replacement.Name(), e.path)
	e.committed = err == nil
	return err
}

// abandon does nothing after a commit, when the name may be another editor's.
func (e *edit) abandon() {
	if !e.committed {
		e.replacement.Close()
		_ = os.Remove(e.replacement.Name())
	}
}
