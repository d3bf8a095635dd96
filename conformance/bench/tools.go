package main

import (
	"context"
	"fmt"
	"runtime"

	"github.com/qilbee-tools/platform/contracts"
)

// sample is a tool that is compared with its own cold start, in a group of its own.
type sample struct {
	group, requirement, source string
	// coldCall is how a script gets the answer to `arguments`, if not by a plain call.
	coldCall string
	// Throughput is measured only if it has a target.
	p50, throughput target
}

const trivialSource = `import json

def double(n: int) -> dict[str, int]:
    return {"n": json.loads(str(n)) * 2}
`

var trivialTool = sample{source: trivialSource}.tool()

var samples = []sample{
	{group: "trivial", p50: atMost(0.25), throughput: atLeast(3), source: trivialSource},
	{group: "async", p50: atMost(0.2), coldCall: "asyncio.run(double(**arguments))", source: `import asyncio

async def double(n: int) -> dict[str, int]:
    return {"n": sum(await asyncio.gather(asyncio.sleep(0, n), asyncio.sleep(0, n)))}
`},
	{group: "stdlib", p50: atMost(0.2), source: `import statistics
from dataclasses import dataclass

@dataclass
class Reading:
    value: int

def double(n: int) -> dict[str, int]:
    readings = [Reading(n), Reading(3 * n)]
    return {"n": statistics.mean(reading.value for reading in readings)}
`},
	{group: "requests", requirement: "requests", p50: atMost(0.1), throughput: atLeast(8), source: `import requests

def double(n: int) -> dict[str, int]:
    request = requests.Request("GET", "https://example.com/", params={"n": 2 * n}).prepare()
    return {"n": int(request.url.partition("=")[2])}
`},
	{group: "pydantic", requirement: "pydantic", p50: atMost(0.1), throughput: atLeast(8), source: `import pydantic

class Order(pydantic.BaseModel):
    quantity: int

def double(n: int) -> dict[str, int]:
    return {"n": 2 * Order.model_validate({"quantity": str(n)}).quantity}
`},
	{group: "numpy", requirement: "numpy", p50: atMost(0.1), throughput: atLeast(8), source: `import numpy

def double(n: int) -> dict[str, int]:
    return {"n": int(numpy.full(2, n).sum())}
`},
	{group: "pandas", requirement: "pandas", p50: atMost(0.05), source: `import pandas

def double(n: int) -> dict[str, int]:
    return {"n": int(pandas.DataFrame({"n": [n, n]})["n"].sum())}
`},
	{
		group: "mcp", requirement: "mcp>=2,<3", p50: atMost(0.05),
		// The SDK validates and calls, as it does in Qilbee, with no transport or handshake.
		coldCall: `__import__("asyncio").run(server.call_tool("double", arguments)).structured_content`,
		source: `from mcp.server.mcpserver import MCPServer

server = MCPServer("numbers")

@server.tool()
def double(n: int) -> dict[str, int]:
    return {"n": 2 * n}
`,
	},
	{group: "jinja2", requirement: "jinja2", source: `import jinja2

def double(n: int) -> dict[str, int]:
    return {"n": int(jinja2.Template("{{ 2 * n }}").render(n=n))}
`},
	{group: "bs4", requirement: "beautifulsoup4", source: `from bs4 import BeautifulSoup

def double(n: int) -> dict[str, int]:
    page = BeautifulSoup(f"<ul><li>{n}</li><li>{n}</li></ul>", "html.parser")
    return {"n": sum(int(item.text) for item in page.find_all("li"))}
`},
	{group: "hashids", requirement: "hashids", source: `from hashids import Hashids

def double(n: int) -> dict[str, int]:
    codec = Hashids("salt")
    return {"n": sum(codec.decode(codec.encode(n, n)))}
`},
}

func (s sample) tool() tool {
	t := tool{name: "double", factor: 2, push: contracts.PushRequest{Source: s.source}}
	if s.requirement != "" {
		t.push.Packages = []string{s.requirement}
	}
	return t
}

// busyCallers is enough to keep every core at work while some calls wait for the disk.
func busyCallers() int { return 4 * runtime.NumCPU() }

// warmAgainstCold compares a whole call, under the default profile, with starting Python in a sandbox.
func (b *bench) warmAgainstCold(ctx context.Context, sample sample) error {
	s, err := b.startServer(ctx)
	if err != nil {
		return err
	}
	t := sample.tool()
	_, clients, err := s.tenants(ctx, t, busyTenants())
	if err != nil {
		return err
	}
	var packages string
	if sample.requirement != "" {
		if packages, err = b.installLock(ctx, clients[0], t); err != nil {
			return err
		}
	}
	cold := coldStart(ctx, sample, packages)
	one, all := s.party("Qilbee", t.calls(clients[0])), s.party("Qilbee", t.calls(clients...))
	err = b.compare(ctx, b.turn/2, comparison{sample.group + ", p50 at one caller", p50, one, cold, sample.p50})
	if err != nil || sample.throughput.met == nil {
		return err
	}
	title := fmt.Sprintf("%s, throughput at %d callers", sample.group, busyCallers())
	return b.compare(ctx, b.turn, comparison{title, throughput(busyCallers()), all, cold, sample.throughput})
}
