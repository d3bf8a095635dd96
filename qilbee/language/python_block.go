package language

import (
	"regexp"

	"github.com/pelletier/go-toml/v2"
)

var (
	// pythonBlock matches a script block (PEP 723), whose content is TOML behind comment marks.
	pythonBlock       = regexp.MustCompile(`(?m)^# /// script[ \t]*\n((?:#.*\n)*?)# ///[ \t]*$`)
	pythonCommentMark = regexp.MustCompile(`(?m)^# ?`)
)

func pythonDeclared(source string) Declared {
	block := pythonBlock.FindStringSubmatch(pythonNormalize(source))
	if block == nil {
		return Declared{}
	}
	var document struct {
		Dependencies []string
		Tool         struct{ Qilbee struct{ Command bool } }
	}
	_ = toml.Unmarshal([]byte(pythonCommentMark.ReplaceAllString(block[1], "")), &document) // the server names a fault
	return Declared{Packages: document.Dependencies, Command: document.Tool.Qilbee.Command}
}

func pythonImportProbe(source, module string) string {
	return pythonBlock.FindString(pythonNormalize(source)) + "\nimport " + module + "\n"
}
