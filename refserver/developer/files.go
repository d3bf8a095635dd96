package developer

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/artifact"
	"github.com/qilbee-tools/platform/qilbee/language"
)

// shownModuleBytes bounds the modules in a prompt.
const shownModuleBytes = 48 << 10

var pathLike = regexp.MustCompile(`[\pL\pM\pN_./+-]+\.\w+`)

// editable are the files of a revision that a model is shown, and so may replace.
type editable struct {
	language language.Language
	function string
	// file and source are the revision's own, and empty for a new tool.
	file, source string
	modules      contracts.Modules
	// leftOut are the paths of the modules for which there is no room.
	leftOut []string
}

// editableOf takes first the modules that the failure passed through, and then the smallest.
func editableOf(d contracts.Development, brief contracts.Brief) editable {
	e := editable{language: language.OfBrief(brief), modules: contracts.Modules{}}
	var all contracts.Modules
	if parent := brief.Parent; parent != nil {
		all = parent.Modules
		e.file, e.source = artifact.FileName(parent.Manifest), parent.Source
	}
	e.function = cmp.Or(brief.Options.Function, e.language.FunctionName(d.Tool))

	var failed []string
	if call := brief.Failure; call != nil && call.Error != nil {
		failed = pathLike.FindAllString(call.Error.Traceback, -1)
	}
	cost := func(path string) int {
		if slices.Contains(failed, path) {
			return 0
		}
		return len(all[path])
	}
	paths := all.Paths()
	slices.SortStableFunc(paths, func(a, b string) int { return cmp.Compare(cost(a), cost(b)) })
	for _, path := range paths {
		if len(e.modules) == 0 || e.modules.Size()+len(all[path]) <= shownModuleBytes {
			e.modules[path] = all[path]
		} else {
			e.leftOut = append(e.leftOut, path)
		}
	}
	return e
}

// candidateIn finds the source in a reply, and the modules that the reply replaces.
func (e editable) candidateIn(reply string) (source string, modules contracts.Modules, found bool) {
	var sources, unnamed []string
	for _, block := range codeBlocks(e.language, withoutThinking(reply)) {
		switch path := e.pathOf(block); path {
		case "":
			unnamed = append(unnamed, block.code)
		case e.file:
			sources = append(sources, block.code)
		default:
			modules = modules.With(contracts.Modules{path: block.code})
		}
	}
	// An example of its use often follows the file, so the last block is only the last choice.
	all := slices.Concat(unnamed, sources)
	for _, code := range slices.Backward(all) {
		if e.language.Defines(code, e.function) {
			return code, modules, true
		}
	}
	switch {
	// A command, or a tool that is a class, defines no function by which to know its file.
	case len(sources) == 0 && modules != nil && (len(unnamed) == 0 || e.language.Defines(e.source, e.function)):
		return e.source, modules, true
	case len(all) == 0:
		return "", nil, false
	}
	return all[len(all)-1], modules, true
}

// pathOf returns the file that a block's label names. Of several, it is the one nearest to the code.
func (e editable) pathOf(block codeBlock) string {
	for _, word := range slices.Backward(pathLike.FindAllString(block.label, -1)) {
		word = strings.TrimPrefix(word, "./")
		if _, isModule := e.modules[word]; isModule || (word == e.file && len(e.modules) > 0) {
			return word
		}
	}
	return ""
}
