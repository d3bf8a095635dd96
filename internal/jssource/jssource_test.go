package jssource_test

import (
	"errors"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/internal/jssource"
)

func TestImports(t *testing.T) {
	// A module in parentheses is imported only for its types.
	for source, want := range map[string]string{
		`import a from "a"; import * as b from 'b'; import c, {d as e,} from "c"; import "d"`:                 "a b c d",
		"export * from 'a'\nexport { x }\nexport {default as y} from 'b'; export const from = 'c'":            "a b",
		"const a = require('a'), b = await import(`b`); import c = require('c'); f(...require('d'))":          "a b c d",
		`import("a", {with: {type: "json"}}).then(f); import from from "b"; import type from "c"`:             "a b c",
		`import type A from "a"; export type * from "b"; import {type C, type D as E,} from "c"`:              "(a) (b) (c)",
		`import {type A, b} from "a"; import {type} from "b"; import {} from "c"; import type, {d} from "d"`:  "a b c d",
		`import type A = require("a"); let b: typeof import("b"), c: import("c").C`:                           "(a) (b) (c)",
		"require(name); require('a' + b); import(`a${b}`); x.require('a'); x?.import('a'); import.meta.url":   "",
		"#!/bin/x import 'a'\n// import 'a'\n/* require('a') */ \"\\\"require('a')\"; `import 'a'`":           "",
		"`${ {a: `${require('a')}`}.a } require('no') \\${require('no')}`; require('b')":                      "a b",
		"x = /[/]require('no')`/; if (x) /'/.test(y); require('a'); return /\\/\"/, require('b')":             "a b",
		"a / require('a') / 2; f(x) / require('b') / 2; i++ / require('c') / 2; y! / require('d') / x.in / 2": "a b c d",
		"'never closed\nx = {} / 2\nrequire('a')":                                                             "a",
	} {
		var got []string
		for _, found := range jssource.Imports(source) {
			if found.TypeOnly {
				found.Module = "(" + found.Module + ")"
			}
			got = append(got, found.Module)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s\ngave %q, want %s", source, got, want)
		}
	}
}

func TestAnyTextCanBeRead(t *testing.T) {
	parts := strings.Fields(
		"import export require from type function const a ' \" ` ${ { } ( ) [ ] / * \\ . , = => \xff",
	)
	random := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		var source strings.Builder
		for range random.IntN(12) {
			source.WriteString(parts[random.IntN(len(parts))] + []string{"", " ", "\n"}[random.IntN(3)])
		}
		for _, found := range jssource.Imports(source.String()) {
			if !strings.Contains(source.String(), found.Module) {
				t.Fatalf("%q gave %q", source.String(), found.Module)
			}
		}
		jssource.Definitions(source.String())
	}
}

func TestDeclarations(t *testing.T) {
	const source = `// /// script
// dependencies = ["zod@^4", "ms@2", "@types/ms"]
//
// [tool.qilbee]
// calls = ["other"]
// secrets = ["KEY"]
// ///
import "zod/v4"; import "@a/b/c"; import "fs/promises"; import "node:test"; import "qilbee"; import "./lib.js"
import type { T } from "types"; import "@/alias"; import "#own"; import "https://example.com/a"`
	modules := map[string]string{
		"lib.js": `require("yaml"); require("@a/b")`, "a.d.ts": `import {A} from "no"`, "a.json": `import "no"`,
	}
	got, err := jssource.Declarations(source, modules, []string{"ms@2.1.3", "yaml@2", "zod"})
	want := jssource.Declared{
		Packages: []string{"zod@^4", "ms@2.1.3", "@types/ms", "@a/b", "yaml@2"},
		Secrets:  []string{"KEY"}, Calls: []string{"other"},
	}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Error(err, diff)
	}
	for block, says := range map[string]string{
		"// dependencies = [\"a@file:b\"]\n// ///": "line 2: the requirement of a names",
		"// dependencies = []":                     `start each of its lines with "// ", and end it with "// ///"`,
	} {
		_, err := jssource.Declarations("// /// script\n"+block, nil, nil)
		if !errors.Is(err, contracts.InvalidSource) || !strings.Contains(err.Error(), says) {
			t.Errorf("%q gave %v", block, err)
		}
	}
}

func TestMayDefineFunction(t *testing.T) {
	for source, want := range map[string]bool{
		`export * from "./a"; export { default } from "./b"`: false,
		`export interface A { f(): void; g: () => void }`:    false,
		`export const LIMITS = { most: 5 }`:                  false,
		`export const a = tool({})`:                          true,
		`export default (n) => n`:                            true,
		`module.exports = function () {}`:                    true,
	} {
		if jssource.MayDefineFunction(source) != want {
			t.Errorf("%s: want %t", source, want)
		}
	}
}
