// Package language holds what the platform and its clients must know of each language in which tools are written.
// It is pure: how to run a language is the executor's concern. To add one, write its value and list it in All.
package language

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
)

// Language describes one language. Every field is required.
type Language struct {
	// ID is what contracts.Runtime.Language returns for its runtimes.
	ID string
	// Dialect is that of the file for which the language was found, or else the first of Dialects.
	Dialect
	Dialects []Dialect
	// IsModule reports whether a file of this path can be one of a tool's modules.
	IsModule func(path string) bool
	// NotTools are path.Match patterns for the source files in a folder that are not tools, such as tests.
	NotTools []string
	// NetworkErrors are the exceptions that a tool raises when it has no network.
	NetworkErrors []string
	// NetworkMessages are found in their messages, whatever their class.
	NetworkMessages []string
	// UnsetVariable finds, in a traceback, the name of an environment variable that the tool lacked.
	UnsetVariable *regexp.Regexp
	// Diagnose says what an exception means, given the tool's source files by their paths.
	Diagnose func(files map[string]string, failure contracts.Failure) Diagnosis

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
	// MayBeTool is false of a source that clearly has no function of its own.
	MayBeTool func(source string) bool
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
	// It returns "" if no package can take the place of a module.
	ImportProbe func(source, module string) string

	// Requirements returns all that an executor would lock for a source, given those that its push states.
	Requirements func(source string, modules contracts.Modules, stated []string) []string
	// Relock returns what to ask of an installer, so that it chooses the versions that are locked.
	Relock func(contracts.Packages) []string
	// PackageName returns the package that a requirement names, spelled so that equal names compare equal.
	PackageName func(requirement string) string
	// Pins returns the packages of a lock, in order.
	Pins func(lock string) []Pin
	// Series returns the part of a runtime's name on which a lock depends.
	Series func(runtime string) string
}

// Dialect is how the files with one extension are written.
type Dialect struct {
	// Name is how people write it.
	Name string
	// Extension ends the name of a source file, and includes the dot.
	Extension string
	// FenceMarks are the lower-case marks of its code blocks in Markdown, the usual one first.
	FenceMarks []string
	// Highlighter names its lexer in the chroma library.
	Highlighter string
	// ModelTask tells a model that develops a tool what file to write.
	ModelTask string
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
	// ReadNearest, if set, returns the first file of a name in Folder or one above it, or "" if there is none.
	ReadNearest func(name string) (string, error)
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
	// Requirements are the versions that the project gives for imported packages, where nothing else states one.
	Requirements []string
}

// Pin is one package of a lock.
type Pin struct {
	Package string
	// Requirement asks for exactly the locked version.
	Requirement string
}

// All returns every language.
func All() []Language { return []Language{python, node} }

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

// OfManifest returns a revision's language, in the dialect of its file.
func OfManifest(m contracts.Manifest) Language {
	l := Of(m.Runtime)
	if ofFile, _ := OfFile(m.File); ofFile.ID == l.ID {
		return ofFile
	}
	return l
}

// OfBrief returns the language in which a development's candidates are written.
func OfBrief(b contracts.Brief) Language {
	if b.Parent != nil {
		return OfManifest(b.Parent.Manifest)
	}
	return ForFile(b.File)
}

// OfFile returns the language that has a file's extension, in that dialect.
func OfFile(name string) (_ Language, found bool) {
	return find(func(d Dialect) bool { return strings.HasSuffix(name, d.Extension) })
}

// ForFile is OfFile, or the default for a name with no known extension.
func ForFile(name string) Language {
	if l, found := OfFile(name); found {
		return l
	}
	return Default()
}

// Named returns a language in the dialect of a name, such as typescript.
func Named(name string) (_ Language, found bool) {
	return find(func(d Dialect) bool { return strings.EqualFold(name, d.Name) })
}

func find(matches func(Dialect) bool) (_ Language, found bool) {
	for _, l := range All() {
		if i := slices.IndexFunc(l.Dialects, matches); i >= 0 {
			l.Dialect = l.Dialects[i]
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

// HasDoctests reports whether a source of the language can hold cases.
func (l Language) HasDoctests() bool { return l.ID == python.ID }

// FileName returns the name under which a tool's source is shown, as in a diff or an error.
func (l Language) FileName(tool string) string { return tool + l.Extension }
