package language

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/internal/pysource"
)

var pythonDialect = Dialect{
	Name:        "Python",
	Extension:   ".py",
	FenceMarks:  []string{"python", "python3", "py"},
	Highlighter: "python",
	ModelTask: "You write one Python file that defines a function. It is called with keyword arguments read from " +
		"JSON, and returns a value that JSON can hold. Give it type hints and a short docstring.",
}

var python = Language{
	ID:       "python",
	Dialect:  pythonDialect,
	Dialects: []Dialect{pythonDialect},
	IsModule: func(path string) bool { return strings.HasSuffix(path, ".py") },
	NotTools: []string{"_*.py", "test_*.py", "conftest.py"},
	// These are from the standard library, requests, urllib3, httpx and aiohttp.
	NetworkErrors: []string{
		"ConnectionError", "URLError", "gaierror", "MaxRetryError", "ConnectError", "ClientConnectionError",
	},
	NetworkMessages: []string{"Network is unreachable"},
	UnsetVariable:   regexp.MustCompile(`(?s)environ\[.*\nKeyError: '([A-Za-z]\w{0,63})'\s*$`),
	Diagnose:        pythonDiagnose,

	SourceHelp: "A Python file with one public function, which has type hints and a docstring. " +
		"It is called with keyword arguments, and has no network unless that was granted.",
	Environment:  "os.environ",
	InvocationID: `os.environ["QILBEE_INVOCATION_ID"]`,
	FileHelp: func(argument string) string {
		return fmt.Sprintf("hint the argument as %[1]s: bytes or %[1]s: pathlib.Path", argument)
	},

	Normalize:       pysource.Normalize,
	FunctionName:    pythonFunctionName,
	Defines:         pythonDefines,
	DefaultFunction: pythonDefaultFunction,
	Functions:       pythonFunctions,
	MayBeTool:       func(string) bool { return true }, // a command needs no function
	HasExamples:     pythonPrompt.MatchString,

	Declared:         pythonDeclared,
	FindModules:      pythonFindModules,
	ExplainEnclosing: pythonExplainEnclosing,
	ImportProbe:      pythonImportProbe,

	Requirements: func(source string, _ contracts.Modules, stated []string) []string {
		return contracts.Union(pythonDeclared(source).Packages, stated)
	},
	Relock:      pythonRelock,
	PackageName: pythonPackageName,
	Pins:        pythonPins,
	Series:      pythonSeries,
}

var (
	pythonDefinition  = regexp.MustCompile(`(?m)^(?:async[ \t]+)?def[ \t]+([\pL\pN_]+)`)
	pythonRequirement = regexp.MustCompile(`[\w.-]+`)
	pythonSeparators  = regexp.MustCompile(`[_.-]+`)
)

func pythonFunctionName(tool string) string { return strings.ReplaceAll(tool, "-", "_") }

func pythonDefines(source, function string) bool {
	return regexp.MustCompile(`(?m)^(async +)?def +` + regexp.QuoteMeta(function) + ` *[(\[]`).MatchString(source)
}

func pythonFunctions(source string) (defined []string) {
	for _, match := range pythonDefinition.FindAllStringSubmatch(source, -1) {
		defined = append(defined, match[1])
	}
	return defined
}

func pythonDefaultFunction(tool, source string) string {
	defined := pythonFunctions(source)
	for _, name := range []string{pythonFunctionName(tool), "run"} {
		if slices.Contains(defined, name) {
			return name
		}
	}
	isPrivate := func(name string) bool { return name[0] == '_' || name == "main" }
	if public := slices.DeleteFunc(contracts.Union(defined), isPrivate); len(public) == 1 {
		return public[0]
	}
	return ""
}

// pythonPackageName follows PEP 503.
func pythonPackageName(requirement string) string {
	return strings.ToLower(pythonSeparators.ReplaceAllString(pythonRequirement.FindString(requirement), "-"))
}

// pythonPins reads a lock whose lines each start with NAME==VERSION.
func pythonPins(lock string) (pins []Pin) {
	for line := range strings.Lines(lock) {
		requirement, _, _ := strings.Cut(strings.TrimSpace(line), " ")
		name, _, _ := strings.Cut(requirement, "==")
		pins = append(pins, Pin{Package: name, Requirement: requirement})
	}
	return pins
}

func pythonRelock(locked contracts.Packages) []string {
	const maxRequirements = 64 // as many as an executor takes
	all := contracts.Union(locked.Wanted)
	for _, pin := range pythonPins(locked.Lock) {
		if len(all) < maxRequirements && !slices.Contains(all, pin.Requirement) {
			all = append(all, pin.Requirement)
		}
	}
	return all
}

// pythonSeries leaves out the patch number, on which no wheel depends.
func pythonSeries(runtime string) string {
	if dot := strings.LastIndex(runtime, "."); dot >= 0 {
		return runtime[:dot]
	}
	return runtime
}
