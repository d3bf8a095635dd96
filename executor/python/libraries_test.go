package python_test

import (
	"strings"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor/builtin"
	"github.com/qilbee-tools/platform/executor/packages"
	"github.com/qilbee-tools/platform/executor/packages/packagestest"
	"github.com/qilbee-tools/platform/executor/python"
	"github.com/qilbee-tools/platform/executor/worker"
)

// withPyPI is for tests of the real libraries, whose behaviour no stand-in would prove.
func withPyPI(t *testing.T) *rig {
	t.Helper()
	if testing.Short() {
		t.Skip("downloads packages")
	}
	t.Parallel()
	return newRig(t, func() (*worker.Sandboxed, error) {
		store := packages.Config{Dir: t.TempDir(), UV: packagestest.UV(t)}
		config := python.Config{Interpreter: *interpreter, Packages: store}
		return builtin.Python(t.Context(), builtin.Config{Python: config})
	})
}

func TestPydanticModels(t *testing.T) {
	r := withPyPI(t)
	tool := r.push(`
from datetime import date
from decimal import Decimal
from pathlib import Path
from typing import Literal
from pydantic import BaseModel, ConfigDict, Field, RootModel, computed_field
from typing_extensions import NotRequired, TypedDict
class Cash(BaseModel):
    kind: Literal["cash"]
class Card(BaseModel):
    kind: Literal["card"]
    title: str = Field(pattern=r"^\w+$")
    digits: str = Field("0000", pattern=r"^[0-9]{4}$")
class Order(BaseModel):
    model_config = ConfigDict(strict=True)
    on: date
    unit_price: Decimal = Field(alias="unitPrice", gt=0)
    paid: Cash | Card = Field(discriminator="kind")
    parts: list["Order"] = []
    scan: Path | None = Field(None, exclude=True)
    @computed_field
    def scanned(self) -> str: return self.scan.read_text() if self.scan else ""
class Extra(TypedDict):
    days: "NotRequired[RootModel[list[date]]]"
def run(order: Order, extra: Extra) -> tuple[Order, list[int]]:
    return order, [day.day for day in extra["days"].root] if extra else []
`, "pydantic>=2,<3")
	order := func(on, rest string) string {
		return `{"extra": {}, "order": {"on": "` + on + `", "unitPrice": 1, ` + rest + `}}`
	}
	r.expectOutput(
		tool.call(
			`{"extra": {"days": ["2024-01-09"]}, "order": {"on": "2024-01-02", "unitPrice": 1.10, "scan": {"text": "hi"},
		"paid": {"kind": "card", "title": "é"}, "parts": [{"on": "2024-01-03", "unitPrice": 0.12345678901234567890123, "paid": {"kind": "cash"}}]}}`,
		),
		`[{"on":"2024-01-02","unitPrice":"1.10","paid":{"kind":"card","title":"é","digits":"0000"},"parts":[`+
			`{"on":"2024-01-03","unitPrice":"0.12345678901234567890123","paid":{"kind":"cash"},"parts":[],"scanned":""}],"scanned":"hi"},[9]]`,
	)
	r.expectFailure(
		tool.call(order("2024-02-30", `"paid": {"kind": "cash"}`)), contracts.FailInvalidInput,
		"input['order'] is not a valid Order: on: ",
	)
	if err := tool.admit(order("2024-01-02", `"paid": {"kind": "card", "title": "a", "digits": "1"}`)); err == nil {
		t.Error("a pattern that RE2 can read was dropped")
	}
	got := string(tool.artifact.OutputSchema)
	if !strings.Contains(got, `"scanned"`) || strings.Contains(got, `"scan"`) {
		t.Errorf("the output schema is not that of serialization: %s", got)
	}
}

func TestSetsInPydanticModelsAreSorted(t *testing.T) {
	r := withPyPI(t)
	tool := r.push(
		"from pydantic import BaseModel\nclass Bag(BaseModel):\n    sizes: dict[str, set[int]]\ndef run(): return Bag(sizes={'a': {16, 1, 8}})",
		"pydantic>=2,<3",
	)
	r.expectOutput(tool.call(`{}`), `{"sizes":{"a":[1,8,16]}}`)
}

func TestNumpyValues(t *testing.T) {
	r := withPyPI(t)
	tool := r.push(`
import numpy as np
from numpy.typing import NDArray
def run(grid: np.ndarray, counts: NDArray[np.int8], scale: np.float32):
    return {"sums": grid.sum(axis=0) * scale, "types": [str(counts.dtype), type(scale).__name__], counts[0]: counts.any(),
            "when": np.array(["2024-01-02T03:04"], "datetime64[ns]"), "wide": np.longdouble(1.5), "log": np.log(grid.min())}
`, "numpy")
	r.expectOutput(tool.call(`{"grid": [[1, 2], [3, 4]], "counts": [7], "scale": 0.5}`),
		`{"sums":[2.0,3.0],"types":["int8","float32"],"7":true,"when":["2024-01-02T03:04:00"],"wide":1.5,"log":0.0}`)
	r.expectFailure(
		tool.call(`{"grid": [[0]], "counts": [1], "scale": 1}`), contracts.FailInvalidOutput, "output['log'] is -inf",
	)
	r.expectFailure(
		tool.call(`{"grid": [[1], [2, 3]], "counts": [1], "scale": 1}`), contracts.FailInvalidInput,
		"input['grid'] is not a valid ndarray",
	)
	r.expectFailure(
		tool.call(`{"grid": [1], "counts": [1.5], "scale": 1}`), contracts.FailInvalidInput,
		"int8 cannot hold every item",
	)
}

func TestAMissingTimeIsNoDate(t *testing.T) {
	r := newRig(t, bestAvailable)
	e := r.run(
		"import datetime\nclass NaT(datetime.datetime):\n    def __ne__(self, other): return True\nreturn [NaT(1, 1, 1)]",
	)
	r.expectFailure(e, contracts.FailInvalidOutput, "output[0]")
}
