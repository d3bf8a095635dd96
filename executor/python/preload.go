package python

import (
	"crypto/sha256"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/executor/sandbox"
)

// plan is what harness/qilbee_preload.py is told. It depends on a tool's files and packages, and on no call.
type plan struct {
	// Imports are dotted names, in order. The last part of one may be a submodule or an attribute.
	Imports []string `json:"imports"`
	// Packages is where the listed packages are, and AllPackages where the rest are too, if there are any.
	Packages    string `json:"packages"`
	AllPackages string `json:"all_packages"`
	// Secrets are the names of the variables that only a call has.
	Secrets []string `json:"secrets"`
	// FixedClock is whether its calls fix the clock. They have a template of their own, so others pay nothing.
	FixedClock bool `json:"fixed_clock"`
}

func (p plan) encode() json.RawMessage {
	encoded, _ := json.Marshal(p) // it holds only strings
	return encoded
}

// planKey is all that a plan depends on.
type planKey struct {
	sources    [sha256.Size]byte
	folders    installed
	secrets    string
	isScript   bool
	fixedClock bool
}

// planFor says what a template should import for a task.
func (p *Python) planFor(t task, folders installed) json.RawMessage {
	secrets := slices.Sorted(maps.Keys(t.request.Environment))
	// No package looks for the ID, and one that lists the environment would otherwise never be preloaded.
	secrets = slices.DeleteFunc(secrets, func(name string) bool { return name == executor.InvocationIDVariable })
	key := planKey{t.digest, folders, strings.Join(secrets, " "), t.isScript(), t.request.NowMicros != nil}
	if known, ok := p.plans.Get(key); ok {
		return known
	}
	made := plan{Imports: findImports(p.interpreter, folders, t), FixedClock: key.fixedClock}
	if len(made.Imports) > 0 {
		made.Secrets = secrets
	}
	if folders.listed != "" {
		made.Packages = packagesPath
	}
	if folders.areMixed() {
		made.AllPackages = sandbox.ReplacedDir + packagesPath
	}
	encoded := made.encode()
	p.plans.Put(key, encoded, 512+len(encoded))
	return encoded
}
