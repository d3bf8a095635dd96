package cli

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"strings"
	"unicode"
)

// maxNameBytes leaves room for a number in the 255 that file systems allow.
const maxNameBytes, maxExtensionBytes = 200, 20

// deviceName matches what Windows opens as a device, whatever its extension.
var deviceName = regexp.MustCompile(`(?i)^(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[0-9¹²³]) *(\.|$)`)

// safeName turns a name that others chose into that of an ordinary, visible file on Linux, macOS and Windows.
func safeName(name string) string {
	name = strings.Map(func(r rune) rune {
		if !unicode.IsGraphic(r) || strings.ContainsRune(`<>:"|?*`, r) {
			return '_'
		}
		return r
	}, name[strings.LastIndexAny(name, `/\`)+1:])
	if len(name) > maxNameBytes {
		stem, extension := splitExtension(name)
		name = strings.ToValidUTF8(stem[:maxNameBytes-len(extension)], "") + extension
	}
	name = cmp.Or(strings.TrimLeft(strings.TrimRight(name, ". "), " "), "file")
	// Programs take a hidden file for their settings, and a name with a dash for an option.
	if name[0] == '.' || name[0] == '-' || deviceName.MatchString(name) {
		return "_" + name
	}
	return name
}

// numberedName is the name for the nth file that wants it.
func numberedName(name string, n int) string {
	if n == 1 {
		return name
	}
	stem, extension := splitExtension(name)
	return fmt.Sprintf("%s-%d%s", stem, n, extension)
}

func splitExtension(name string) (stem, extension string) {
	extension = path.Ext(name)
	if strings.HasSuffix(name, ".tar"+extension) {
		extension = ".tar" + extension
	}
	if len(extension) > maxExtensionBytes {
		return name, ""
	}
	return strings.TrimSuffix(name, extension), extension
}
