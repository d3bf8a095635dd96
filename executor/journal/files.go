package journal

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/qilbee-tools/platform/contracts/strictjson"
)

// resultFiles is a folder of large results. SQLite would copy each three times in memory and
// write it four times, while every other call waited. A file counts only once an entry names it.
type resultFiles struct {
	dir string
	// pinned has the names of the files whose entries are still to be committed.
	pinned sync.Map
}

func (f *resultFiles) createDir() error {
	if err := os.MkdirAll(f.dir, 0o700); err != nil {
		return err
	}
	return syncDir(filepath.Dir(f.dir))
}

// path keeps a damaged name within the folder.
func (f *resultFiles) path(name string) string { return filepath.Join(f.dir, filepath.Base(name)) }

// write makes a durable file, under a name that is pinned.
func (f *resultFiles) write(name string, content strictjson.Parts) error {
	file, err := os.OpenFile(f.path(name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content.Reader())
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	return syncDir(f.dir)
}

// sweep erases the files that are not pinned, and that no entry names. It asks for
// those names last, so a file whose entry is committed meanwhile is in one list or the other.
func (f *resultFiles) sweep(named func() ([]string, error)) error {
	files, err := os.ReadDir(f.dir)
	files = slices.DeleteFunc(files, func(file fs.DirEntry) bool {
		_, pinned := f.pinned.Load(file.Name())
		return pinned
	})
	if err != nil || len(files) == 0 {
		return err
	}
	wanted, err := named()
	if err != nil {
		return err
	}
	for _, file := range files {
		if slices.Contains(wanted, file.Name()) {
			continue
		}
		if errErase := erase(f.path(file.Name())); !errors.Is(errErase, fs.ErrNotExist) { // another sweep was first
			err = errors.Join(err, errErase)
		}
	}
	return err
}

// erase overwrites a file before it removes it, as SQLite does with a deleted value.
func erase(path string) error {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	size, err := file.Seek(0, io.SeekEnd)
	zeros := make([]byte, min(size, 256<<10))
	for at := int64(0); err == nil && at < size; at += int64(len(zeros)) {
		_, err = file.WriteAt(zeros[:min(int64(len(zeros)), size-at)], at)
	}
	// A full disk may refuse the overwriting, and only the removal frees it.
	return errors.Join(err, file.Sync(), file.Close(), os.Remove(path))
}

func syncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
