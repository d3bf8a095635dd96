package npm

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/internal/jssource"
)

const (
	lockVersion       = 3
	maxLockedPackages = 1024
	maxLockBytes      = 512 << 10
	// maxWrittenBytes bounds a lock as npm writes it, with all that is then left out.
	maxWrittenBytes = 8 * maxLockBytes
)

var (
	pathForm = regexp.MustCompile(
		`^node_modules/` + jssource.NamePattern + `(?:/node_modules/` + jssource.NamePattern + `)*$`,
	)
	versionForm = regexp.MustCompile(`^\d+\.\d+\.\d+(?:[-+][\w.+-]+)?$`)
	strongHash  = regexp.MustCompile(`^sha(?:256|384|512)-[A-Za-z\d+/]{43,86}={0,2}$`)
)

// lock is the part of a package-lock.json that decides what is installed. The rest depends on the registry or on the
// release of npm, or like hasShrinkwrap, would let a package add to the lock as it is installed.
type lock struct {
	Version int `json:"lockfileVersion"`
	// Packages are by their folders. The empty one is the tool.
	Packages map[string]lockedPackage `json:"packages"`
}

type lockedPackage struct {
	// Name is there only if the package is installed under another.
	Name             string `json:"name,omitempty"`
	Version          string `json:"version,omitempty"`
	Integrity        string `json:"integrity,omitempty"`
	InBundle         bool   `json:"inBundle,omitempty"`
	Optional         bool   `json:"optional,omitempty"`
	HasInstallScript bool   `json:"hasInstallScript,omitempty"`
	// OS and CPU are each a string or a list.
	OS  any `json:"os,omitempty"`
	CPU any `json:"cpu,omitempty"`

	Dependencies         map[string]string `json:"dependencies,omitempty"`
	OptionalDependencies map[string]string `json:"optionalDependencies,omitempty"`
	PeerDependencies     map[string]string `json:"peerDependencies,omitempty"`
	PeerDependenciesMeta map[string]any    `json:"peerDependenciesMeta,omitempty"`
	AcceptDependencies   map[string]string `json:"acceptDependencies,omitempty"`
	BundleDependencies   []string          `json:"bundleDependencies,omitempty"`
}

// parseLock admits only exact versions with hashes. A lock arrives in an artifact, so it is a tenant's text too.
func parseLock(text []byte) (lock, error) {
	var l lock
	if len(text) > maxWrittenBytes {
		return l, lockTooLarge()
	}
	if err := json.Unmarshal(text, &l); err != nil || l.Version != lockVersion || len(l.Packages) < 2 {
		const format = "the lock is not a package-lock.json of version %d that names a package: push the tool again"
		return l, contracts.InvalidSource.Errorf(format, lockVersion)
	}
	paths := slices.Sorted(maps.Keys(l.Packages))
	// These come first, since they explain a folder that is a link.
	for _, path := range paths {
		if err := l.Packages[path].checkSources(path); err != nil {
			return l, err
		}
	}
	for _, path := range paths {
		if path == "" {
			continue
		}
		p := l.Packages[path].withStrongestHash()
		if err := p.check(path); err != nil {
			return l, err
		}
		l.Packages[path] = p
	}
	l.pinRoot()
	if len(l.Packages)-1 > maxLockedPackages || len(l.text()) > maxLockBytes {
		return l, lockTooLarge()
	}
	return l, nil
}

func lockTooLarge() error {
	const format = "the lock is over the limit of %d packages or %s: use packages with fewer dependencies"
	return contracts.InvalidSource.Errorf(format, maxLockedPackages, contracts.FormatBytes(maxLockBytes))
}

// pinRoot has the tool ask for the versions that it got, so that the lock does not depend on how they were asked for.
func (l lock) pinRoot() {
	pins := map[string]string{}
	for name := range l.Packages[""].Dependencies {
		p := l.Packages["node_modules/"+name]
		pins[name] = p.Version
		if p.Name != "" {
			pins[name] = "npm:" + p.Name + "@" + p.Version
		}
	}
	l.Packages[""] = lockedPackage{Dependencies: pins}
}

// text puts each package on a line, in order.
func (l lock) text() []byte {
	var lines [][]byte
	for _, path := range slices.Sorted(maps.Keys(l.Packages)) {
		line := bytes.NewBufferString(`"` + path + `":`)
		encoder := json.NewEncoder(line)
		encoder.SetEscapeHTML(false)
		_ = encoder.Encode(l.Packages[path]) // it was decoded from JSON
		lines = append(lines, bytes.TrimSpace(line.Bytes()))
	}
	return fmt.Appendf(
		nil,
		"{\"lockfileVersion\":%d,\"packages\":{\n%s\n}}\n",
		l.Version,
		bytes.Join(lines, []byte(",\n")),
	)
}

func (p lockedPackage) name(path string) string {
	const modules = "node_modules/"
	if i := strings.LastIndex(path, modules); i >= 0 {
		path = path[i+len(modules):]
	}
	return cmp.Or(p.Name, path)
}

// withStrongestHash drops the other hashes that a registry may give, of which npm would check none.
func (p lockedPackage) withStrongestHash() lockedPackage {
	hashes := slices.DeleteFunc(strings.Fields(p.Integrity), func(h string) bool { return !strongHash.MatchString(h) })
	p.Integrity = slices.Max(append(hashes, ""))
	return p
}

func (p lockedPackage) check(path string) error {
	switch name := p.name(path); {
	case !pathForm.MatchString(path) || !jssource.IsPackageName(name) || !versionForm.MatchString(p.Version):
		const format = "the lock has %.100q, which is not a version of a registry's package: choose another package"
		return contracts.InvalidSource.Errorf(format, name)
	case p.Integrity == "" && !p.InBundle:
		const format = "%s@%s has no SHA-2 hash to lock: choose a newer version, or use a registry that gives one"
		return contracts.InvalidSource.Errorf(format, name, p.Version)
	}
	return nil
}

// checkSources refuses a dependency that is neither in the registry nor in the package's own archive.
func (p lockedPackage) checkSources(path string) error {
	if p.InBundle {
		return nil
	}
	for _, ranges := range []map[string]string{p.Dependencies, p.OptionalDependencies, p.PeerDependencies} {
		for _, name := range slices.Sorted(maps.Keys(ranges)) {
			if !jssource.IsRegistryRange(ranges[name]) && !slices.Contains(p.BundleDependencies, name) {
				return notInRegistry(fmt.Sprintf("%.100s", cmp.Or(p.name(path), "the tool")), name)
			}
		}
	}
	return nil
}

// Advise has a sentence for each package of a lock that has an install script, which is never run.
func Advise(locked contracts.Packages) (notes []string) {
	l, err := parseLock([]byte(locked.Lock))
	if err != nil {
		return nil
	}
	for path, p := range l.Packages {
		if p.HasInstallScript && !p.Optional {
			const format = "%s@%s has an install script, and none is run: if the package fails without it, " +
				"choose one that comes built"
			notes = append(notes, fmt.Sprintf(format, p.name(path), p.Version))
		}
	}
	return contracts.Union(notes)
}
