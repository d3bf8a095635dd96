package cli

import (
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/language"
)

// filePattern is an entry of a tool's files, split at its slashes. It ends in **, so that a folder gives all in it.
type filePattern []string

func parseFilePattern(text string) (filePattern, error) {
	names := strings.Split(path.Clean(text), "/")
	switch _, err := path.Match(text, ""); {
	case strings.Contains(text, `\`):
		return nil, fmt.Errorf("%q has a backslash: write folders with /", text)
	case err != nil || text == "":
		return nil, fmt.Errorf("%q is not a path, or a pattern like data/*.csv", text)
	case path.IsAbs(text) || slices.Contains(strings.Split(text, "/"), ".."):
		return nil, fmt.Errorf("%q is not inside the tool's folder: copy the files into it", text)
	case names[0] == ".":
		names = nil
	case slices.ContainsFunc(names, func(name string) bool { return name[0] == '.' }):
		return nil, fmt.Errorf("%q is hidden, and a name that starts with a dot is never sent", text)
	}
	return slices.CompactFunc(append(names, "**"), func(a, b string) bool { return a == "**" && b == "**" }), nil
}

// match reports whether the pattern takes a file at a path, and whether it could take one in a folder there.
func (p filePattern) match(names []string) (file, folder bool) {
	if len(names) == 0 || len(p) == 0 {
		return len(names) == 0 && len(p) == 1, len(p) > 0
	}
	if isHidden(names[0]) && p[0] != "**" && strings.ContainsAny(p[0], "*?[") {
		return false, false
	}
	if p[0] != "**" {
		if matched, _ := path.Match(p[0], names[0]); !matched { // the pattern has been checked
			return false, false
		}
		return p[1:].match(names[1:])
	}
	file, folder = p[1:].match(names)
	if !isHidden(names[0]) {
		deeperFile, deeperFolder := p.match(names[1:])
		return file || deeperFile, folder || deeperFolder
	}
	return file, folder
}

// isHidden reports whether wildcards pass over a name. A tool must not be able to read its cases, which may be hidden.
func isHidden(name string) bool {
	return name[0] == '.' || name == "__pycache__" || strings.HasSuffix(name, casesSuffix)
}

// dataSearch finds a tool's data files. Like its modules, they are matched with their case on any disk.
type dataSearch struct {
	folder string
	// isSource reports whether a path is sent anyway, as the tool's file or as a module.
	isSource func(path string) bool
	// sizes has the files that were found, and matches counts those of the latest pattern.
	sizes   map[string]int64
	total   int64
	matches int
}

// walk looks in the folder at some names. around are the real paths of the folders that led there.
func (s *dataSearch) walk(pattern filePattern, names, around []string) error {
	entries, err := os.ReadDir(around[len(around)-1])
	if err != nil {
		return err
	}
	for _, entry := range entries {
		below := append(slices.Clip(names), entry.Name())
		takesFile, takesFolder := pattern.match(below)
		if !takesFile && !takesFolder {
			continue
		}
		name := path.Join(below...)
		info, err := os.Stat(filepath.Join(s.folder, name))
		isFolder := err == nil && info.IsDir()
		if !takesFile && !isFolder {
			continue
		}
		target, err := followInside(s.folder, name, name, "the tool's folder")
		switch {
		case err != nil:
		case !isFolder:
			err = s.add(name, target)
		case !slices.Contains(around, target):
			err = s.walk(pattern, below, append(slices.Clip(around), target))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *dataSearch) add(name, target string) error {
	info, err := os.Stat(target)
	if err != nil || !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not an ordinary file", name)
	}
	s.matches++
	if _, found := s.sizes[name]; found || s.isSource(name) {
		return nil
	}
	s.sizes[name], s.total = info.Size(), s.total+info.Size()
	switch {
	case len(s.sizes) > contracts.MaxFiles:
		return contracts.LimitExceeded.Errorf("there are more than the limit of %d", contracts.MaxFiles)
	case s.total > contracts.MaxDataBytes:
		return contracts.LimitExceeded.Errorf("with %s they come to %s, over the limit of %s",
			name, roughSize(s.total), contracts.FormatBytes(contracts.MaxDataBytes))
	}
	return nil
}

// findDataFiles gives the request the files that its source declares. A stream has no folder, and so none.
func (p *pushFlags) findDataFiles(a *app) (err error) {
	patterns := language.ForFile(p.path).Declared(p.request.Source).Files
	if len(patterns) == 0 || !isRegular(p.path) {
		return nil
	}
	p.request.Files, err = a.matchDataFiles(p.path, patterns, p.request.Modules)
	return contracts.Wrap(err, p.path+": files")
}

func (a *app) matchDataFiles(source string, patterns []string, modules contracts.Modules) (contracts.DataFiles, error) {
	folder, err := realPath(filepath.Dir(source))
	if err != nil {
		return nil, err
	}
	search := dataSearch{folder: folder, sizes: map[string]int64{}, isSource: func(path string) bool {
		_, isModule := modules[path]
		return isModule || path == filepath.Base(source)
	}}
	for _, text := range patterns {
		pattern, err := parseFilePattern(text)
		if err != nil {
			return nil, err
		}
		search.matches = 0
		if err := search.walk(pattern, nil, []string{folder}); err != nil {
			return nil, err
		}
		if search.matches == 0 {
			return nil, fmt.Errorf("%q matches no file in %s", text, folder)
		}
	}
	if len(search.sizes) == 0 {
		return nil, errors.New("they match only the tool's source, which is sent anyway")
	}
	files := contracts.DataFiles{}
	for name := range search.sizes {
		file, err := a.files.add(filepath.Join(filepath.Dir(source), name))
		if err != nil {
			return nil, err
		}
		files[name] = file.Content()
	}
	return files, nil
}

func (a *app) announceDataFiles(push pushFlags) {
	if files := push.request.Files; len(files) > 0 {
		a.note("sending %s (%s) with %s: %s",
			count(len(files), "data file"), roughSize(sizeOf(files.List())), push.path, commas(files.Paths()))
	}
}
