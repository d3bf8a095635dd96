package compiler_test

import (
	"strconv"
	"testing"

	"github.com/qilbee-tools/platform/executor/node/compiler"
)

// BenchmarkCompile measures a compile that is not cached, once V8's code cache has been made.
func BenchmarkCompile(b *testing.B) {
	r := newRig(b)
	tenants := 0
	compile := func(b *testing.B, main, source string) {
		tenants++
		r.compile(
			b,
			compiler.Request{Tenant: strconv.Itoa(tenants), Main: main, Sources: map[string]string{main: source}},
		)
	}
	compile(b, "a.js", "")
	compile(b, "a.js", "")
	for main, source := range map[string]string{
		"plain.js": "const add = (a, b) => a + b",
		"typed.ts": "export function add(terms: { a: number; b: number }): number { return terms.a + terms.b }",
	} {
		b.Run(main, func(b *testing.B) {
			for b.Loop() {
				compile(b, main, source)
			}
		})
	}
}
