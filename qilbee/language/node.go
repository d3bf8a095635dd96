package language

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/internal/jssource"
	"github.com/qilbee-tools/platform/internal/pysource"
)

var nodeDialects = []Dialect{
	typeScript(".ts"), typeScript(".mts"), typeScript(".cts"),
	javaScript(".js"), javaScript(".mjs"), javaScript(".cjs"),
}

var node = Language{
	ID:       "node",
	Dialect:  nodeDialects[0],
	Dialects: nodeDialects,
	IsModule: nodeIsModule,
	NotTools: []string{"_*", "*.d.*", "*.test.*", "*.spec.*", "*.config.*"},
	// These are from node-fetch, undici, and the SDKs of OpenAI and Anthropic.
	NetworkErrors:   []string{"FetchError", "ConnectTimeoutError", "APIConnectionError"},
	NetworkMessages: []string{"fetch failed", "ENETUNREACH", "EAI_AGAIN"},
	// Reading a variable that is not set throws nothing, so this is how tools and libraries complain of one.
	UnsetVariable: regexp.MustCompile(
		`\b([A-Z][A-Z\d]*_[A-Z\d_]{1,48}) (?:environment variable )?is (?:not set|missing)`,
	),
	Diagnose: nodeDiagnose,

	SourceHelp: "A TypeScript or JavaScript file with one exported function, which has types and a JSDoc comment. " +
		"Its parameters get the arguments of the same names, and the npm packages that it imports are installed.",
	Environment:  "process.env",
	InvocationID: "process.env.QILBEE_INVOCATION_ID",
	FileHelp: func(argument string) string {
		return fmt.Sprintf("type the parameter as %s: Uint8Array", argument)
	},

	Normalize:       pysource.Normalize, // JavaScript reads line ends and a byte order mark as Python does
	FunctionName:    nodeFunctionName,
	Defines:         nodeDefines,
	DefaultFunction: nodeDefaultFunction,
	Functions:       nodeFunctions,
	MayBeTool:       jssource.MayDefineFunction,
	HasExamples:     func(string) bool { return false },

	Declared:         nodeDeclared,
	FindModules:      nodeFindModules,
	ExplainEnclosing: func(refusal string, _ []string) string { return refusal },
	ImportProbe:      func(_, _ string) string { return "" },

	Requirements: nodeRequirements,
	Relock:       nodeRelock,
	PackageName:  nodePackageName,
	Pins:         nodePins,
	// Nothing is built when a package is installed, so a lock holds on every release.
	Series: func(string) string { return "node" },
}

const nodeTask = "You write one %s file for Node.js that exports a function. Each of its parameters gets the " +
	"argument of the same name, read from JSON, and it returns a value that JSON can hold. Give it %s."

func typeScript(extension string) Dialect {
	return Dialect{
		Name: "TypeScript", Extension: extension, Highlighter: "typescript",
		FenceMarks: []string{"typescript", "ts", "mts", "cts", "javascript", "js"},
		ModelTask:  fmt.Sprintf(nodeTask, "TypeScript", "types and a short JSDoc comment"),
	}
}

func javaScript(extension string) Dialect {
	return Dialect{
		Name: "JavaScript", Extension: extension, Highlighter: "javascript",
		FenceMarks: []string{"javascript", "js", "mjs", "cjs", "typescript", "ts"},
		ModelTask:  fmt.Sprintf(nodeTask, "JavaScript", "a short JSDoc comment with its types"),
	}
}

var (
	nodeBlock       = regexp.MustCompile(`(?m)^// /// script[ \t]*\n((?://.*\n)*?)// ///[ \t]*$`)
	nodeCommentMark = regexp.MustCompile(`(?m)^// ?`)
	nodeHyphen      = regexp.MustCompile(`-+.?`)
)

func nodeIsModule(file string) bool {
	isOwn := func(d Dialect) bool { return path.Ext(file) == d.Extension }
	return (slices.ContainsFunc(nodeDialects, isOwn) || path.Ext(file) == ".json") &&
		!slices.Contains(strings.Split(file, "/"), "node_modules")
}

func nodeDeclared(source string) Declared {
	block := nodeBlock.FindStringSubmatch(pysource.Normalize(source))
	if block == nil {
		return Declared{}
	}
	return declaredIn(nodeCommentMark.ReplaceAllString(block[1], ""))
}

// nodeFunctionName makes addUp of add-up.
func nodeFunctionName(tool string) string {
	return nodeHyphen.ReplaceAllStringFunc(tool, func(s string) string { return strings.ToUpper(strings.Trim(s, "-")) })
}

func nodeDefines(source, function string) bool {
	isNamed := func(d jssource.Definition) bool { return d.Name == function }
	return slices.ContainsFunc(jssource.Definitions(source), isNamed)
}

func nodeFunctions(source string) (defined []string) {
	for _, d := range jssource.Definitions(source) {
		if d.IsFunction {
			defined = append(defined, d.Name)
		}
	}
	return defined
}

func nodeDefaultFunction(tool, source string) string {
	defined := contracts.Union(nodeFunctions(source))
	for _, name := range []string{tool, nodeFunctionName(strings.ReplaceAll(tool, "_", "-")), "run"} {
		if slices.Contains(defined, name) {
			return name
		}
	}
	if len(defined) == 1 {
		return defined[0]
	}
	return ""
}
