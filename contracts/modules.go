package contracts

import (
	"maps"
	"slices"
)

// The limits on a tool's modules. Each module also has MaxSourceBytes.
const (
	MaxModules      = 256
	MaxModulesBytes = 2 << 20
)

// CommandFunction is the function of a revision whose source runs as a command-line program.
const CommandFunction = "__main__"

// Modules are the source files that a tool imports, by their slash-separated paths from the tool's own folder.
type Modules map[string]string

// Size is the length of all the paths and texts.
func (m Modules) Size() (size int) {
	for path, text := range m {
		size += len(path) + len(text)
	}
	return size
}

// Paths returns the paths, in order.
func (m Modules) Paths() []string { return slices.Sorted(maps.Keys(m)) }

// With returns a copy in which some modules are replaced or added. It is nil if it is empty.
func (m Modules) With(changed Modules) Modules {
	if len(m)+len(changed) == 0 {
		return nil
	}
	all := Modules{}
	maps.Copy(all, m)
	maps.Copy(all, changed)
	return all
}

// SourceTools are the tools that a source defines.
type SourceTools struct {
	Tools     []SourceTool `json:"tools" doc:"Those that it marks with a framework, or else its public functions."`
	Inherited Inheritance  `json:"inherited,omitzero" doc:"What it was loaded with, from the tool's release."`
}

// SourceTool is one tool of a source.
type SourceTool struct {
	Name     string `json:"name" doc:"As its framework calls it, which may not be a valid name for a tool."`
	Function string `json:"function" doc:"What a push must give to choose it."`
}
