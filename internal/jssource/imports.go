package jssource

import (
	"slices"
	"strings"
)

// builtIns are the modules of Node.js that can be imported without "node:".
var builtIns = strings.Fields(`
	_http_agent _http_client _http_common _http_incoming _http_outgoing _http_server _stream_duplex
	_stream_passthrough _stream_readable _stream_transform _stream_wrap _stream_writable _tls_common _tls_wrap
	assert async_hooks buffer child_process cluster console constants crypto dgram diagnostics_channel dns domain
	events fs http http2 https inspector module net os path perf_hooks process punycode querystring readline repl
	stream string_decoder sys timers tls trace_events tty url util v8 vm wasi worker_threads zlib`)

// clauseMarks are all the punctuation between "import" and "from".
var clauseMarks = []string{"{", "}", ",", "*"}

// Import is a module that a source names.
type Import struct {
	// Module is as it is written, like ./text.js or zod/v4.
	Module string
	// TypeOnly is set if the import is gone once TypeScript is compiled.
	TypeOnly bool
}

// IsRelative reports whether the module is a file, named from the importer's folder.
func (i Import) IsRelative() bool {
	first, _, _ := strings.Cut(i.Module, "/")
	return first == "." || first == ".."
}

// Package returns the package to install for the module, or "" if there is none.
func (i Import) Package() string {
	name, rest, _ := strings.Cut(i.Module, "/")
	if strings.HasPrefix(name, "@") {
		inScope, _, _ := strings.Cut(rest, "/")
		name += "/" + inScope
	}
	if !IsPackageName(name) || name == BuiltIn || slices.Contains(builtIns, name) {
		return ""
	}
	return name
}

// Imports finds each import, export from, require and dynamic import of a literal name.
func Imports(source string) (found []Import) {
	ts := scan(source)
	for i, t := range ts {
		isCall := ts.at(i+1).is("(") && ts.at(i+2).kind == literal && (ts.at(i+3).is(")") || ts.at(i+3).is(","))
		switch {
		case t.is("require") && isCall:
			isType := ts.at(i-4).is("import") && ts.at(i-3).is("type") // import type A = require("a")
			found = append(found, Import{ts[i+2].text, isType})
		case t.is("import") && isCall:
			found = append(found, Import{ts[i+2].text, ts.at(i-1).is("typeof") || ts.namesType(i+4)})
		case t.is("import") && ts.at(i+1).kind == literal:
			found = append(found, Import{Module: ts[i+1].text})
		case t.is("import") || t.is("export"):
			if clause, module, isImport := ts[i+1:].cutFrom(); isImport {
				found = append(found, Import{module, clause.hasOnlyTypes()})
			}
		}
	}
	return found
}

// namesType reports whether import("a") is followed by a member that no promise has, as in import("a").Options.
func (ts tokens) namesType(i int) bool {
	return ts.at(i).is(".") && !slices.Contains([]string{"then", "catch", "finally"}, ts.at(i+1).text)
}

// cutFrom reads what follows "import" or "export", up to `from "module"`.
func (ts tokens) cutFrom() (clause tokens, module string, found bool) {
	for i, t := range ts {
		switch {
		case t.is("from") && ts.at(i+1).kind == literal:
			return ts[:i], ts[i+1].text, true
		// Stopping at the next keyword keeps the work in proportion to the source.
		case t.is("import"), t.is("export"), t.kind == punctuation && !slices.ContainsFunc(clauseMarks, t.is):
			return nil, "", false
		}
	}
	return nil, "", false
}

func (ts tokens) hasOnlyTypes() bool {
	if ts.at(0).is("type") {
		return len(ts) > 1 && !ts[1].is(",") // or else "type" is the name of a default export
	}
	if !ts.at(0).is("{") || len(ts) < 3 {
		return false
	}
	for i, t := range ts {
		startsMember := (t.is("{") || t.is(",")) && !ts.at(i+1).is("}")
		if startsMember && (!ts.at(i+1).is("type") || ts.at(i+2).kind != word || ts.at(i+2).is("as")) {
			return false
		}
	}
	return true
}
