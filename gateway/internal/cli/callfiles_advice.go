package cli

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/strictjson"
	"github.com/qilbee-tools/platform/internal/plaintext"
	"github.com/qilbee-tools/platform/qilbee/language"
)

// adviseOnFiles says what to do about a refusal of an input's files.
func adviseOnFiles(err error, input []byte) error {
	if argument := blamedFileArgument(err, input); argument != "" {
		if advice := adviceOnShape(err, argument); advice != "" {
			return fmt.Errorf("%w\n%s", err, advice)
		}
		// A refusal does not say which language the tool is in.
		other := language.ForFile("tool.ts")
		const format = "%w\nto take a file, %s; in %s, %s"
		return fmt.Errorf(format, err, language.Default().FileHelp(argument), other.Name, other.FileHelp(argument))
	}
	if errors.Is(err, contracts.InvalidInput) && hasReference(input) {
		return fmt.Errorf("%w\n%s", err, filesFromHelp)
	}
	return adviseOnFileLimit(err)
}

// adviceOnShape is for a file that its caller, and not the tool's author, must give in another way.
func adviceOnShape(err error, argument string) string {
	says := func(pattern string) bool {
		return regexp.MustCompile("at /" + regexp.QuoteMeta(argument) + ": " + pattern).MatchString(err.Error())
	}
	switch {
	case argument == "stdin" && says(`got \w+, want string($|\n)`):
		return "stdin takes text: give it as a string in the input. A command takes a file in its args, as in " +
			listExample("args")
	case says(`got object, want [a-z, ]*array`):
		return fmt.Sprintf("%s takes a list: repeat --file %[1]s=PATH for two files or more, or give any list as %s",
			argument, listExample(argument))
	case says(`got array, want`):
		return argument + " does not take a list: give it one file"
	}
	return ""
}

func listExample(argument string) string {
	return fmt.Sprintf(`{%q: [{"$file": PATH}]} with --files-from FOLDER`, argument)
}

// maxPathsTried bounds the look-ups on disk for one input.
const maxPathsTried = 100

// hintAtLocalPath is for a call that failed, perhaps because its input has a path where it needs the file.
func hintAtLocalPath(input []byte) string {
	decoded, _ := strictjson.Decode(input)
	arguments, _ := decoded.(map[string]any)
	left := maxPathsTried
	for _, name := range slices.Sorted(maps.Keys(arguments)) {
		path := findLocalPath(arguments[name], &left)
		if path == "" {
			continue
		}
		how := `{"$file": PATH} and --files-from FOLDER`
		if arguments[name] == any(path) {
			how = "--file " + plaintext.ShellWord(oneLine(name+"="+path)) + ", or with " + how
		}
		return fmt.Sprintf("hint: %q is a file here, but the tool got only its path. Send it with %s", path, how)
	}
	return ""
}

func findLocalPath(value any, left *int) string {
	var members []any
	switch value := value.(type) {
	case string:
		// On Windows, a look-up of \\HOST\share would contact that host.
		isRemote := len(value) > 1 && strings.Trim(value[:2], `/\`) == ""
		*left--
		if *left >= 0 && !isRemote && isRegular(value) {
			return value
		}
	case []any:
		members = value
	case map[string]any:
		if value["digest"] != nil || value["base64"] != nil || (value["name"] != nil && value["text"] != nil) {
			return "" // it is a file, whose name is not a mistake
		}
		for _, name := range slices.Sorted(maps.Keys(value)) {
			members = append(members, value[name])
		}
	}
	for _, member := range members {
		if path := findLocalPath(member, left); path != "" || *left <= 0 {
			return path
		}
	}
	return ""
}
