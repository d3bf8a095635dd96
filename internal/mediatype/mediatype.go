// Package mediatype names a file's media type by its extension. Package mime would
// read this machine's tables, and so give one input different digests on different machines.
package mediatype

import (
	_ "embed"
	"path"
	"slices"
	"strings"
)

// Unknown is the type of a file that is known only as bytes.
const Unknown = "application/octet-stream"

// Table is in the format of /etc/mime.types. Tools see it, so to change it is to change each harness.
//
//go:embed mime.types
var Table string

// Of returns the media type of a file's name.
func Of(name string) string {
	extension := strings.ToLower(strings.TrimPrefix(path.Ext(name), "."))
	for line := range strings.Lines(Table) {
		if words := strings.Fields(line); words[0] != "#" && slices.Contains(words[1:], extension) {
			return words[0]
		}
	}
	return Unknown
}
