package sandbox

import (
	"strconv"
	"strings"
	"unicode"

	"github.com/qilbee-tools/platform/executor"
)

// InputDir is where a job finds its Files' Inputs.
const InputDir = "/files"

// HostFiles are files of this machine that one job can read, and no other. They may be large,
// so they are never copied, and do not count as the job's memory even if it maps them.
type HostFiles struct {
	// Inputs and Data give the path on this machine for each slash-separated path from
	// InputDir, and from the program's SourceDir. A source takes the place of a data file with its path.
	Inputs, Data map[string]string
	// LinkDir is as in executor.LocalFiles.
	LinkDir string
}

// Any reports whether there is a file.
func (f HostFiles) Any() bool { return len(f.Inputs)+len(f.Data) > 0 }

// Place gives a call's files their paths in a sandbox. It also returns the whole path of each input, in order.
func Place(local executor.LocalFiles) (placed HostFiles, inputPaths []string) {
	if len(local.Inputs)+len(local.Data) == 0 {
		return HostFiles{}, nil
	}
	placed = HostFiles{Inputs: map[string]string{}, Data: map[string]string{}, LinkDir: local.LinkDir}
	for i, file := range local.Inputs {
		// Each has a folder to itself, since two may have the same name.
		path := strconv.Itoa(i) + "/" + safeName(file.Name)
		placed.Inputs[path], inputPaths = file.Path, append(inputPaths, InputDir+"/"+path)
	}
	for _, file := range local.Data {
		placed.Data[file.Name] = file.Path
	}
	return placed, inputPaths
}

// safeName keeps as much of a caller's name as can be one part of a path. Libraries go by its extension.
func safeName(name string) string {
	if name == "" || name == "." || name == ".." {
		return "file"
	}
	return strings.Map(func(r rune) rune {
		if r == '/' || r == '\\' || unicode.IsControl(r) {
			return '_'
		}
		return r
	}, name)
}
