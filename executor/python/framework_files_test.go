package python_test

import (
	"bytes"
	"fmt"
	"image/png"
	"maps"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor"
)

const (
	pngFile = "image/png .PNG>"
	// mcpFiles are tools for any MCP server, once it and its classes are in scope.
	mcpFiles = `
from mcp.types import ImageContent, TextContent
for function in TOOLS: server.tool()(function)
@server.tool()
def own() -> list:
    Path("a.wav").write_text("wav")
    return ["Look", Image(data=PNG), Audio(path="a.wav")]
@server.tool()
def blocks() -> list[TextContent | ImageContent]:
    return [TextContent(type="text", text="Look"), Image(data=PNG).to_image_content()]
@server.tool()
def whole(): return result(content=[Image(data=PNG).to_image_content()])
`
	sdkFiles = "from mcp.types import CallToolResult as result\nserver = Server('s')" + mcpFiles + `
@server.tool()
def coerced() -> Scan: return {"page": "1"}`
	fastMCPFiles = `
from fastmcp import FastMCP
from fastmcp.tools import Tool
from fastmcp.utilities.types import Audio, File, Image
server, result = FastMCP("s"), sys.modules[Tool.__module__].ToolResult
@server.tool
def table(): yield File(data=b"1,2", format="csv", name="sales")` + mcpFiles
)

var (
	mcpFileOutputs = map[string]string{
		"own":    `["Look",<image.png ` + pngFile + `,<a.wav audio/x-wav wav>]`,
		"blocks": `[{"type":"text","text":"Look"},<image.png ` + pngFile + `]`,
		"whole":  `<image.png ` + pngFile,
	}
	sdkFileOutputs = mcpFileOutputsAnd(
		"coerced",
		`{"page":<page.bin application/octet-stream 1>,"copies":[],"folder":"out"}`,
	)
	fastMCPFileOutputs = mcpFileOutputsAnd("table", `[<sales.csv text/csv 1,2>]`)
)

func mcpFileOutputsAnd(function, output string) map[string]string {
	outputs := maps.Clone(mcpFileOutputs)
	outputs[function] = output
	return outputs
}

// frameworkFiles gives, for each framework, a source that marks the tools of file_tools.py, and the outputs of its others.
var frameworkFiles = map[string]struct {
	source  string
	outputs map[string]string
}{
	"MCP 1":     {"from mcp.server.fastmcp import FastMCP as Server, Audio, Image\n" + sdkFiles, sdkFileOutputs},
	"MCP 2":     {"from mcp.server.mcpserver import MCPServer as Server, Audio, Image\n" + sdkFiles, sdkFileOutputs},
	"FastMCP 2": {fastMCPFiles, fastMCPFileOutputs},
	"FastMCP 4": {fastMCPFiles, fastMCPFileOutputs},
	"LangChain": {`
from langchain_core.messages.content import create_image_block
from langchain_core.tools import tool
marked = list(map(tool, TOOLS))
@tool(description="-")
def blocks(): return [create_image_block(base64="YWJj", mime_type="image/gif"), {"type": "image_url", "image_url": "a.png"}]
@tool(description="-", response_format="content_and_artifact")
def both(): return "Look", PNG
@tool(description="-", response_format="content_and_artifact")
def plain(): return "Look", object()`, map[string]string{
		"blocks": `[<image.gif image/gif abc>,{"type":"image_url","image_url":"a.png"}]`,
		"both":   `{"content":"Look","artifact":<artifact.png ` + pngFile + `}`,
		"plain":  `"Look"`,
	}},
	"OpenAI Agents": {`
from agents import ToolOutputFileContent, ToolOutputImage, function_tool
marked = list(map(function_tool, TOOLS))
@function_tool
def own(): return [ToolOutputImage(image_url="data:image/gif;base64,YWJj"), ToolOutputFileContent(file_data="MQ==", filename="a.csv")]`,
		map[string]string{"own": `[<image.gif image/gif abc>,<a.csv text/csv 1>]`}},
	"PydanticAI": {`
from pydantic_ai import BinaryContent, Tool, ToolReturn
def own(): return ToolReturn("Look", content=[BinaryContent(b"abc", media_type="audio/wav")])
marked = list(map(Tool, [*TOOLS, own]))`,
		map[string]string{"own": `{"return_value":"Look","content":[<audio.wav audio/wav abc>]}`}},
}

func testFrameworkFiles(r *rig, name string, packages []string) {
	if name == "smolagents" { // which takes neither models nor most hints
		testSmolagentsFiles(r)
		return
	}
	test, d := frameworkFiles[name], newDisk(r.T)
	push := func(function string) pushed {
		return r.pushAs(executor.DescribeRequest{
			Source: "import sys\nfrom file_tools import PNG, TOOLS, Path, Scan\n" + test.source, Function: function,
			Modules: contracts.Modules{"file_tools.py": r.fixture("file_tools.py")}, Packages: packages,
		})
	}
	join := push("join")
	// A push is slow, and matters only where the framework derives an output schema.
	other := func(function string) pushed {
		if strings.Contains(name, "MCP") && (function == "nested" || function == "blocks") {
			return push(function)
		}
		tool := join
		tool.artifact.Function, tool.artifact.InputSchema, tool.artifact.OutputSchema = function, []byte(
			`{}`,
		), []byte(
			`{}`,
		)
		return tool
	}
	input := fmt.Sprintf(`{"path": %s, "blob": %s, "scan": {"page": {"base64": "/w=="}, "copies": [], "folder": "a"}}`,
		d.upload("a.csv", "1"), d.upload("b", "\xfe"))
	d.expect(d.call(join, input), `<a.txt text/plain 1..>`)
	d.expect(d.call(join, `{"path": {"text": "1"}, "blob": "2", "scan": null}`), `<file.txt text/plain 12>`)
	r.expectFailure(d.call(join, `{"path": "a", "blob": {"base64": "?"}, "scan": null}`),
		contracts.FailInvalidInput, "input['blob'] is not a valid file")

	d.expect(d.call(other("raw"), `{}`), `<file.png `+pngFile)
	d.expect(
		d.call(other("nested"), `{}`),
		`{"page":<page.png `+pngFile+`,"copies":[<a.csv text/csv 1>],"folder":"out"}`,
	)
	d.expect(d.call(other("loose"), `{}`), `{"n":1,"chart":<chart.png `+pngFile+`}`)
	r.expectFailure(d.call(other("missing"), `{}`), contracts.FailInvalidOutput, "output[0] is 'gone'")
	for function, want := range test.outputs {
		d.expect(d.call(other(function), `{}`), want)
	}
}

func testSmolagentsFiles(r *rig) {
	d := newDisk(r.T)
	tool := r.pushAs(executor.DescribeRequest{Packages: newestFrameworks, Source: `
from pathlib import Path
from smolagents import AgentImage, Tool
class Stamp(Tool):
    name, description, output_type = "stamp", "Stamps.", "any"
    inputs = {
        "image": {"type": "image", "description": "The picture."}, "note": {"type": "object", "description": "-"},
        "sound": {"type": "audio", "description": "-", "nullable": True},
    }
    def forward(self, image, note: Path, sound=None):
        return image.size, AgentImage(image.convert("L")), note.read_text(), sound and open(sound).read()`})
	image := d.upload("a.pbm", "P1 2 1 0 1")
	d.expect(d.call(tool, `{"image": `+image+`, "note": {"text": "hi"}, "sound": `+d.upload("a.wav", "la")+`}`),
		`[[2,1],<image.png `+pngFile+`,"hi","la"]`)
	r.expectFailure(d.call(tool, `{"image": {"text": "?"}, "note": "a"}`),
		contracts.FailInvalidInput, "input['image'] is not a valid image")
}

func testFilesInModels(r *rig, packages []string) {
	d := newDisk(r.T)
	tool := r.push(`
from pathlib import Path, PurePosixPath
from pydantic import Base64Bytes, BaseModel, Field, RootModel, computed_field, field_serializer
class Page(BaseModel, extra="allow"):
    scan: bytes = Field(serialization_alias="Scan")
    hidden: bytes = Field(b"h", exclude=True)
    encoded: Base64Bytes | None = b"MQ=="
    hexed: bytes = b"1"
    paths: dict[str, Path] = {}
    name: PurePosixPath = PurePosixPath("a.csv")
    @field_serializer("hexed")
    def as_hex(self, value): return value.hex()
    @computed_field
    def copy_(self) -> bytes: return self.scan
class Book(BaseModel):
    pages: list[Page]
    cover: RootModel[Path]
def run(page: Page) -> Book:
    Path("a.csv").write_text("1")
    page.paths, page.more = {"here": Path("a.csv"), "gone": Path("b"), "outside": Path("/etc/mime.types")}, b"m"
    return Book(pages=[page], cover=Path("a.csv"))`, packages...)
	d.expect(d.call(tool, `{"page": {"scan": `+d.upload("s", "\xff")+`, "encoded": "MQ=="}}`),
		`{"pages":[{"Scan":<s x/given .>,"encoded":"MQ==","hexed":"31",`+
			`"paths":{"here":<a.csv text/csv 1>,"gone":"b","outside":"/etc/mime.types"},"name":"a.csv",`+
			`"more":<more.bin application/octet-stream m>,"copy_":<s x/given .>}],"cover":<a.csv text/csv 1>}`)
}

func testImagesAndFigures(r *rig, packages []string) {
	d := newDisk(r.T)
	tool := r.push(`
import pandas
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image
def run(photo: Image.Image) -> tuple[Axes, Figure, dict[str, Image.Image]]:
    axes = pandas.DataFrame({"n": [1, 2]}).plot(figsize=(2, 1))
    return axes, axes.figure, {mode: photo.convert("L").convert(mode) for mode in ("CMYK", "F")}`, packages...)
	input := `{"photo": ` + d.upload("a.pbm", "P1 2 1 0 1") + `}`
	e := d.call(tool, input)
	d.expect(
		e,
		strings.ReplaceAll(
			`[<figure.png #,<figure.png #,{"CMYK":<CMYK.png #,"F":<F.tiff image/tiff II*.>}]`,
			"#",
			pngFile,
		),
	)
	r.expectOutput(d.call(tool, input), string(e.Result.Output))
	if files := contracts.FindFiles(e.Result.Output); len(files) > 0 {
		if chart, err := png.Decode(bytes.NewReader(d.read(files[0]))); err != nil || chart.Bounds().Dx() != 200 {
			r.Errorf("the chart is not 200 pixels wide: %v", err)
		}
	}

	tool = r.push(`
import matplotlib.pyplot as plt
from PIL import Image
def run(code: str):
    return eval(code, {"plt": plt, "image": Image.new("RGBA", (2, 2)), "figure": plt.subplots(figsize=(1, 1))[0]})`,
		packages...)
	input = code(`{"t.JPG": image, "t.pdf": image, "c.svg": figure, "c.pdf": figure}`)
	e = d.call(tool, input)
	d.expect(e, `{"t.JPG":<t.JPG image/jpeg ....>,"t.pdf":<t.pdf application/pdf %PDF>,`+
		`"c.svg":<c.svg image/svg+xml <?xm>,"c.pdf":<c.pdf application/pdf %PDF>}`)
	r.expectOutput(d.call(tool, input), string(e.Result.Output))
	for result, says := range map[string]string{
		`{"t.svg": image}`:  "cannot be saved as .svg",
		`{"c.csv": figure}`: "cannot be saved as .csv",
		`plt`:               "plt.gcf()",
		`plt.plot([1])`:     "plt.gcf()",
	} {
		r.expectFailure(d.call(tool, code(result)), contracts.FailInvalidOutput, says)
	}
}
