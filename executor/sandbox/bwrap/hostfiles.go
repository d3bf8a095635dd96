package bwrap

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/qilbee-tools/platform/executor/sandbox"
)

// An instance is locked down before its job is known, and can mount nothing after that. So the template of
// jobs with host files has a folder of this machine at sharedDir. Each instance mounts an empty
// folder from that, and hides the rest. Its job's files are then linked into that folder from outside.
const (
	sharedDir = sandbox.ModulesDir + "/shared"
	// The parts of an instance's folder, which confine.py mounts at sandbox.InputDir and at the source folder.
	inputsPart, sourcesPart = "inputs", "sources"
)

// hostFolder is a template's folder, or an instance's within that. It is empty for jobs with no host files.
type hostFolder string

// newChild makes a folder whose name cannot be guessed or listed, with some parts.
func (f hostFolder) newChild(parts ...string) (hostFolder, error) {
	if f == "" {
		return "", nil
	}
	child := filepath.Join(string(f), rand.Text())
	err := mkdir(child, 0o711)
	for _, part := range parts {
		err = errors.Join(err, mkdir(filepath.Join(child, part), 0o755))
	}
	return hostFolder(child), err
}

// mkdir overrides the umask, since the sandbox may be another user's.
func mkdir(path string, mode fs.FileMode) error {
	if err := os.Mkdir(path, mode); err != nil {
		return err
	}
	return os.Chmod(path, mode)
}

func (f hostFolder) remove() {
	if f != "" {
		_ = os.RemoveAll(string(f))
	}
}

// fileMode is the usual one, since a copy that keeps it must be writable. The mount is what makes a file read-only.
const fileMode = 0o644

// fill gives an instance's folder its job's files and sources.
func (f hostFolder) fill(job sandbox.Job) error {
	for path, text := range job.Sources {
		target, err := f.place(sourcesPart, path)
		if err == nil {
			err = errors.Join(os.WriteFile(target, []byte(text), 0o444), os.Chmod(target, 0o444))
		}
		if err != nil {
			return err
		}
	}
	for part, files := range map[string]map[string]string{inputsPart: job.Host.Inputs, sourcesPart: job.Host.Data} {
		for path, file := range files {
			if _, isSource := job.Sources[path]; isSource && part == sourcesPart {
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
func (f hostFolder) place(part, path string) (string, error) {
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

// hostBytes is the most page cache that a job can be charged for reading its host files.
func hostBytes(job sandbox.Job) (total int64) {
	for _, files := range []map[string]string{job.Host.Inputs, job.Host.Data} {
		for _, file := range files {
			if info, err := os.Stat(file); err == nil {
				total += info.Size()
			}
		}
	}
	return total
}
