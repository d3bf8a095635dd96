package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/casefile"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/contracts/strictjson"
	"github.com/qilbee-tools/platform/qilbee/language"
)

func (a *app) writeTool(ctx context.Context, root *os.Root, tool *pulledTool) error {
	if tool.Folder == "" {
		return a.writeMissing(ctx, root, tool)
	}
	if err := root.MkdirAll(tool.Folder, 0o750); err != nil {
		return err
	}
	own, err := root.OpenRoot(tool.Folder)
	if err != nil {
		return err
	}
	defer own.Close()
	return a.writeMissing(ctx, own, tool)
}

// writeMissing writes a tool's files that a folder lacks. It writes none if another is there with different content.
func (a *app) writeMissing(ctx context.Context, root *os.Root, tool *pulledTool) error {
	if a.hasSameCases(root.Name(), tool) {
		delete(tool.files, siblingCases(tool.File))
		tool.fixtures = nil
	}
	texts, err := missingTexts(root, tool.files)
	if err != nil {
		return err
	}
	stored, err := missingStored(root, tool.stored())
	if err != nil {
		return err
	}
	if err := a.downloadStored(ctx, root, stored); err != nil {
		return err
	}
	for _, name := range texts {
		err := writeNew(root, name, func(to io.Writer) error {
			_, err := io.WriteString(to, tool.files[name])
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func missingTexts(root *os.Root, files map[string]string) (missing []string, _ error) {
	for _, name := range slices.Sorted(maps.Keys(files)) {
		shown := filepath.Join(root.Name(), name)
		switch local, err := readLocal(root, name); {
		case errors.Is(err, fs.ErrNotExist):
			missing = append(missing, name)
		case err != nil:
			return nil, fmt.Errorf("%s is in the way: %w", shown, err)
		case !sameContent(name, local, files[name]):
			return nil, differsError(shown)
		}
	}
	return missing, nil
}

func differsError(path string) error {
	return fmt.Errorf("%s differs from the release, and was kept: move it away, or pull to another folder", path)
}

func readLocal(root *os.Root, name string) (string, error) {
	info, err := root.Stat(name)
	if err != nil {
		return "", err
	}
	if !info.Mode().IsRegular() {
		return "", errors.New("it is not a file")
	}
	file, err := root.Open(name)
	if err != nil {
		return "", err
	}
	defer file.Close()
	text, err := readAtMost(
		transform.NewReader(file, unicode.BOMOverride(transform.Nop)), "it", contracts.MaxSuiteBytes,
	)
	return string(text), err
}

// sameContent reports whether shipping either text would give the same.
func sameContent(name, local, pulled string) bool {
	switch {
	case strings.HasSuffix(name, casesSuffix):
		cases, err := parseSharedCases(name, []byte(local))
		others, errOthers := parseSharedCases(name, []byte(pulled))
		return err == nil && errOthers == nil && sameCases(cases, others)
	case strings.HasSuffix(name, ".json"):
		return strictjson.Equal([]byte(local), []byte(pulled), 0)
	}
	return language.Default().Normalize(local) == pulled
}

// sameCases reports whether two files differ only in order, in layout, or in how they spell a tool's name.
func sameCases(a, b casesFile) bool {
	sums, err := caseDigests(a)
	others, errOthers := caseDigests(b)
	return err == nil && errOthers == nil && slices.Equal(sums, others)
}

func caseDigests(file casesFile) (sums []digest.Digest, _ error) {
	for i, c := range file.cases {
		entry := casefile.Entry{Case: c}
		if file.tools != nil {
			entry.Tool = toolName(file.tools[i])
		}
		sum, err := digest.Of(entry)
		if err != nil {
			return nil, err
		}
		sums = append(sums, sum)
	}
	slices.Sort(sums)
	return slices.Compact(sums), nil
}
