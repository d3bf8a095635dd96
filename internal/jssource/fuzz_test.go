package jssource_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/qilbee-tools/platform/internal/jssource"
	"github.com/qilbee-tools/platform/internal/seeded"
)

func FuzzImports(f *testing.F) {
	seeds := []string{
		`import a, {type B as C} from "a"; export * from '@b/c/d'; const e = require("./e"), f = (g) => import("h")`,
		"export async function f(a) { if (a) /[/]'/.test(`${ {b: `c`}.b } \\${`); return a / 2 } // import 'no'\n",
		"#!/bin/x\n/* require('no') */ import type A = require('a')\nexports.f = function* () {}",
	}
	inTemplate := strings.NewReplacer(`\`, `\\`, "`", "\\`", "${", `\${`)
	seeded.Fuzz(f, 400, seeds, func(t testing.TB, source string) {
		for _, found := range jssource.Imports(source) {
			if name := found.Package(); !strings.Contains(source, found.Module) ||
				!strings.HasPrefix(found.Module, name) || (name != "" && found.IsRelative()) {
				t.Errorf("found %q, of the package %q", found.Module, name)
			}
		}
		for _, found := range jssource.Definitions(source) {
			if found.Name == "" || !strings.Contains(source, found.Name) {
				t.Errorf("found the definition %q", found.Name)
			}
		}
		// Whatever a text holds, in a string or a comment it declares nothing, and hides nothing that follows.
		quoted, _ := json.Marshal(source)
		for _, inert := range []string{
			string(quoted),
			"`" + inTemplate.Replace(source) + "`",
			"/*" + strings.ReplaceAll(source, "*/", "* /") + "*/",
			"//" + strings.ReplaceAll(source, "\n", "\n//"),
		} {
			program := "import 'before';" + inert + "\n;function last() { require('after') }"
			got := fmt.Sprint(jssource.Imports(program), jssource.Definitions(program))
			if got != "[{before false} {after false}] [{last true}]" {
				t.Errorf("%q gives %s", program, got)
			}
		}
	})
}

// npm takes a requirement for a flag, a path, an archive or a URL by these marks.
func FuzzRequirement(f *testing.F) {
	seeds := []string{
		"zod", "@a/b@^1.2 || >=3", "a@npm:@b/c@latest", "a@file:../b", "a@b/c", "a.tgz", "a@b.tar.gz", "--a", "a@.",
		"a@npm:b.tgz@1",
	}
	seeded.Fuzz(f, 2000, seeds, func(t testing.TB, requirement string) {
		if jssource.CheckRequirement(requirement) != nil {
			return
		}
		name, versions := jssource.SplitRequirement(requirement)
		names := []string{name}
		if alias, isAlias := strings.CutPrefix(versions, "npm:"); isAlias {
			name, versions = jssource.SplitRequirement(alias)
			names = append(names, name)
		}
		isPlace := func(text string) bool {
			text = strings.ToLower(strings.TrimSpace(text))
			return strings.ContainsAny(text, ":/\\\n") || strings.IndexAny(text, "-.") == 0 ||
				strings.HasSuffix(text, ".tgz") || strings.HasSuffix(text, ".tar") || strings.HasSuffix(text, ".tar.gz")
		}
		for i, name := range names {
			if strings.HasPrefix(name, "@") {
				names[i] = strings.Replace(name, "/", "", 1)
			}
		}
		if slices.ContainsFunc(append(names, versions), isPlace) {
			t.Errorf("it is accepted, as %q at %q", names, versions)
		}
	})
}
