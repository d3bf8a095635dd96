// Package jssource reads what JavaScript and TypeScript sources declare, without running or fully parsing them.
package jssource

import (
	"maps"
	"slices"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/internal/scriptblock"
)

var block = scriptblock.Syntax{Comment: "//", CheckRequirement: CheckRequirement}

// ParseSettings reads a source's `// /// script` block. Its lines must end in "\n".
func ParseSettings(source string) (scriptblock.Settings, error) { return block.ParseSettings(source) }

// Declared is what a tool's files ask for.
type Declared struct {
	// Packages are the requirements that its script block states, and then each other package that it imports.
	Packages []string
	// Secrets and Calls are from its script block.
	Secrets, Calls []string
}

// Declarations reads a tool's own source, and the imports of its modules. It refuses a script block that is wrong
// with contracts.InvalidSource. A package that is also among stated, as the push gave them, takes that requirement.
func Declarations(source string, modules map[string]string, stated []string) (Declared, error) {
	settings, err := ParseSettings(source)
	if err != nil {
		return Declared{}, err
	}
	declared := Declared{Secrets: settings.Secrets, Calls: settings.Calls}
	ranged, inBlock := map[string]string{}, map[string]bool{}
	for _, requirement := range stated {
		if name, versions := SplitRequirement(requirement); versions != "" {
			ranged[name] = requirement
		}
	}
	add := func(requirement string) {
		name, _ := SplitRequirement(requirement)
		if given, found := ranged[name]; found {
			requirement = given
		}
		declared.Packages = append(declared.Packages, requirement)
	}
	for _, requirement := range settings.Dependencies {
		name, _ := SplitRequirement(requirement)
		inBlock[name] = true
		add(requirement)
	}
	for _, name := range ImportedPackages(source, modules) {
		if !inBlock[name] {
			add(name)
		}
	}
	return declared, nil
}

// ImportedPackages returns, in order, the packages that a source and its modules need when they run.
func ImportedPackages(source string, modules map[string]string) []string {
	found := Imports(source)
	for _, path := range slices.Sorted(maps.Keys(modules)) {
		if !strings.HasSuffix(path, ".json") && !IsDeclarationFile(path) {
			found = append(found, Imports(modules[path])...)
		}
	}
	var names []string
	for _, imported := range found {
		if name := imported.Package(); name != "" && !imported.TypeOnly {
			names = append(names, name)
		}
	}
	return contracts.Union(names)
}

// IsDeclarationFile reports whether a file has only types.
func IsDeclarationFile(path string) bool {
	isSuffix := func(suffix string) bool { return strings.HasSuffix(path, suffix) }
	return slices.ContainsFunc([]string{".d.ts", ".d.mts", ".d.cts"}, isSuffix)
}
