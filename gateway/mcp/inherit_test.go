package mcp_test

import (
	"fmt"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
)

func TestAProposalSaysWhatItInherited(t *testing.T) {
	const source = "def twice(n: int): return 2 * n\ndef other(): pass\n"
	s := start(t)
	proposing := func(source, more string) string {
		return fmt.Sprintf(`{"name": "double", "source": %q, "cases": [%s] %s}`, source, oneCase, more)
	}
	a := overHTTP(t, s, contracts.Capabilities()...)
	a.expect("propose_tool", proposing(source, `, "function": "twice"`), `"release":1`)
	a.expect("propose_tool", proposing(source+"# again", ""), `"release":2`, `"inherited":{`, `"function":"twice"`)
	overHTTP(t, s, contracts.CanDevelop).expect("propose_tool", proposing(source, ""), `"stage":"pushed"`, `"function":"twice"`)
	a.expect("propose_tool", proposing(source, `, "no_inherit": true`), "isError", "more than one function")
}
