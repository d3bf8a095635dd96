// Package language holds what the platform and its clients must know of each language in which tools are written.
// It is pure: how to run a language is the executor's concern. To add one, write its value and list it in All.
package language

import (
	"path"
	"slices"
	"strings"

	"regexp"

	"github.com/qilbee-tools/platform/contracts"
)

// Language describes one language. Every field is required.
type Language struct {
	// ID is what contracts.Runtime.Language returns for its runtimes.
	ID string
	// Name is how people write it.
	Name string
	// Extension ends the name of a source file, and includes the dot.
	Extension string
	// NotTools are path.Match patterns for the source files in a folder that are not tools, such as tests.
	NotTools []string
	// FenceMarks are the lower-case marks of its code blocks in Markdown, the usual one first.
	FenceMarks []string
	// Highlighter names its lexer in the chroma library.
	Highlighter string
	// NetworkErrors are the exceptions that a tool raises when it has no network.
	NetworkErrors []string
	// UnsetVariable finds, in a traceback, the name of an environment variable that the tool lacked.
	UnsetVariable *regexp.Regexp
	// Diagnose says what an exception means, given the tool's source files by their paths.
	Diagnose func(files map[string]string, failure contracts.Failure) Diagnosis

	// ModelTask tells a model that develops a tool what file to write.
	ModelTask string
	// SourceHelp tells an agent that proposes a tool what a source must hold.
	SourceHelp string
	// Environment is the expression through which a tool reads its secrets.
	Environment string
	// InvocationID is the expression through which it learns its call's ID.
	InvocationID string
	// FileHelp tells a tool's author how to make an argument take a file.
	FileHelp func(argument string) string

	// Normalize returns a source as the language reads it, so that no editor affects its digest.
	Normalize func(source string) string
	// FunctionName returns the name of a function that is named after a tool.
	FunctionName func(tool string) string
	// Defines reports whether a source defines a function at its top level.
	Defines func(source, function string) bool
	// DefaultFunction returns the function that a push gets if it names none, as far as the source shows
	// without being run. It returns "" if there is no clear choice.
	DefaultFunction func(tool, source string) string
	// Functions returns the names that a source defines as functions at its top level.
	Functions func(source string) []string
	// HasExamples reports whether a source's documentation shows calls, which can be taken as cases.
	HasExamples func(source string) bool

	// Declared reads a source's settings for a client. It refuses nothing, since the server does that.
	Declared func(source string) Declared
	// FindModules follows a source's imports through its folder. With an error, it returns what it had found.
	FindModules func(ModuleSearch) (FoundModules, error)
	// ExplainEnclosing rewords a server's refusal of a source, where that takes one of FoundModules.Enclosing
	// for a package to install.
	ExplainEnclosing func(refusal string, enclosing []string) string
	// ImportProbe returns a source that has another's packages, and does nothing but import a module.
	ImportProbe func(source, module string) string

	// PackageName returns the package that a requirement names, spelled so that equal names compare equal.
	PackageName func(requirement string) string
	// Pins returns the packages of a lock, in order.
	Pins func(lock string) []Pin
	// Series returns the part of a runtime's name on which a lock depends.
	Series func(runtime string) string
}

// Diagnosis is what an exception says of a tool. It has no text from the call, only from the tool's files and
// from this package, so it can be kept after the call is erased.
type Diagnosis struct {
	// Kind is a bug, a deliberate raise or a child's failure.
	Kind contracts.FailureKind
	// Exception and Place are empty if they are unknown.
	Exception, Place string
}

// Declared are the settings in a source that bear on what a client sends.
type Declared struct {
	Packages []string
	// Calls are the tools that it calls.
	Calls []string
	// Files are the patterns of its data files.
	Files []string
	// Command is whether the source is a command-line program.
	Command bool
}

// ModuleSearch is a source whose modules are to be found.
type ModuleSearch struct {
	// File is the source's name in Folder.
	File, Source string
	// Packages are required beside those that Source declares. No package's name is looked for in Folder.
	Packages []string
	Folder   Folder
}

// Folder is the one that a source is in. Its paths are relative, and have slashes.
type Folder interface {
	// Has reports whether there is a file at exactly this path.
	Has(path string) bool
	// Read returns a file's text. It is called once for each module, so it can enforce their limits.
	Read(path string) (string, error)
	// Encloses reports whether a path's first name is that of this folder or one above it, and the rest
	// leads from there to a file other than the source.
	Encloses(path string) bool
}

// FoundModules are the files of a folder that a source imports, at any depth.
type FoundModules struct {
	Modules contracts.Modules
	// Shadowed are the files that were left out, since the standard library or a package has their name.
	Shadowed []string
	// Enclosing are the imported packages that are folders around the source. They cannot be sent, but only
	// a server knows whether an installed package has the same name.
	Enclosing []string
}

// Pin is one package of a lock.
type Pin struct {
	Package string
	// Requirement asks for exactly the locked version.
	Requirement string
}

// All returns every language.
func All() []Language { return []Language{python} }

// Default returns the language to assume where there is neither a runtime nor a file name.
func Default() Language { return python }

// Of returns a runtime's language, or the default if this build does not know it.
func Of(runtime contracts.Runtime) Language {
	for _, l := range All() {
		if l.ID == runtime.Language() {
			return l
		}
	}
	return Default()
}

// OfFile returns the language that has a file's extension.
func OfFile(name string) (_ Language, found bool) {
	for _, l := range All() {
		if strings.HasSuffix(name, l.Extension) {
			return l, true
		}
	}
	return Language{}, false
}

// IsToolFile reports whether a file in a folder is a tool, given its base name. A hidden file never is.
func IsToolFile(name string) bool {
	l, found := OfFile(name)
	return found && !strings.HasPrefix(name, ".") && !slices.ContainsFunc(l.NotTools, func(pattern string) bool {
		matched, _ := path.Match(pattern, name) // the patterns are constants
		return matched
	})
}

// FileName returns the name under which a tool's source is shown, as in a diff or an error.
func (l Language) FileName(tool string) string { return tool + l.Extension }
