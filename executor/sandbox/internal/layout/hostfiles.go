package layout

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/qilbee-tools/platform/executor/sandbox"
)

// The parts of a sandbox's HostFolder, which it mounts at sandbox.InputDir and at the source folder.
const (
	InputsPart  = "inputs"
	SourcesPart = "sources"
)

// HostFolder is a folder of this machine that a sandbox mounts before its job is known. The job's
// files are then linked into it from outside. It is empty for jobs with no host files.
type HostFolder string

// NewChild makes a folder whose name cannot be guessed or listed, with some parts.
func (f HostFolder) NewChild(parts ...string) (HostFolder, error) {
	if f == "" {
		return "", nil
	}
	child := filepath.Join(string(f), rand.Text())
	err := mkdir(child, 0o711)
	for _, part := range parts {
		err = errors.Join(err, mkdir(filepath.Join(child, part), 0o755))
	}
	return HostFolder(child), err
}

// mkdir overrides the umask, since the sandbox may be another user's.
func mkdir(path string, mode fs.FileMode) error {
	if err := os.Mkdir(path, mode); err != nil {
		return err
	}
	return os.Chmod(path, mode)
}

// Remove removes the folder, and its links.
func (f HostFolder) Remove() {
	if f != "" {
		_ = os.RemoveAll(string(f))
	}
}

// fileMode is the usual one, since a copy that keeps it must be writable. The mount is what makes a file read-only.
const fileMode = 0o644

// Fill gives a sandbox's folder its job's files and sources.
func (f HostFolder) Fill(job sandbox.Job) error {
	for path, text := range job.Sources {
		target, err := f.place(SourcesPart, path)
		if err == nil {
			err = errors.Join(os.WriteFile(target, []byte(text), 0o444), os.Chmod(target, 0o444))
		}
		if err != nil {
			return err
		}
	}
	for part, files := range map[string]map[string]string{InputsPart: job.Host.Inputs, SourcesPart: job.Host.Data} {
		for path, file := range files {
			if _, isSource := job.Sources[path]; isSource && part == SourcesPart {
				continue
			}
			target, err := f.place(part, path)
			if err == nil {
				err = errors.Join(os.Link(file, target), os.Chmod(target, fileMode))
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// place makes the folders above a path within a part, and returns the path on this machine.
func (f HostFolder) place(part, path string) (string, error) {
	if !fs.ValidPath(path) {
		return "", fmt.Errorf("the file %q is not inside the job's folder", path)
	}
	root := filepath.Join(string(f), part)
	for at := range len(path) {
		if path[at] != '/' {
			continue
		}
		if err := mkdir(filepath.Join(root, path[:at]), 0o755); err != nil && !errors.Is(err, fs.ErrExist) {
			return "", err
		}
	}
	return filepath.Join(root, path), nil
}

// HostBytes is the most page cache that a job can be charged for reading its host files.
func HostBytes(job sandbox.Job) (total int64) {
	for _, files := range []map[string]string{job.Host.Inputs, job.Host.Data} {
		for _, file := range files {
			if info, err := os.Stat(file); err == nil {
				total += info.Size()
			}
		}
	}
	return total
}
