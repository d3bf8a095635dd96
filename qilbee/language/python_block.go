package language

import (
	"regexp"

	"github.com/pelletier/go-toml/v2"

	"github.com/qilbee-tools/platform/internal/pysource"
)

var (
	// pythonBlock matches a script block (PEP 723), whose content is TOML behind comment marks.
	pythonBlock       = regexp.MustCompile(`(?m)^# /// script[ \t]*\n((?:#.*\n)*?)# ///[ \t]*$`)
	pythonCommentMark = regexp.MustCompile(`(?m)^# ?`)
)

func pythonDeclared(source string) Declared {
	block := pythonBlock.FindStringSubmatch(pysource.Normalize(source))
	if block == nil {
		return Declared{}
	}
	var document struct {
		Dependencies []string
		Tool         struct {
			Qilbee struct {
				Calls   []string
				Files   []string
				Command bool
			}
		}
	}
	_ = toml.Unmarshal([]byte(pythonCommentMark.ReplaceAllString(block[1], "")), &document) // the server names a fault
	settings := document.Tool.Qilbee
	return Declared{
		Packages: document.Dependencies,
		Calls:    settings.Calls,
		Files:    settings.Files,
		Command:  settings.Command,
	}
}

func pythonImportProbe(source, module string) string {
	return pythonBlock.FindString(pysource.Normalize(source)) + "\nimport " + module + "\n"
}
