package language

import (
	"regexp"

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
	return declaredIn(pythonCommentMark.ReplaceAllString(block[1], ""))
}

func pythonImportProbe(source, module string) string {
	return pythonBlock.FindString(pysource.Normalize(source)) + "\nimport " + module + "\n"
}
