package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/casefile"
	"github.com/qilbee-tools/platform/contracts/strictjson"
)

// readJSON reads an argument that is JSON, @FILE or -.
func (a *app) readJSON(argument string) (value []byte, err error) {
	value = []byte(argument)
	if path, isFile := strings.CutPrefix(argument, "@"); isFile || argument == "-" {
		if value, err = a.readText(path, contracts.MaxPayloadBytes); err != nil {
			return nil, err
		}
	}
	return value, strictjson.Check("the input", value)
}

// readExpected is readJSON for the output that a call should have had.
func (a *app) readExpected(argument string) ([]byte, error) {
	expected, err := a.readJSON(argument)
	if err != nil {
		return nil, err
	}
	return a.files.resolveExpected(expected, confinedTo(".", "the current folder"))
}

// folderOf is the current folder for a stream.
func folderOf(path string) string {
	if isRegular(path) {
		return filepath.Dir(path)
	}
	return "."
}

// locator turns a path that a JSON value gives into one to open.
type locator func(path string) (string, error)

// resolveInput puts a file's object in place of each {"$file": PATH}.
func (l *localFiles) resolveInput(input []byte, locate locator) ([]byte, error) {
	return casefile.ReplaceReferences(input, func(reference casefile.Reference) (any, error) {
		return l.resolve(reference, locate)
	})
}

// resolveExpected puts a pattern with the file's digest in place of each {"$file": PATH}.
func (l *localFiles) resolveExpected(expected []byte, locate locator) ([]byte, error) {
	return casefile.ReplaceReferences(expected, func(reference casefile.Reference) (any, error) {
		if reference.Name != nil || reference.MediaType != nil {
			return nil, errors.New(`in what is expected, {"$file": PATH} checks only the content, and has no other key`)
		}
		file, err := l.resolve(reference, locate)
		var pattern casefile.Pattern
		pattern.File.Digest = string(file.Digest)
		return pattern, err
	})
}

func (l *localFiles) resolve(reference casefile.Reference, locate locator) (contracts.File, error) {
	path, err := locate(filepath.FromSlash(reference.Path))
	if err != nil {
		return contracts.File{}, err
	}
	return l.addAs(path, reference)
}

// fileArgument is what --file gives to one argument. Several files make a list.
type fileArgument struct {
	name, flag string
	files      []contracts.File
}

// readArguments reads each ARG=PATH. stdin is nil if something else reads it.
func (l *localFiles) readArguments(flags []string, stdin io.Reader) (arguments []fileArgument, _ error) {
	for _, flag := range flags {
		name, path, _ := strings.Cut(flag, "=")
		flag = "--file " + flag
		if name == "" || path == "" {
			return nil, errors.New(flag + ": write it as ARG=PATH, where ARG is the function's argument")
		}
		if path == "-" {
			if err := l.readStdin(stdin); err != nil {
				return nil, contracts.Wrap(err, flag)
			}
			stdin = nil
		}
		file, err := l.add(path)
		if err != nil {
			return nil, contracts.Wrap(err, flag)
		}
		if i := slices.IndexFunc(arguments, func(earlier fileArgument) bool { return earlier.name == name }); i >= 0 {
			arguments[i].files = append(arguments[i].files, file)
		} else {
			arguments = append(arguments, fileArgument{name, flag, []contracts.File{file}})
		}
	}
	return arguments, nil
}

// completeInput adds the files of the flags to an input. The input itself names files only under --files-from,
// since a script may pass on an input that a stranger wrote.
func (l *localFiles) completeInput(input []byte, folder string, arguments []fileArgument) (_ []byte, err error) {
	if folder != "" {
		if input, err = l.resolveInput(input, confinedTo(folder, "the folder of --files-from")); err != nil {
			return nil, err
		}
	}
	for _, argument := range arguments {
		if input, err = attach(input, argument); err != nil {
			return nil, contracts.Wrap(err, argument.flag)
		}
	}
	return input, nil
}

// attach adds an argument as the last member of an input, and leaves the other bytes as they are.
func attach(input []byte, argument fileArgument) ([]byte, error) {
	var given map[string]json.RawMessage
	if !contracts.IsObject(input) || strictjson.Unmarshal(input, &given) != nil {
		return nil, contracts.InvalidInput.Errorf("the input must be an object of keyword arguments")
	}
	if _, clash := given[argument.name]; clash {
		return nil, contracts.InvalidInput.Errorf(
			"the input already has %q: leave it out, or name the file inside it, "+
				`as {"$file": PATH} with --files-from FOLDER`,
			argument.name,
		)
	}
	var value any = argument.files
	if len(argument.files) == 1 {
		value = argument.files[0]
	}
	object, err := strictjson.Marshal(map[string]any{argument.name: value})
	if err != nil {
		return nil, err
	}
	member, end := object[1:len(object)-1], bytes.LastIndexByte(input, '}')
	if len(given) > 0 {
		member = append([]byte{','}, member...)
	}
	return slices.Concat(input[:end], member, input[end:]), nil
}
