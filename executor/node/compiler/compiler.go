// Package compiler turns a tool's TypeScript and JavaScript into what Node.js runs, and reads its functions' types.
// The TypeScript compiler does the work, in a sandbox that runs none of the tool's code.
package compiler

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/qilbee-tools/platform/executor/npm"
	"github.com/qilbee-tools/platform/executor/sandbox"
)

// Compiler keeps what it has compiled, apart for each tenant. It is safe for concurrent use.
type Compiler struct {
	// Base has what any Node.js program needs in a sandbox. Its Command is the interpreter alone.
	Base sandbox.Program
	// Packages supplies TypeScript itself.
	Packages *npm.Store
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
	// Maps has the version 3 source map of each file that needs one, by that file's name.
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
	// Function is nil unless the value is a function.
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
	Conversions json.RawMessage `json:"conversions"`
}

// Compile refuses sources that do not parse with contracts.InvalidSource. It ignores errors of type.
func (c *Compiler) Compile(ctx context.Context, r Request, load sandbox.Loader) (Tool, error) {
	return Tool{}, errors.ErrUnsupported
}
