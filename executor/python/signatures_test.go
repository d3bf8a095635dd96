package python_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/strictjson"
	"github.com/qilbee-tools/platform/executor"
)

// expectProperties compares the properties of the input schema.
func (p pushed) expectProperties(want string) {
	p.Helper()
	var got struct{ Properties json.RawMessage }
	if err := json.Unmarshal(p.artifact.InputSchema, &got); err != nil {
		p.Fatal(err)
	}
	if !strictjson.Equal(got.Properties, []byte(want), 0) {
		p.Errorf("the properties are %s, want %s", got.Properties, want)
	}
}

func TestDescribeReadsDocstrings(t *testing.T) {
	for style, test := range map[string]struct{ parameters, rest string }{
		"Google": {
			"Args:\n    city (str): Where: a name,\n        in English.\n    days: How long.\n    unit: Loses.\n\n",
			"Returns:\n    Degrees.",
		},
		"NumPy": {
			"Parameters\n----------\ncity : str\n    Where: a name,\n    in English.\ndays : int, optional\n    How long.\n\n",
			"Returns\n-------\nfloat",
		},
		"Sphinx": {
			":param str city: Where: a name,\n    in English.\n:param days: How long.\n:type days: int\n",
			":returns: Degrees.",
		},
	} {
		t.Run(style, func(t *testing.T) {
			t.Parallel()
			tool := newRig(t, bestAvailable).push(fmt.Sprintf(`from typing import Annotated
def run(city: str, days: int, unit: Annotated[str, "Wins."] | None):
    %q`, "Forecasts.\n\n"+test.parameters+test.rest))
			tool.expectProperties(`{"city": {"type": "string", "description": "Where: a name, in English."},
				"days": {"type": "integer", "description": "How long."},
				"unit": {"anyOf": [{"type": "string"}, {"type": "null"}], "description": "Wins."}}`)
			if got := tool.artifact.Description; got != "Forecasts.\n\n"+test.rest {
				t.Errorf("the description is %q", got)
			}
		})
	}
}

func TestDescribeReadsFieldsAndSaysWhatItCannotBuild(t *testing.T) {
	tool := newRig(t, bestAvailable).push(richTypes + `
@dataclass
class Size:
    """A size.

    Attributes:
        wide: Across.
    """
    wide: int
    high: int = field(metadata={"description": "Up."})
class Tag(TypedDict):
    name: Annotated[str, "Short."]
class Client: pass
def run(size: Size, tag: Tag, client: Annotated[Client, "Who."], late: "Absent", odd: Annotated[int, Client()], *rest): pass`)
	tool.expectProperties(`{
		"size": {"type": "object", "required": ["wide", "high"], "additionalProperties": false, "properties": {
			"wide": {"type": "integer", "description": "Across."}, "high": {"type": "integer", "description": "Up."}}},
		"tag": {"type": "object", "required": ["name"], "additionalProperties": false,
			"properties": {"name": {"type": "string", "description": "Short."}}},
		"client": {"description": "Who. The tool gets this as plain JSON, not checked or converted to Client."},
		"late": {"description": "The tool gets this as plain JSON, not checked or converted to Absent."},
		"odd": {"type": "integer", "description": "Its marker Client is not applied."}}`)
	if got := string(tool.artifact.InputSchema); !strings.Contains(got, "*rest is always empty") {
		t.Errorf("the schema is silent about *rest: %s", got)
	}
}

func TestArgumentsHintedAsIntArriveAsInts(t *testing.T) {
	for _, test := range []struct{ hint, sent, built string }{
		{": int", `1.0`, "1"},
		{"", `1.0`, "1.0"},
		{": float", `1.0`, "1.0"},
		{": int | float", `1.0`, "1.0"},
		{": int", `9007199254740993.0`, "9007199254740993"},
		{": dict[str, list[int | None]]", `{"a": [1e2, null]}`, "{'a': [100, None]}"},
		{": Iterable[Literal[1, 2]]", `[2.0]`, "[2]"},
		{": Box[int]", `{"item": 3.0}`, "Box(item=3)"},
	} {
		t.Run(test.hint, func(t *testing.T) {
			t.Parallel()
			tool := newRig(t, bestAvailable).push(richTypes + "def run(v" + test.hint + "): return repr(v)")
			tool.expectOutput(tool.call(`{"v": `+test.sent+`}`), `"`+test.built+`"`)
		})
	}
}

const wrappers = `from __future__ import annotations
import dataclasses, functools, typing
from decimal import Decimal
def logged(function):
    def wrapper(*args, **kwargs):
        print(args, kwargs.get("qty"))
        return function(*args, **kwargs)
    return wrapper
def by_position(function):
    def wrapper(*args): return function(*args)
    return wrapper
def named(function):
    def wrapper(price, qty): return function(price, qty)
    return wrapper
def injecting(function):
    def wrapper(*args, **kwargs):
        kwargs["qty"] = 3
        return function(*args, **kwargs)
    return wrapper
def connected(function):
    def wrapper(*args, **kwargs): return function("db", *args, user="me", **kwargs)
    return wrapper
class Logged:
    def __init__(self, function): self.function = function
    def __call__(self, *args, **kwargs): return self.function(*args, **kwargs)
class Till:
    def __call__(self, price: Decimal, qty: int):
        "Totals."
        return price * qty
def total(price: Decimal, qty: int):
    "Totals."
    return price * qty
`

func TestArgumentsAreBuiltBelowWrappers(t *testing.T) {
	for _, wrapped := range []string{
		"logged(total)", "Logged(by_position(total))", "functools.lru_cache(logged(total))", "Till()", "Till().__call__",
		"functools.partial(logged(total), qty=1)", "functools.singledispatch(total)",
	} {
		t.Run(wrapped, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, bestAvailable)
			source := wrappers + "run = " + wrapped
			got, err := r.describe(source, "run")
			if err != nil || got.Description != "Totals." || !strings.Contains(string(got.InputSchema), `"price"`) {
				t.Errorf("got %s, %v", got.Signature, err)
			}
			r.expectOutput(r.start(t.Context(), source, `{"price": "1.10", "qty": 3}`), `"3.30"`)
		})
	}
}

func TestArgumentsThatADecoratorSuppliesAreNotAskedFor(t *testing.T) {
	const query = "def query(db, price: Decimal, *, user): return db, price * 3, user\n"
	for _, wrapped := range []string{"connected(query)", "functools.wraps(query)(connected(query))"} {
		tool := newRig(t, bestAvailable).push(wrappers + query + "run = " + wrapped)
		tool.expectProperties(`{"price": {"anyOf": [{"type": "string"}, {"type": "number"}]}}`)
		tool.expectOutput(tool.call(`{"price": "1.10"}`), `["db","3.30","me"]`)
	}
}

func TestDescribeRefusesOnlyWhatCannotWork(t *testing.T) {
	r := newRig(t, bestAvailable)
	for source, says := range map[string]string{
		"@injecting\ndef run(price: Decimal, qty: int): pass": "price would arrive as plain JSON; put @functools.wraps",
		"@named\ndef run(price: Decimal, qty: int): pass":     "price would arrive as plain JSON; put @functools.wraps",
		"def run(key: typing.Callable[[int], int]): pass":     "key is a Callable",
		"def run(tags: list = dataclasses.field()): pass":     "give a plain default",
	} {
		_, err := r.describe(wrappers+source, "run")
		if !errors.Is(err, contracts.InvalidSource) || !strings.Contains(err.Error(), says) {
			t.Errorf("%q: got %v, want %q", source, err, says)
		}
	}
	tool := r.push(
		wrappers + "@injecting\ndef run(price: float, qty: int, key: typing.Callable = abs): return key(price * qty)",
	)
	r.expectOutput(tool.call(`{"price": -2}`), `6`)
	if got := string(tool.artifact.InputSchema); !strings.Contains(got, "A decorator hides") {
		t.Errorf("the schema is silent about the decorator: %s", got)
	}
}

func TestArgumentsAreNotBlamedForTheToolsFaults(t *testing.T) {
	r := newRig(t, bestAvailable)
	tool := r.push(richTypes + `@dataclass
class Faulty:
    code: str = "misspelt"
    def __post_init__(self): exec(self.code)
def run(day: date, faulty: Faulty = None): date(2024, 2, 30)`)
	r.expectFailure(tool.call(`{"day": "2024-01-02"}`), contracts.FailException, "ValueError")
	r.expectFailure(tool.call(`{"day": "2024-01-02", "faulty": {}}`), contracts.FailException, "NameError")
	for code, want := range map[string]contracts.FailureCode{
		"1 / 0": contracts.FailException, "len(5)": contracts.FailException, "int('x')": contracts.FailInvalidInput,
	} {
		r.expectFailure(tool.call(`{"day": "2024-01-02", "faulty": {"code": "`+code+`"}}`), want, "Error")
	}
}

func TestAMoveTakesWhatAPushNowRefuses(t *testing.T) {
	r := newRig(t, bestAvailable)
	request := executor.DescribeRequest{Source: "import typing\ndef f(key: typing.Callable): pass", Function: "f"}
	if _, err := r.describeAs(request); !errors.Is(err, contracts.InvalidSource) {
		t.Errorf("a push got %v", err)
	}
	request.LoadOnly = true
	if _, err := r.describeAs(request); err != nil {
		t.Errorf("a move got %v", err)
	}
	request.Function = "gone"
	if _, err := r.describeAs(request); !errors.Is(err, contracts.InvalidSource) {
		t.Errorf("a move of a function that is not there got %v", err)
	}
}

func TestPydanticFieldsAndValidators(t *testing.T) {
	r := withPyPI(t)
	const header = `from decimal import Decimal
from typing import Annotated, TypedDict
from pydantic import *
from typing_extensions import Doc
Doubled = Annotated[int, AfterValidator(lambda n: n * 2)]
`
	tool := r.push(header+`
def run(amount: Annotated[float, Field(gt=0, le=500, description="Euros")], payer: str = Field(..., alias="from"),
        tries: int = Field(5, ge=0), tags: list[Annotated[str, Doc("One word")]] = Field(default_factory=list)):
    return amount, payer, tries, tags`, "pydantic>=2,<3")
	tool.expectProperties(`{"amount": {"type": "number", "exclusiveMinimum": 0, "maximum": 500, "description": "Euros"},
		"from": {"type": "string"}, "tries": {"type": "integer", "minimum": 0, "default": 5},
		"tags": {"type": "array", "items": {"type": "string", "description": "One word"}}}`)
	for _, input := range []string{`{"amount": -99999, "from": "a"}`, `{"amount": 1}`} {
		if err := tool.admit(input); !errors.Is(err, contracts.InvalidInput) {
			t.Errorf("%s gave %v", input, err)
		}
	}
	r.expectOutput(tool.call(`{"amount": 3, "from": "a"}`), `[3,"a",5,[]]`)

	// A runtime move keeps a tool's schema, which may have neither bounds nor aliases.
	tool.artifact.InputSchema = []byte(`{}`)
	r.expectOutput(tool.call(`{"amount": 3, "payer": "a"}`), `[3,"a",5,[]]`)
	r.expectFailure(tool.call(`{"amount": -99999, "payer": "a"}`), contracts.FailInvalidInput, "input['amount']")

	tool = r.push(header+`
class Span(TypedDict):
    start: Doubled
    end: int
def ordered(span):
    assert span["start"] <= span["end"], "it ends too soon"
    return span
def run(url: HttpUrl = None, price: condecimal(gt=0) = None, deep: dict[str, list[Doubled]] = None,
        word: Annotated[str, StringConstraints(to_lower=True), WrapValidator(lambda v, inner: inner(v) + "!")] = None,
        span: Annotated[Span, AfterValidator(ordered)] = None):
    return url, price, deep, word, span`, "pydantic>=2,<3")
	r.expectOutput(
		tool.call(
			`{"url": "https://a.example", "price": 1.10, "deep": {"a": [1.0]}, "word": "Hi", "span": {"start": 1, "end": 2}}`,
		),
		`["https://a.example/","1.10",{"a":[2]},"hi!",{"start":2,"end":2}]`,
	)
	for input, says := range map[string]string{
		`{"url": "nowhere"}`:               "input['url'] is not a valid ",
		`{"price": "-1"}`:                  "input['price'] is not a valid Decimal: Input should be greater than 0",
		`{"span": {"start": 2, "end": 3}}`: "it ends too soon",
	} {
		r.expectFailure(tool.call(input), contracts.FailInvalidInput, says)
	}

	tool = r.push(header+`import datetime, pydantic.dataclasses
@pydantic.dataclasses.dataclass
class Box:
    n: Doubled
@validate_call
def unbox(box: Box): return box.n
def run(n: Annotated[int, Field(alias="N", gt=0)] = 1, limit: Annotated[int | str, Field(gt=0)] = 1,
        day: datetime.date = Field("2024-01-02", validate_default=True), **others):
    return n, limit, day.day`, "pydantic>=2,<3")
	r.expectOutput(tool.call(`{"limit": "all"}`), `[1,"all",2]`)
	r.expectFailure(tool.call(`{"n": -5}`), contracts.FailInvalidInput, "greater than 0")
	r.expectFailure(tool.call(`{"N": 1, "n": 5}`), contracts.FailInvalidInput, "the same parameter")
	tool.artifact.Function, tool.artifact.InputSchema = "unbox", []byte(`{}`)
	r.expectOutput(tool.call(`{"box": {"n": 1}}`), `2`)

	for _, prefix := range []string{"", "async "} {
		tool = r.push(header+"@validate_call(validate_return=True)\n"+prefix+
			`def run(n: Doubled, url: HttpUrl = None, step: int = Field(1, ge=0, alias="by")) -> int:
    return TypeAdapter(int).validate_python("body") if n == 0 else "result" if n < 0 else n + step`, "pydantic>=2,<3")
		r.expectOutput(tool.call(`{"n": 2, "by": 3}`), `7`)
		r.expectFailure(tool.call(`{"n": 0}`), contracts.FailException, "'body'")
		r.expectFailure(tool.call(`{"n": -1}`), contracts.FailException, "'result'")
		r.expectFailure(tool.call(`{"n": 2, "url": "nowhere"}`), contracts.FailInvalidInput, "url: Input should be")
		tool.artifact.InputSchema = []byte(`{}`)
		e := tool.call(`{"n": 2, "by": -1}`)
		r.expectFailure(e, contracts.FailInvalidInput, "by: Input should be greater")
		if e.Result.Error != nil && !slices.Contains(e.Result.Error.Exception, "ValidationError") {
			t.Errorf("a case could not expect a ValidationError: %v", e.Result.Error.Exception)
		}
	}
}

func TestAnnotatedTypesNeedNoPydantic(t *testing.T) {
	r := withPyPI(t)
	tool := r.push(richTypes+`from annotated_types import Ge, Gt, Interval, Len, Predicate
def run(sizes: Annotated[list[Annotated[int, Interval(ge=1, lt=5)]], Len(1, 2)] = None,
        day: Annotated[date, Gt(date(2020, 1, 1))] = None, price: Annotated[Decimal, Ge(0.1)] = None,
        word: Annotated[str, Predicate(str.islower)] = None): return sizes, day, price, word`, "annotated-types")
	r.expectOutput(
		tool.call(`{"sizes": [1.0], "day": "2020-01-02", "price": "0.1", "word": "a"}`), `[[1],"2020-01-02","0.1","a"]`,
	)
	for _, input := range []string{`{"sizes": []}`, `{"sizes": [5]}`, `{"sizes": [1, 1, 1]}`, `{"price": 0}`} {
		if tool.admit(input) == nil {
			t.Errorf("%s was admitted", input)
		}
	}
	r.expectFailure(tool.call(`{"day": "2020-01-01"}`), contracts.FailInvalidInput, "must be greater than 2020-01-01")
	r.expectFailure(tool.call(`{"word": "A"}`), contracts.FailInvalidInput, "must pass islower")
}

func TestTablesAsResults(t *testing.T) {
	r := withPyPI(t)
	r.profile.Limits.MemoryBytes = 2 << 30
	tool := r.push(`import pandas as pd, polars as pl, pyarrow as pa
frame = pd.DataFrame({"k": ["a", "b"], "n": [1, 2], "x": [1.5, None], "t": pd.to_datetime(["2020-01-02", None])})
def run(expression: str): return eval(expression)`, "pandas", "polars", "pyarrow")
	call := func(expression string) string { return fmt.Sprintf(`{"expression": %q}`, expression) }
	r.expectOutput(
		tool.call(
			call(`frame, frame[frame.n > 1][["n"]], frame.set_index("k")[["n"]], frame.x, frame.groupby("k").n.sum(), `+
				`pd.NaT, pd.NA, pd.Timedelta(1), pl.DataFrame({"a": [1]}), pl.Series([1, None]), pa.table({"a": [2]})`),
		),
		`[[{"k":"a","n":1,"x":1.5,"t":"2020-01-02T00:00:00"},{"k":"b","n":2,"x":null,"t":null}],[{"index":1,"n":2}],`+
			`[{"k":"a","n":1},{"k":"b","n":2}],[1.5,null],{"a":1,"b":2},null,null,"PT0.000000001S",[{"a":1}],[1,null],[{"a":2}]]`,
	)
	for expression, says := range map[string]string{
		`[frame[["n", "n"]]]`:                                           "output[0] has two columns named 'n', which JSON cannot hold: rename",
		`frame.groupby("k").agg({"n": ["sum", "max"]})`:                 "flatten them",
		`pa.table([[1], [2]], names=["a", "a"])`:                        "rename_columns",
		`pl.Series([1]).cast(pl.Datetime("ns"))`:                        "has nanoseconds",
		`pl.Series([[1]]).cast(pl.List(pl.Time))`:                       "has nanoseconds",
		`pl.Series([1]).cast(pl.Datetime("ns")).to_frame().to_struct()`: "has nanoseconds",
		`frame[frame.n > 1].k`:                                          "return .tolist()",
	} {
		r.expectFailure(tool.call(call(expression)), contracts.FailInvalidOutput, says)
	}
}

func TestArgumentsAreBuiltBelowADecoratorFromAnotherModule(t *testing.T) {
	r := newRig(t, bestAvailable)
	tool := pushed{r, contracts.Manifest{
		Tool: "tool", Modules: contracts.Modules{"helpers.py": wrappers},
		Source:    "import helpers\nrun = helpers.logged(helpers.total)",
		Signature: contracts.Signature{Function: "run", InputSchema: []byte(`{}`), OutputSchema: []byte(`{}`)},
	}}
	r.expectOutput(tool.call(`{"price": "1.10", "qty": 3}`), `"3.30"`)
}

func TestCommandLineProgramsAreNotFunctions(t *testing.T) {
	r := withPyPI(t)
	for _, source := range []string{
		"import click\n@click.command()\ndef run(): pass",
		"import typer\ndef run(count: int = typer.Option(3)): pass",
	} {
		_, err := r.python.Describe(t.Context(), executor.DescribeRequest{
			Tool: "tool", Source: source, Function: "run", Profile: r.profile, Packages: []string{"click", "typer"},
		})
		if !errors.Is(err, contracts.InvalidSource) || !strings.Contains(err.Error(), "--command") {
			t.Errorf("%q: got %v", source, err)
		}
	}
}
