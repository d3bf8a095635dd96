package cli

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/gateway/client"
)

// writeNew makes a file that has its name only once it is whole. It fails with fs.ErrExist if the name is taken.
func writeNew(root *os.Root, name string, write func(io.Writer) error) error {
	if err := root.MkdirAll(filepath.Dir(name), 0o750); err != nil {
		return err
	}
	partial := filepath.Join(filepath.Dir(name), ".qilbee-"+client.NewID()+".part")
	file, err := root.OpenFile(partial, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	defer func() { _ = root.Remove(partial) }()
	err = write(file)
	if err = errors.Join(err, file.Close()); err != nil {
		return err
	}
	// Unlike a rename, a link replaces nothing. But FAT and many shared folders have no links.
	if err := root.Link(partial, name); err == nil || errors.Is(err, fs.ErrExist) {
		return err
	}
	if _, err := root.Lstat(name); err == nil {
		return &fs.PathError{Op: "create", Path: name, Err: fs.ErrExist}
	}
	return root.Rename(partial, name)
}

// hasContent reports whether a name is that of an ordinary file with some content, and not of a link to one.
func hasContent(root *os.Root, name string, content contracts.Content) (bool, error) {
	info, err := root.Lstat(name)
	if err != nil || !info.Mode().IsRegular() || info.Size() != content.Size {
		return false, err
	}
	file, err := root.Open(name)
	if err != nil {
		return false, err
	}
	defer file.Close()
	found, err := client.DescribeFile(name, file)
	return found.Content() == content, err
}

// saveUnderFreeName puts a file in a folder of root, under the first name like its own that is free or has
// its content already. It returns the path from root.
func saveUnderFreeName(root *os.Root, folder string, file contracts.File, write func(io.Writer) error) (string, error) {
	if info, err := root.Lstat(folder); err == nil && !info.IsDir() {
		return "", fmt.Errorf("%s is in the way: it is a file or a link", filepath.Join(root.Name(), folder))
	}
	for n := 1; ; n++ {
		name := filepath.Join(folder, numberedName(safeName(file.Name), n))
		_, err := root.Lstat(name)
		if errors.Is(err, fs.ErrNotExist) {
			if err = writeNew(root, name, write); !errors.Is(err, fs.ErrExist) {
				return name, err
			}
		} else if err != nil {
			return "", err
		}
		if same, _ := hasContent(root, name, file.Content()); same { // one that cannot be read is passed over
			return name, nil
		}
	}
}
