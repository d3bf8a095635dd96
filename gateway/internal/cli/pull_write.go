package cli

import (
	"errors"
	"fmt"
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

// writeMissing writes the files that a folder lacks. It writes none if another is there with different content.
func writeMissing(root *os.Root, files map[string]string) error {
	var missing []string
	for _, name := range slices.Sorted(maps.Keys(files)) {
		shown := filepath.Join(root.Name(), name)
		switch local, err := readLocal(root, name); {
		case errors.Is(err, fs.ErrNotExist):
			missing = append(missing, name)
		case err != nil:
			return fmt.Errorf("%s is in the way: %w", shown, err)
		case !sameContent(name, local, files[name]):
			return fmt.Errorf(
				"%s differs from the release, and was kept: move it away, or pull to another folder", shown,
			)
		}
	}
	for _, name := range missing {
		if err := writeNew(root, name, files[name]); err != nil {
			return err
		}
	}
	return nil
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
		cases, err := caseDigests(local)
		others, errOthers := caseDigests(pulled)
		return err == nil && errOthers == nil && slices.Equal(cases, others)
	case strings.HasSuffix(name, ".json"):
		return strictjson.Equal([]byte(local), []byte(pulled), 0)
	}
	return language.Default().Normalize(local) == pulled
}

// caseDigests is the same for files that differ only in order, in layout, or in how they spell a tool's name.
func caseDigests(text string) (sums []digest.Digest, _ error) {
	file, err := casefile.ParseShared([]byte(text))
	if err != nil {
		return nil, err
	}
	for i, c := range file.Cases {
		entry := casefile.Entry{Case: c}
		if file.Tools != nil {
			entry.Tool = toolName(file.Tools[i])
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

// writeNew never replaces a file, and leaves no part of one behind.
func writeNew(root *os.Root, name, text string) error {
	if err := root.MkdirAll(filepath.Dir(name), 0o750); err != nil {
		return err
	}
	file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	if err = errors.Join(err, file.Close()); err != nil {
		_ = root.Remove(name)
	}
	return err
}
