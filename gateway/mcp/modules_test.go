package mcp_test

import (
	"fmt"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
)

func TestAnAgentProposesAndReadsSeveralFiles(t *testing.T) {
	a := overHTTP(t, start(t), contracts.Capabilities()...)
	proposing := func(path string) string {
		const source = "from lib.factor import TWO\ndef run(n: int):\n    return TWO * n\n"
		const format = `{"name": "double", "source": %q, "modules": {%q: "TWO = 2"}, "cases": [%s]}`
		return fmt.Sprintf(format, source, path, oneCase)
	}
	a.expect("propose_tool", proposing("../factor.py"), "isError", "inside the tool's folder")
	a.expect("propose_tool", proposing("lib/factor.py"), `"release":1`)
	a.expect("describe_tool", `{"name": "double", "source": true}`, `"modules":{"lib/factor.py":"TWO = 2"}`)
}
