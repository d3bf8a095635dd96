package python_test

import (
	"bytes"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/schema"
	"github.com/qilbee-tools/platform/contracts/strictjson"
	"github.com/qilbee-tools/platform/executor"
)

const richTypes = `
import collections, enum, os
from dataclasses import InitVar, dataclass, field
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path
from typing import *
from uuid import UUID
T = TypeVar("T")
Day = NewType("Day", date)
Days = Union[date, List["Days"]]
class Color(enum.Enum):
    RED = "red"
    ONE = 1
class Access(enum.Flag):
    READ = 1
    WRITE = 2
@dataclass
class Line:
    price: Decimal
    tags: set[str] = field(default_factory=set)
    def __post_init__(self):
        if self.price < 0: raise ValueError("negative price")
@dataclass
class Node:
    on: date
    next: Optional["Node"] = None
@dataclass
class Box(Generic[T]):
    item: T
@dataclass
class Scaled:
    factor: InitVar[Decimal]
    size: Decimal = field(init=False)
    def __post_init__(self, factor): self.size = factor * 2
class Dated(TypedDict):
    on: date
class Event(Dated, total=False):
    color: Color
class Point(NamedTuple):
    x: Decimal
    y: int = 0
`

// pushed is a tool as a push would store it.
type pushed struct {
	*rig
	artifact contracts.Manifest
}

func (r *rig) push(source string, packages ...string) pushed {
	r.Helper()
	described, err := r.python.Describe(
		r.Context(), executor.DescribeRequest{Tool: "tool", Source: source, Profile: r.profile, Packages: packages},
	)
	if err != nil {
		r.Fatal(err)
	}
	return pushed{
		r,
		contracts.Manifest{Tool: "tool", Source: source, Signature: described.Signature, Packages: described.Packages},
	}
}

func (p pushed) admit(input string) error {
	p.Helper()
	compiled, err := schema.Compile("the input schema", p.artifact.InputSchema)
	if err != nil {
		p.Fatal(err)
	}
	return compiled.Validate("the input", []byte(input))
}

// call holds the input and the output to the schemas that were derived.
func (p pushed) call(input string) executor.Execution {
	p.Helper()
	if err := p.admit(input); err != nil {
		p.Fatal(err)
	}
	e, err := p.python.Call(p.Context(), executor.Call{Artifact: p.artifact, Profile: p.profile, Input: []byte(input)})
	if err != nil {
		p.Fatal(err)
	}
	return e
}

func TestArgumentsAreBuiltAndConvertBack(t *testing.T) {
	const id = "12345678-1234-5678-1234-567812345678"
	for _, test := range []struct{ hint, sent, built, back string }{
		{"list[Line]", `[{"price": 1.10, "tags": ["a"]}]`, "[Line(price=Decimal('1.10'), tags={'a'})]", `[{"price":"1.10","tags":["a"]}]`},
		{"Decimal", `0.123456789012345678901234567890`, "Decimal('0.123456789012345678901234567890')", `"0.123456789012345678901234567890"`},
		{"tuple[Decimal, float, Any, int]", `[0.1, 3.0, 1.50, 2.0]`, "(Decimal('0.1'), 3.0, 1.5, 2)", `["0.1",3.0,1.5,2]`},
		{"Node", `{"on": "2024-01-02", "next": {"on": "2024-01-03"}}`, "Node(on=datetime.date(2024, 1, 2), next=Node(on=datetime.date(2024, 1, 3), next=None))", `{"on":"2024-01-02","next":{"on":"2024-01-03","next":null}}`},
		{"Box[Color]", `{"item": 1}`, "Box(item=<Color.ONE: 1>)", `{"item":1}`},
		{"Scaled", `{"factor": 2}`, "Scaled(size=Decimal('4'))", `{"size":"4"}`},
		{"Event", `{"color": "red", "on": "2024-01-02"}`, "{'color': <Color.RED: 'red'>, 'on': datetime.date(2024, 1, 2)}", `{"color":"red","on":"2024-01-02"}`},
		{"list[Point]", `[{"x": 1}, ["2", 3]]`, "[Point(x=Decimal('1'), y=0), Point(x=Decimal('2'), y=3)]", `[["1",0],["2",3]]`},
		{"Literal[Color.RED, 2]", `"red"`, "<Color.RED: 'red'>", `"red"`},
		{"datetime", `"2024-01-02T03:04:05.5Z"`, "datetime.datetime(2024, 1, 2, 3, 4, 5, 500000, tzinfo=datetime.timezone.utc)", `"2024-01-02T03:04:05.500000+00:00"`},
		{"Annotated[Optional[time], 'doc']", `"03:04"`, "datetime.time(3, 4)", `"03:04:00"`},
		{"list[timedelta]", `["P1DT2H", -90.5, 0]`, "[datetime.timedelta(days=1, seconds=7200), datetime.timedelta(days=-1, seconds=86309, microseconds=500000), datetime.timedelta(0)]", `["P1DT2H","-PT1M30.5S","PT0S"]`},
		{"dict[UUID, Day]", `{"` + id + `": "2024-01-02"}`, "{UUID('" + id + "'): datetime.date(2024, 1, 2)}", `{"` + id + `":"2024-01-02"}`},
		{"dict[int, dict[Color, bool]]", `{"7": {"1": true, "red": false}}`, "{7: {<Color.ONE: 1>: True, <Color.RED: 'red'>: False}}", `{"7":{"1":true,"red":false}}`},
		{"frozenset[int]", `[2, 1, 2]`, "frozenset({1, 2})", `[1,2]`},
		{"list[date | str | Line]", `["2024-01-02", "soon", {"price": "1"}]`, "[datetime.date(2024, 1, 2), 'soon', Line(price=Decimal('1'), tags=set())]", `["2024-01-02","soon",{"price":"1","tags":[]}]`},
		{"Days", `[[["2024-01-02"]]]`, "[[[datetime.date(2024, 1, 2)]]]", `[[["2024-01-02"]]]`},
		{"Iterable[tuple[int, ...]]", `[[1, 2]]`, "[(1, 2)]", `[[1,2]]`},
	} {
		for _, header := range []string{"", "from __future__ import annotations"} {
			t.Run(test.hint+header, func(t *testing.T) {
				t.Parallel()
				r := newRig(t, bestAvailable)
				tool := r.push(
					header + richTypes + "def run(v: " + test.hint + ") -> tuple[str, " + test.hint + "]: return repr(v), v",
				)
				r.expectOutput(tool.call(`{"v": `+test.sent+`}`), `["`+test.built+`",`+test.back+`]`)
			})
		}
	}
}

func TestEveryKindOfParameterIsBuilt(t *testing.T) {
	for name, test := range map[string]struct{ source, input, want string }{
		"positional, default of None, and others": {
			richTypes + "def run(a: date, /, b: date = None, **more: Access): return a.day, b, Access.WRITE in more['c']",
			`{"a": "2024-01-02", "b": null, "c": 3}`, `[2,null,true]`,
		},
		"decorated": {richTypes + "import functools\n@functools.cache\ndef run(a: date): return a.day", `{"a": "2024-01-02"}`, `2`},
		"imported for type checkers": {
			"from __future__ import annotations\nimport typing\nif typing.TYPE_CHECKING:\n    from datetime import date\ndef run(a: date, b: Unknown): return a.day, b",
			`{"a": "2024-01-02", "b": 1.0}`, `[2,1.0]`,
		},
		"plain hints load nothing": {
			"from __future__ import annotations\nimport sys\ndef run(a: dict[str, list[float]] | None, b): return [m for m in ('decimal', 'datetime', 'qilbee_models', 'qilbee_files') if m in sys.modules]",
			`{"a": {}, "b": 1}`, `[]`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, bestAvailable)
			r.expectOutput(r.push(test.source).call(test.input), test.want)
		})
	}
}

func TestArgumentsThatCannotBeBuilt(t *testing.T) {
	for _, test := range []struct{ hint, sent, says string }{
		{"list[Node | None]", `[null, {"on": "2024-02-30"}]`, "input['v'][1]['on'] is not a valid date: got '2024-02-30'"},
		{"Decimal", `"1,5"`, "input['v'] is not a valid Decimal: got '1,5'"},
		{"Decimal", `"NaN"`, "it must be finite"},
		{"UUID", `"7"`, "input['v'] is not a valid UUID"},
		{"timedelta", `"P1M"`, "without years or months"},
		{"Line", `{"price": -1}`, "input['v'] is not a valid Line: ValueError: negative price"},
		{"dict[int, str]", `{"x": ""}`, "the key 'x' is not a valid int"},
		{"dict[Decimal, str]", `{"1": "", "1.0": ""}`, "the same Decimal as an earlier one"},
		{"set", `[[]]`, "input['v'] is not a valid set: "},
		{"bytes", `{"base64": "a?"}`, "input['v'] is not a valid file: its base64 cannot be read"},
		{"Path", `{"name": "a\u0000", "text": ""}`, "it cannot be saved as"},
	} {
		t.Run(test.hint, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, bestAvailable)
			r.expectFailure(
				r.push(richTypes+"def run(v: "+test.hint+"): pass").call(`{"v": `+test.sent+`}`),
				contracts.FailInvalidInput, test.says,
			)
		})
	}
}

func TestRichSchemasRefuseWhatDoesNotFit(t *testing.T) {
	tool := newRig(t, bestAvailable).push(
		richTypes + "def run(line: Line = None, event: Event = None, point: Point = None, color: Color = Color.RED, file: Path = None): pass",
	)
	for _, input := range []string{
		`{"line": {}}`, `{"line": {"price": true}}`, `{"line": {"price": 1, "cost": 1}}`, `{"event": {"color": "red"}}`, `{"point": []}`,
		`{"point": [1, 2, 3]}`, `{"color": "RED"}`, `{"file": {"name": "a"}}`, `{"file": {"text": "", "base64": ""}}`,
	} {
		if tool.admit(input) == nil {
			t.Errorf("%s was admitted", input)
		}
	}
}

func TestInputAndOutputSchemasDiffer(t *testing.T) {
	got := newRig(
		t,
		bestAvailable,
	).push(
		richTypes + "def run(line: Line, color: Color = Color.RED) -> tuple[Line, Node]: pass",
	).artifact
	const tags = `"tags": {"type": "array", "items": {"type": "string"}}`
	const input = `{"type": "object", "required": ["line"], "additionalProperties": false, "properties": {
		"line": {"type": "object", "required": ["price"], "additionalProperties": false,
			"properties": {"price": {"anyOf": [{"type": "string"}, {"type": "number"}]}, ` + tags + `}},
		"color": {"enum": ["red", 1], "default": "red"}}}`
	const output = `{"type": "array", "minItems": 2, "maxItems": 2, "prefixItems": [
		{"type": "object", "required": ["price", "tags"], "properties": {"price": {"type": "string"}, ` + tags + `}},
		{"type": "object", "required": ["on", "next"], "properties": {"on": {"type": "string", "format": "date"}, "next": {}}}]}`
	if !strictjson.Equal(got.InputSchema, []byte(input), 0) || !strictjson.Equal(got.OutputSchema, []byte(output), 0) {
		t.Errorf("got %s\nand %s", got.InputSchema, got.OutputSchema)
	}
}

func TestRichResults(t *testing.T) {
	for _, test := range []struct{ result, want, refusal string }{
		{`{"b", 10, 9.5, None, True, (1, "a"), (1, 2), "a", frozenset({3, 2})}`, `[null,true,9.5,10,"a","b",[1,2],[1,"a"],[2,3]]`, ""},
		{`{Decimal(10), Decimal(9)}`, `["9","10"]`, ""},
		{`{"b": 0, "a": 0}.keys()`, `["b","a"]`, ""},
		{`{date(2024, 1, 2): Access.READ | Access.WRITE, Decimal("1.0"): Color.RED}`, `{"2024-01-02":3,"1.0":"red"}`, ""},
		{`[Box(Path("a"))]`, "", "output[0]['item'] is 'a', which does not exist"},
		{`{"a": {1j}}`, "", "output['a'][0] is of type complex"},
		{`Line`, "", "output is of type type"},
		{`{Point(1): 0}`, "", "has a key of type Point"},
		{`[Decimal("inf")]`, "", "output[0] is the Decimal Infinity"},
	} {
		t.Run(test.result, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, bestAvailable)
			if e := r.start(t.Context(), richTypes+"def run(): return "+test.result, `{}`); test.refusal == "" {
				r.expectOutput(e, test.want)
			} else {
				r.expectFailure(e, contracts.FailInvalidOutput, test.refusal)
			}
		})
	}
}

func TestFileArguments(t *testing.T) {
	r := newRig(t, bestAvailable)
	tool := r.push(richTypes + `def run(paths: list[Path], blobs: list[bytes | None], named: os.PathLike[str]):
    return [(str(p), p.read_text()) for p in paths], [b and b.hex() for b in blobs], repr(named)`)
	e := tool.call(`{"named": "a/b", "blobs": [{"name": "x", "base64": "AP8="}, {"text": "é"}, "é", null], "paths": [
		{"name": "a.csv", "base64": "MQ=="}, {"name": "a.csv", "text": "2"}, {"name": "../../b", "text": "3"},
		{"name": "C:\\data\\c", "text": "4"}, {"name": "..", "text": "5"}, {"text": ""}]}`)
	r.expectOutput(
		e,
		`[[["/tmp/files/1/a.csv","1"],["/tmp/files/2/a.csv","2"],["/tmp/files/3/b","3"],["/tmp/files/4/c","4"],`+
			`["/tmp/files/5/file","5"],["/tmp/files/6/file",""]],["00ff","c3a9","c3a9",null],"PosixPath('a/b')"]`,
	)
}

func TestInvoiceExamplePassesItsCases(t *testing.T) {
	read := func(name string) []byte {
		content, err := os.ReadFile("../../docs/examples/invoice/" + name)
		if err != nil {
			t.Fatal(err)
		}
		return content
	}
	r := newRig(t, bestAvailable)
	tool := r.push(string(read("invoice.py")))
	for line := range bytes.Lines(read("invoice.cases.jsonl")) {
		var c contracts.Case
		if err := strictjson.Unmarshal(line, &c); err != nil {
			t.Fatal(err)
		}
		got := tool.call(string(c.Input)).Result
		raised := got.Error != nil && slices.Contains(got.Error.Exception, c.Raises)
		if !raised && (got.Error != nil || !strictjson.Equal(got.Output, c.Expected, 0)) {
			t.Errorf("%s gave %s, %+v", strings.TrimSpace(string(line)), got.Output, got.Error)
		}
	}
}
