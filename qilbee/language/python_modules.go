package language

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/internal/pysource"
)

const pythonInit = "__init__.py"

// pythonStandard are the modules of every supported version's standard library, tomllib, and the harness's own.
var pythonStandard = strings.Fields(`
	__future__ __main__ _thread abc antigravity argparse array ast asyncio atexit base64 bdb binascii bisect builtins bz2
	cProfile calendar cmath cmd code codecs codeop collections colorsys compileall concurrent configparser contextlib
	contextvars copy copyreg csv ctypes curses dataclasses datetime dbm decimal difflib dis doctest email encodings
	ensurepip enum errno faulthandler fcntl filecmp fileinput fnmatch fractions ftplib functools gc genericpath getopt
	getpass gettext glob graphlib grp gzip hashlib heapq hmac html http imaplib importlib inspect io ipaddress itertools
	json keyword linecache locale logging lzma mailbox marshal math mimetypes mmap modulefinder multiprocessing netrc
	ntpath nturl2path numbers opcode operator optparse os pathlib pdb pickle pickletools pkgutil platform plistlib poplib
	posix posixpath pprint profile pstats pty pwd py_compile pyclbr pydoc pyexpat qilbee queue quopri random re readline
	reprlib resource rlcompleter runpy sched secrets select selectors shelve shlex shutil signal site smtplib socket
	socketserver sqlite3 ssl stat statistics string stringprep struct subprocess symtable sys sysconfig syslog tabnanny
	tarfile tempfile termios textwrap this threading time timeit tkinter token tokenize tomllib trace traceback
	tracemalloc tty turtle types typing unicodedata unittest urllib uuid venv warnings wave weakref webbrowser wsgiref
	xml xmlrpc zipapp zipfile zipimport zlib zoneinfo`)

var (
	pythonAll    = regexp.MustCompile(`(?m)^__all__\b[^=\n]*=\s*[\[(][^\])]*`)
	pythonQuoted = regexp.MustCompile(`["']([\pL\pM\pN_]+)["']`)
	pythonPrompt = regexp.MustCompile(`(?m)(^|"""|''')[ \t]*>>> `)
)

// PythonPath is the variable in which an author names the folders that absolute imports start from.
const PythonPath = "PYTHONPATH"

// pythonSearch follows a source's imports through its folder.
type pythonSearch struct {
	ModuleSearch
	found     contracts.Modules
	unread    []string
	shadowed  map[string]bool
	enclosing []string
}

func pythonFindModules(search ModuleSearch) (FoundModules, error) {
	search.Packages = slices.Concat(search.Packages, pythonDeclared(search.Source).Packages)
	s := pythonSearch{ModuleSearch: search, found: contracts.Modules{}, shadowed: map[string]bool{}}
	err := s.follow(s.File, s.Source)
	for i := 0; i < len(s.unread) && err == nil; i++ {
		err = s.follow(s.unread[i], s.found[s.unread[i]])
	}
	return FoundModules{Modules: s.found, Shadowed: slices.Sorted(maps.Keys(s.shadowed)), Enclosing: s.enclosing}, err
}

func (s *pythonSearch) follow(file, source string) error {
	for _, wanted := range pysource.Imports(source) {
		if err := s.resolve(file, wanted); err != nil {
			return contracts.Wrap(err, fmt.Sprintf("%s imports %.200s", file, wanted.Module))
		}
	}
	return nil
}

// resolve takes each file that an import runs: those of the packages on the way, and the module's own.
func (s *pythonSearch) resolve(importer string, wanted pysource.Import) error {
	name := strings.TrimLeft(wanted.Module, ".")
	dots, parts := len(wanted.Module)-len(name), strings.FieldsFunc(name, func(r rune) bool { return r == '.' })
	folder := "."
	switch {
	case dots > 0:
		folder = path.Join(path.Dir(importer), strings.Repeat("../", dots-1))
	case len(parts) == 0 || s.isExternal(parts[0]):
		return nil
	case !slices.Contains(s.enclosing, parts[0]) && s.isEnclosed(path.Join(parts...), wanted.Names):
		s.enclosing = append(s.enclosing, parts[0])
	}
	if strings.HasPrefix(folder, "..") {
		return errors.New("that is outside the tool's folder: move the module beside the tool, or below it")
	}
	for _, part := range parts {
		folder = path.Join(folder, part)
		isPackage, err := s.take(folder)
		if err != nil || !isPackage {
			return err
		}
	}
	names := wanted.Names
	// The folder's own __init__.py often imports far more than the tool needs, so it is sent only for what it defines.
	isDefined := func(name string) bool { return !s.Folder.Has(name) && s.locate(name) == "" }
	if folder == "." && slices.ContainsFunc(names, isDefined) {
		if _, err := s.take(strings.TrimSuffix(pythonInit, ".py")); err != nil {
			return err
		}
	}
	if slices.Contains(names, "*") {
		names = pythonExported(s.found[path.Join(folder, pythonInit)])
	}
	for _, name := range names {
		if _, err := s.take(path.Join(folder, name)); err != nil {
			return err
		}
	}
	return nil
}

// locate returns the file of the module at a path that has no extension, or "".
func (s *pythonSearch) locate(module string) string {
	for _, file := range []string{path.Join(module, pythonInit), module + ".py"} {
		if s.Folder.Has(file) {
			return file
		}
	}
	return ""
}

// take adds a module's file. A module with none may be a namespace package.
func (s *pythonSearch) take(module string) (isPackage bool, err error) {
	file := s.locate(module)
	isPackage = file != module+".py"
	if _, taken := s.found[file]; taken || file == "" || file == s.File {
		return isPackage, nil
	}
	text, err := s.Folder.Read(file)
	if err != nil {
		return false, err
	}
	s.found[file], s.unread = text, append(s.unread, file)
	return isPackage, nil
}

// isExternal reports whether a top-level name means the standard library or a package, whatever the folder has.
func (s *pythonSearch) isExternal(name string) bool {
	isNamed := func(requirement string) bool { return pythonPackageName(requirement) == pythonPackageName(name) }
	if !slices.Contains(pythonStandard, name) && !slices.ContainsFunc(s.Packages, isNamed) {
		return false
	}
	if file := s.locate(name); file != "" && file != s.File {
		s.shadowed[file] = true
	}
	return true
}

// isEnclosed reports whether a module, or one of the names taken from it, is in a folder around the source.
func (s *pythonSearch) isEnclosed(module string, names []string) bool {
	return slices.ContainsFunc(append([]string{""}, names...), func(name string) bool {
		return s.Folder.Encloses(path.Join(module, name, pythonInit)) ||
			s.Folder.Encloses(path.Join(module, name)+".py")
	})
}

// pythonExplainEnclosing replaces the harness's advice, which would have a stranger's package installed.
func pythonExplainEnclosing(refusal string, enclosing []string) string {
	for _, name := range enclosing {
		advice := regexp.MustCompile(`( imports ` + regexp.QuoteMeta(name) + `), which is not in the standard .*`)
		refusal = advice.ReplaceAllString(refusal, "$1, which is a folder that the tool is in, "+
			"and only what is beside the tool's file or below it is sent: to send what it imports of "+name+
			" too, put the folder that holds "+name+" on "+PythonPath)
	}
	return refusal
}

// pythonExported returns the names in a package's __all__, which "import *" loads.
func pythonExported(source string) (names []string) {
	for _, quoted := range pythonQuoted.FindAllStringSubmatch(pythonAll.FindString(source), -1) {
		names = append(names, quoted[1])
	}
	return names
}
