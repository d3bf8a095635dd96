package language

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/internal/jssource"
)

func nodePackageName(requirement string) string {
	name, _ := jssource.SplitRequirement(requirement)
	return name
}

func nodeRequirements(source string, modules contracts.Modules, stated []string) []string {
	declared, _ := jssource.Declarations(source, modules, stated) // a wrong block is refused where it is parsed
	return contracts.Union(declared.Packages, stated)
}

// nodeLocked is an entry of a package-lock.json. The tool's own has the exact version of each of its dependencies.
type nodeLocked struct {
	Name, Version string
	Dependencies  map[string]string
}

func nodeReadLock(lock string) map[string]nodeLocked {
	var document struct{ Packages map[string]nodeLocked }
	_ = json.Unmarshal([]byte(lock), &document) // an empty lock has no packages
	return document.Packages
}

// nodePins tells the versions of one package apart by their folders.
func nodePins(lock string) (pins []Pin) {
	locked := nodeReadLock(lock)
	for _, folder := range slices.Sorted(maps.Keys(locked)) {
		if names := strings.Split(folder, "node_modules/"); len(names) > 1 {
			name := cmp.Or(locked[folder].Name, names[len(names)-1])
			pins = append(pins, Pin{Package: strings.Join(names, ""), Requirement: name + "@" + locked[folder].Version})
		}
	}
	return pins
}

// nodeRelock pins only what the tool asks for, since a requirement has no say in what another package gets.
func nodeRelock(locked contracts.Packages) (pinned []string) {
	for name, version := range nodeReadLock(locked.Lock)[""].Dependencies {
		pinned = append(pinned, name+"@"+version)
	}
	return contracts.Union(pinned)
}

// nodeProjectRequirements returns what the nearest package.json gives for each imported package that is not stated.
func nodeProjectRequirements(search ModuleSearch, modules contracts.Modules) (requirements []string, _ error) {
	stated := slices.Concat(search.Packages, nodeDeclared(search.Source).Packages)
	names := slices.DeleteFunc(jssource.ImportedPackages(search.Source, modules), func(name string) bool {
		return slices.ContainsFunc(
			stated,
			func(requirement string) bool { return nodePackageName(requirement) == name },
		)
	})
	if len(names) == 0 || search.ReadNearest == nil {
		return nil, nil
	}
	text, err := search.ReadNearest("package.json")
	if err != nil || text == "" {
		return nil, err
	}
	var project struct{ Dependencies, OptionalDependencies, DevDependencies, PeerDependencies map[string]string }
	if err := json.Unmarshal([]byte(text), &project); err != nil {
		return nil, contracts.InvalidSource.Errorf("the nearest package.json cannot be read: %v", err)
	}
	for _, name := range names {
		versions := cmp.Or(
			project.OptionalDependencies[name], project.Dependencies[name], project.DevDependencies[name],
			project.PeerDependencies[name],
		)
		// Passing over such a package would install whichever has its name in the registry.
		if !jssource.IsRegistryRange(versions) {
			const format = "the nearest package.json takes %[1]s from a workspace, a path or a URL, and packages " +
				"come only from the executor's registry: copy its files beside the tool, or give --with %[1]s@VERSION"
			return nil, contracts.InvalidSource.Errorf(format, name)
		}
		if versions != "" {
			requirements = append(requirements, name+"@"+versions)
		}
	}
	return requirements, nil
}
