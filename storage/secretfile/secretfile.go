// Package secretfile is a storage.Secrets that keeps each secret in a file
// which only its owner can read.
package secretfile

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/qilbee-tools/platform/storage"
)

// Dir implements storage.Secrets in the folder that it names.
type Dir string

// Get implements storage.Secrets.
func (d Dir) Get(_ context.Context, name string) (string, error) {
	path, err := d.path(name)
	if err != nil {
		return "", err
	}
	secret, err := Read(path)
	if errors.Is(err, fs.ErrNotExist) {
		return "", storage.ErrNotFound
	}
	return string(secret), err
}

// Put implements storage.Secrets.
func (d Dir) Put(_ context.Context, name, value string) error {
	path, err := d.path(name)
	if err != nil {
		return err
	}
	return Write(path, []byte(value))
}

// path keeps the folder flat, so that "a" and "a/b" can both be secrets.
func (d Dir) path(name string) (string, error) {
	return filepath.Join(string(d), strings.ReplaceAll(name, "/", ".")), storage.CheckSecretName(name)
}

// Read returns a file's content, and refuses a file that every user can read or write.
func Read(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if info.Mode().Perm()&0o007 != 0 {
		return nil, fmt.Errorf("%s holds a secret and is open to other users: run chmod 600 on it, "+
			"or in Kubernetes give its volume defaultMode 0440 and the pod an fsGroup", path)
	}
	return io.ReadAll(file)
}

// Write replaces a private file atomically and durably, making its folder if need be.
func Write(path string, content []byte) error {
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	draft, err := os.CreateTemp(dir, ".draft-")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(draft.Name()) }()
	_, err = draft.Write(content)
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	if err := os.Rename(draft.Name(), path); err != nil {
		return err
	}
	folder, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}
