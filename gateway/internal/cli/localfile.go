package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/casefile"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/internal/mediatype"
)

// localFiles are the files that a command has read, and so can upload. All are added before any concurrent use.
type localFiles struct {
	byPath   map[string]*localFile
	byDigest map[digest.Digest]*localFile
	// given are the objects that stand for them, unlike those that the user wrote out.
	given map[contracts.File]*localFile
	// temporary are removed when the command ends.
	temporary []*os.File
}

// localFile is some content, and where to read it again.
type localFile struct {
	contracts.File
	path string
	open func(context.Context) (io.ReadSeekCloser, error)

	uploading  sync.Mutex
	uploadedAt time.Time
}

func newLocalFiles() localFiles {
	return localFiles{
		byPath:   map[string]*localFile{},
		byDigest: map[digest.Digest]*localFile{},
		given:    map[contracts.File]*localFile{},
	}
}

// add reads a file, once for each path, and returns the object that stands for it.
func (l *localFiles) add(path string) (contracts.File, error) {
	return l.addAs(path, casefile.Reference{})
}

// addAs is add with the name and the media type that a reference gives, if it does.
func (l *localFiles) addAs(path string, reference casefile.Reference) (contracts.File, error) {
	local := l.byPath[path]
	if local == nil {
		var err error
		if local, err = l.read(path); err != nil {
			return contracts.File{}, err
		}
		l.byPath[path], l.byDigest[local.Digest] = local, local
	}
	file := local.File
	if reference.Name != nil {
		file.Name, file.MediaType = *reference.Name, mediatype.Of(*reference.Name)
	}
	if reference.MediaType != nil {
		file.MediaType = *reference.MediaType
	}
	l.given[file] = local
	return file, nil
}

func (l *localFiles) read(path string) (*localFile, error) {
	source, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer source.Close()
	before, err := source.Stat()
	if err != nil {
		return nil, err
	}
	name := strings.ToValidUTF8(filepath.Base(path), "_")
	switch {
	case before.IsDir():
		return nil, fmt.Errorf("%s is a folder: give a file, or an archive of the folder", path)
	case !isRegular(path):
		return l.readStream(path, name, source)
	case before.Size() > contracts.MaxFileBytes:
		return nil, overEveryLimit(path)
	}
	file, err := client.DescribeFile(name, source)
	if err != nil {
		return nil, err
	}
	after, err := source.Stat()
	if err != nil || after.Size() != before.Size() || !after.ModTime().Equal(before.ModTime()) {
		return nil, changedError(path)
	}
	open := func(context.Context) (io.ReadSeekCloser, error) { return os.Open(path) }
	return &localFile{File: file, path: path, open: open}, nil
}

// readStdin makes the path - stand for standard input.
func (l *localFiles) readStdin(stdin io.Reader) error {
	if stdin == nil {
		return errors.New("standard input can be read only once, and this command has another - for it")
	}
	local, err := l.readStream("standard input", "stdin", stdin)
	if err == nil {
		l.byPath["-"], l.byDigest[local.Digest] = local, local
	}
	return err
}

// readStream keeps a copy of what can be read only once.
func (l *localFiles) readStream(path, name string, stream io.Reader) (*localFile, error) {
	copied, err := createTemporary()
	if err != nil {
		return nil, err
	}
	l.temporary = append(l.temporary, copied)
	file, err := client.DescribeFile(name, io.TeeReader(io.LimitReader(stream, contracts.MaxFileBytes+1), copied))
	if err != nil {
		return nil, contracts.Wrap(err, path)
	}
	if file.Size > contracts.MaxFileBytes {
		return nil, overEveryLimit(path)
	}
	open := func(context.Context) (io.ReadSeekCloser, error) {
		return section{io.NewSectionReader(copied, 0, file.Size), func() {}}, nil
	}
	return &localFile{File: file, path: path, open: open}, nil
}

// addStored adds a file of another scope, which is fetched only if it must be uploaded.
func (l *localFiles) addStored(file contracts.File, from *client.Client) {
	open := func(ctx context.Context) (io.ReadSeekCloser, error) {
		copied, err := createTemporary()
		if err != nil {
			return nil, err
		}
		if err := from.Download(ctx, file, copied); err != nil {
			removeTemporary(copied)
			return nil, contracts.Wrap(err, "reading it in the scope "+from.Scope())
		}
		return section{io.NewSectionReader(copied, 0, file.Size), func() { removeTemporary(copied) }}, nil
	}
	l.byDigest[file.Digest] = &localFile{File: file, path: oneLine(file.Name), open: open}
}

func (l *localFiles) close() {
	for _, file := range l.temporary {
		removeTemporary(file)
	}
}

// writeTo fails unless the file is still as it was.
func (f *localFile) writeTo(ctx context.Context, to io.Writer) error {
	content, err := f.open(ctx)
	if err != nil {
		return err
	}
	defer content.Close()
	again, err := client.DescribeFile(f.Name, io.TeeReader(io.LimitReader(content, f.Size), to))
	if err == nil && again.Digest != f.Digest {
		return changedError(f.path)
	}
	return err
}

func changedError(path string) error {
	return fmt.Errorf("%s changed while it was being read: wait until it is written, or give a copy", path)
}

func overEveryLimit(path string) error {
	return contracts.LimitExceeded.Errorf("%s is over the limit of %s, which is the most that a profile may allow",
		path, contracts.FormatBytes(contracts.MaxFileBytes))
}
