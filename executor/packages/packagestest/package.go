package packagestest

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
)

// Package is one release. It has a module of its name, with _ for -, whose VERSION is its version.
type Package struct {
	// Name is in lower case, with - between words.
	Name, Version string
	Requires      []string
	// Files are more contents, by path. They may replace the module.
	Files map[string]string
	// SourceOnly offers a source distribution in place of a wheel.
	SourceOnly bool
}

func (p Package) archive() (name string, content []byte) {
	module := strings.ReplaceAll(p.Name, "-", "_")
	release := module + "-" + p.Version
	files := map[string]string{module + ".py": fmt.Sprintf("VERSION = %q\n", p.Version)}
	maps.Copy(files, p.Files)
	if p.SourceOnly {
		return release + ".zip", zipped(release+"/", files)
	}

	info := release + ".dist-info/"
	files[info+"METADATA"] = fmt.Sprintf("Metadata-Version: 2.1\nName: %s\nVersion: %s\n", p.Name, p.Version)
	for _, requirement := range p.Requires {
		files[info+"METADATA"] += "Requires-Dist: " + requirement + "\n"
	}
	files[info+"WHEEL"] = "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
	files[info+"RECORD"] = strings.Join(append(slices.Sorted(maps.Keys(files)), info+"RECORD"), ",,\n") + ",,\n"
	return release + "-py3-none-any.whl", zipped("", files)
}

// zipped gives the same bytes for the same files. Writing to memory cannot fail.
func zipped(prefix string, files map[string]string) []byte {
	var content bytes.Buffer
	archive := zip.NewWriter(&content)
	for _, path := range slices.Sorted(maps.Keys(files)) {
		file, _ := archive.Create(prefix + path)
		_, _ = io.WriteString(file, files[path])
	}
	_ = archive.Close()
	return content.Bytes()
}
