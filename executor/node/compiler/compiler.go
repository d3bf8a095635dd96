// Package compiler turns a tool's TypeScript and JavaScript into what Node.js runs, and reads its functions' types.
// The TypeScript compiler does the work, in a sandbox that runs none of the tool's code.
package compiler

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/qilbee-tools/platform/executor/npm"
	"github.com/qilbee-tools/platform/executor/sandbox"
	"github.com/qilbee-tools/platform/internal/memo"
)

// Compiler keeps what it has compiled, apart for each tenant. It is safe for concurrent use.
type Compiler struct {
	// Base has what any Node.js program needs in a sandbox. Its Command is the interpreter alone.
	Base sandbox.Program
	// Packages supplies TypeScript itself.
	Packages *npm.Store

	tools     memo.Cache[key, Tool]
	codeCache codeCache
	// compiling has a channel for each key that is being compiled, which is closed when that ends.
	compiling sync.Map
}

// Request is a tool's files.
type Request struct {
	Tenant string
	// Main is the tool's own among the Sources, which are by their paths from its folder.
	Main    string
	Sources map[string]string
	// Lock names the tool's packages, and Installed is the folder that holds their node_modules. Both may be empty.
	Lock, Installed string
}

// Tool is what a call needs of a tool's sources.
type Tool struct {
	// Files are JavaScript, and Main is the one to load. Each name ends in .mjs or .cjs, and is in the folder of its
	// source. Their imports of each other are rewritten to match. They lie beside the sources in a sandbox.
	//
	// Once Main has loaded, globalThis[Symbol.for("qilbee.bindings")] maps the name of each of the Bindings to a
	// function that returns its value.
	Files map[string]string `json:"files"`
	Main  string            `json:"main"`
	// Maps has the version 3 source map of each file that has code, by that file's name. Its one source is in the
	// same folder.
	Maps     map[string]json.RawMessage `json:"maps"`
	Bindings []Binding                  `json:"bindings"`
}

// Binding is a value at the top level of a tool's own file, or one that the file exports.
type Binding struct {
	// Name is "default" for a default export, or a module.exports, that has no name of its own.
	Name     string `json:"name"`
	Exported bool   `json:"exported"`
	Default  bool   `json:"default"`
	// Called is whether another of the file's functions uses it, as a helper.
	Called      bool   `json:"called"`
	Description string `json:"description"`
	// Function is nil unless the value is a function. The result of passing a function to one whose types are not
	// known is taken for a function too, which only its value can confirm.
	Function *Function `json:"function"`
}

// Function is how to call one.
type Function struct {
	// Problem, if set, says why it cannot be a tool, such as a parameter that JSON cannot give.
	Problem      string          `json:"problem"`
	InputSchema  json.RawMessage `json:"input_schema"`
	OutputSchema json.RawMessage `json:"output_schema"`
	// Whole means that its one parameter gets the whole input. Otherwise each of the Parameters gets the value of
	// the key with its name, and the last is spread if it is Rest.
	Whole      bool     `json:"whole"`
	Parameters []string `json:"parameters"`
	Rest       bool     `json:"rest"`
	// Conversions is InputSchema, with the keyword "javascript" wherever a value is not passed as JSON has it.
	// That is one of bigint, Date, URL, Set, Map, Uint8Array, ArrayBuffer, Buffer, Blob and File.
	// A Map comes as an object if its keys are strings, and otherwise as an array of pairs.
	Conversions json.RawMessage `json:"conversions"`
}

// key is the digest of a request.
type key [sha256.Size]byte

func (r Request) key() key {
	hash := sha256.New()
	fmt.Fprintf(hash, "%q %q %d %s", r.Tenant, r.Main, len(r.Lock), r.Lock)
	for _, name := range slices.Sorted(maps.Keys(r.Sources)) {
		fmt.Fprintf(hash, " %q %d %s", name, len(r.Sources[name]), r.Sources[name])
	}
	return key(hash.Sum(nil))
}

// Compile refuses sources that do not parse with contracts.InvalidSource. It ignores errors of type.
// Callers share the Tool, and must not change it.
func (c *Compiler) Compile(ctx context.Context, r Request, load sandbox.Loader) (Tool, error) {
	key := r.key()
	if tool, ok := c.tools.Get(key); ok {
		return tool, nil
	}
	done, err := c.lock(ctx, key)
	if err != nil {
		return Tool{}, err
	}
	defer done()
	// Only a success is shared, since a failure may come from another caller's profile or context.
	if tool, ok := c.tools.Get(key); ok {
		return tool, nil
	}
	tool, size, err := c.run(ctx, r, load)
	if err == nil {
		c.tools.Put(key, tool, size)
	}
	return tool, err
}

// lock waits until no other caller is compiling the same request.
func (c *Compiler) lock(ctx context.Context, key key) (unlock func(), err error) {
	own := make(chan struct{})
	for {
		other, busy := c.compiling.LoadOrStore(key, own)
		if !busy {
			return func() {
				c.compiling.Delete(key)
				close(own)
			}, nil
		}
		ended, _ := other.(chan struct{})
		select {
		case <-ended:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}
