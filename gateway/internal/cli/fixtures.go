package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/casefile"
	"github.com/qilbee-tools/platform/internal/mediatype"
)

// fixturesFolder is where commands put the files of cases, beside the cases file.
const fixturesFolder = "fixtures"

// resolveFixtures reads the files that the cases name, and gives the cases the form that a server takes.
func (l *localFiles) resolveFixtures(file casesFile) (err error) {
	locate := confinedTo(folderOf(file.path), "the cases file's folder")
	for i := range file.cases {
		c := &file.cases[i]
		if c.Input, err = l.resolveInput(c.Input, locate); err == nil {
			c.Expected, err = l.resolveExpected(c.Expected, locate)
		}
		if err != nil {
			refusal := failureOf(err)
			if refusal.Code == contracts.InvalidRequest {
				refusal.Code = contracts.InvalidCases
			}
			return refusal.Code.Errorf("%s: line %d: %s", file.path, file.lines[i], refusal.Message)
		}
	}
	return nil
}

// confinedTo keeps a text, which others may have written, from sending any file outside a folder.
func confinedTo(folder, folderName string) locator {
	return func(path string) (string, error) {
		if !filepath.IsLocal(path) {
			return "", fmt.Errorf("%s is not inside %s: copy it into the folder", path, folderName)
		}
		path = filepath.Clean(path)
		root, err := realPath(folder)
		if err != nil {
			return "", err
		}
		target, err := followInside(root, path, path, folderName)
		if errors.Is(err, fs.ErrNotExist) {
			err = fmt.Errorf("there is no file %s", filepath.Join(folder, path))
		} else if err == nil && !isRegular(target) {
			err = fmt.Errorf("%s is not an ordinary file", path)
		}
		return filepath.Join(folder, path), err
	}
}

// referenceTo names a fixture so that it resolves to exactly a file.
func referenceTo(fixture string, file contracts.File) casefile.Reference {
	reference := casefile.Reference{Path: filepath.ToSlash(fixture)}
	if path.Base(reference.Path) != file.Name {
		reference.Name = &file.Name
	}
	if mediatype.Of(file.Name) != file.MediaType {
		reference.MediaType = &file.MediaType
	}
	return reference
}

// checkWritable refuses a case whose plain data would, in a cases file, name a fixture and so send that file.
func checkWritable(c contracts.Case) error {
	refuse := func(reference casefile.Reference) (any, error) {
		return nil, fmt.Errorf(`a case has {"$file": %.80q} as plain data, which in a cases file would name a fixture`,
			reference.Path)
	}
	if _, err := casefile.ReplaceReferences(c.Input, refuse); err != nil {
		return err
	}
	_, err := casefile.ReplaceReferences(c.Expected, refuse)
	return err
}

// keepFixtures makes each file of an input a fixture of the cases in a folder, and returns the input that names them.
func (a *app) keepFixtures(ctx context.Context, folder string, input []byte) ([]byte, error) {
	root, err := os.OpenRoot(folder)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	return casefile.ReplaceFiles(input, func(file contracts.File) (any, error) {
		write := func(to io.Writer) error { return a.client.Download(ctx, file, to) }
		if local := a.files.given[file]; local != nil {
			if fixture, found := asFixture(folder, local.path); found {
				return referenceTo(fixture, file), nil
			}
			write = func(to io.Writer) error { return local.writeTo(ctx, to) }
		}
		fixture, err := saveUnderFreeName(root, fixturesFolder, file, write)
		if err != nil {
			return nil, err
		}
		a.note("the case's copy of %s is %s", oneLine(file.Name), filepath.Join(folder, fixture))
		return referenceTo(fixture, file), nil
	})
}

// asFixture returns the path by which the cases in a folder can name a file, if they can.
func asFixture(folder, file string) (string, bool) {
	root, errRoot := realPath(folder)
	target, errTarget := realPath(file)
	inside, err := filepath.Rel(root, target)
	return inside, errRoot == nil && errTarget == nil && err == nil && filepath.IsLocal(inside) && isRegular(file)
}

// patternsFor returns an output as a case expects it, and the files of which that checks only the media type.
func patternsFor(result contracts.Result) (expected []byte, loose []string) {
	// It cannot fail: all that it encodes has been decoded.
	expected, _ = casefile.ReplaceFiles(result.Output, func(file contracts.File) (any, error) {
		if !slices.Contains(result.Files, file) {
			return file, nil
		}
		var pattern casefile.Pattern
		pattern.File.MediaType = file.MediaType
		if embedsTime(file.MediaType) {
			loose = append(loose, oneLine(file.Name))
		} else {
			pattern.File.Digest = string(file.Digest)
		}
		return pattern, nil
	})
	return expected, loose
}

// embedsTime reports whether a format records when it was written, so that no two runs give the same bytes.
func embedsTime(mediaType string) bool {
	subtype, _ := strings.CutPrefix(mediaType, "application/")
	return slices.Contains([]string{"pdf", "zip", "java-archive", "gzip", "x-tar"}, subtype) ||
		strings.HasSuffix(subtype, "+zip") || strings.Contains(subtype, ".macroEnabled.") ||
		strings.HasPrefix(subtype, "vnd.openxmlformats-") || strings.HasPrefix(subtype, "vnd.oasis.opendocument.")
}
