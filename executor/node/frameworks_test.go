package node_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/schema"
	"github.com/qilbee-tools/platform/executor"
)

func TestFrameworks(t *testing.T) {
	// Choosing these anew would take as long as installing them, and give other versions from day to day.
	// The lock leaves out the MCP SDK's HTTP transports, which are most of its packages.
	locked := contracts.Packages{Lock: testdata("frameworks-lock.json")}
	describe := func(t *testing.T, framework, tool string) (*rig, executor.Description) {
		r := newRig(t, framework+".ts", testdata(framework+".ts"))
		r.artifact.Packages, r.artifact.Framework = locked, framework
		described, err := r.describe(executor.DescribeRequest{Tool: tool})
		if err != nil || described.Framework != framework {
			t.Fatalf("got %+v, %v", described.Signature, err)
		}
		return r, described
	}

	t.Run("ai", func(t *testing.T) {
		r, described := describe(t, "ai", "get_weather")
		input := must(schema.Compile("it", described.InputSchema))
		if described.Description != "Gives the weather." || input.Validate("it", []byte(`{"city": "Oslo"}`)) != nil ||
			input.Validate("it", []byte(`{"city": "Oslo", "at": [1, "2"]}`)) == nil {
			t.Errorf("got %q, %s", described.Description, described.InputSchema)
		}
		r.wantOutput(r.call(described.Function, `{"city": "Oslo"}`), `{"city":"Oslo","days":2}`)
		r.wantFailure(
			r.call(described.Function, `{"city": "Atlantis"}`),
			contracts.FailInvalidInput,
			"input.city: has sunk",
		)
		r.wantOutput(r.call("count", `{"to": 3}`), `3`)
	})

	t.Run("mcp", func(t *testing.T) {
		r, described := describe(t, "mcp", "line_total")
		if described.Description != "Multiplies." || !strings.Contains(string(described.OutputSchema), `"total"`) {
			t.Errorf("got %q, %s", described.Description, described.OutputSchema)
		}
		r.wantOutput(r.call(described.Function, `{"count": 2}`), `{"total":6}`)
		r.wantFailure(r.call(described.Function, `{"count": 0}`), contracts.FailInvalidInput, "count")
		fault := r.wantFailure(r.call(described.Function, `{"count": 13}`), contracts.FailException, "unlucky")
		if !slices.Contains(fault.Exception, "RangeError") || !strings.Contains(fault.Traceback, "mcp.ts:12:29") {
			t.Errorf("got %+v", fault)
		}
		const blocks = `[{"type":"text","text":"here"},{"name":"image.png","media_type":"image/png","size":3,"digest":%q}]`
		r.wantOutput(r.call("picture", `{}`), fmt.Sprintf(blocks, fileOf("", "", "\x00\x01\x02").Digest))
	})
}
