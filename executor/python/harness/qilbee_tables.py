"""Says what stands in JSON for the values of pandas, polars and pyarrow. A table is an array of its rows."""

import collections
import math
import sys
from collections.abc import Iterable, Iterator
from typing import Any

from qilbee_output import NotJSONError
from qilbee_results import is_a

Value = Any


def simplify(value: Value) -> object:
    """Converts one level. A value that it does not know comes back as it is."""
    if is_a(value, "polars", "DataFrame"):
        for column in value.get_columns():
            check_precision(column)
        return value.iter_rows(named=True)
    if is_a(value, "polars", "Series"):
        check_precision(value)
        return value.to_list()
    if is_a(value, "pyarrow", "Table") or is_a(value, "pyarrow", "RecordBatch"):
        check_distinct(value.schema.names, "rename one with .rename_columns()")
        return value.to_pylist()
    if is_a(value, "pyarrow", "Array") or is_a(value, "pyarrow", "ChunkedArray"):
        return value.to_pylist()
    if is_a(value, "pyarrow", "Scalar"):
        return value.as_py()
    return from_pandas(value) if "pandas" in sys.modules else value


def check_distinct(names: Iterable[object], remedy: str) -> None:
    for name, count in collections.Counter(names).items():
        if count > 1:
            raise NotJSONError(f"has two columns named {name!r:.80}, which JSON cannot hold", remedy)


def check_precision(column: Value) -> None:
    """polars drops nanoseconds when it makes Python's times."""
    polars, kind = sys.modules["polars"], column.dtype
    if kind == polars.Struct:
        for member in column.struct.unnest().get_columns():
            check_precision(member)
    elif kind in (polars.List, polars.Array):
        check_precision(column.explode())
    elif (kind == polars.Time or getattr(kind, "time_unit", "") == "ns") and (column.to_physical() % 1000 != 0).any():
        remedy = 'round them with .dt.cast_time_unit("us"), or keep them with .dt.to_string()'
        raise NotJSONError(f"has nanoseconds in {column.name!r:.80}, which would be lost", remedy)


def from_pandas(value: Value) -> object:
    pandas = sys.modules["pandas"]
    if isinstance(value, pandas.DataFrame):
        return rows(value)
    if isinstance(value, pandas.Series):
        if only_counts_rows(value.index):
            return map(cell, value)
        # Otherwise a filtered Series would be an array or an object, depending on which rows were left.
        if value.index.names == [None] and value.index.dtype.kind in "iu":
            remedy = "return .tolist() for its values, or .to_dict() to keep the index"
            raise NotJSONError("is a Series whose index has no name, and may only number its rows", remedy)
        if value.index.nlevels == 1 and value.index.is_unique:
            return dict(zip(map(cell, value.index), map(cell, value), strict=True))
        return rows(value.to_frame("value" if value.name is None or value.name in value.index.names else value.name))
    if isinstance(value, (pandas.Index, pandas.api.extensions.ExtensionArray)):
        return map(cell, value)
    if isinstance(value, (pandas.Period, pandas.Interval)):
        return str(value)
    return None if value is pandas.NaT or value is pandas.NA else value


def cell(value: Value) -> object:
    """NaN is how pandas marks a missing value."""
    is_float = isinstance(value, (float, sys.modules["numpy"].floating))
    return None if is_float and math.isnan(value) else value


def only_counts_rows(index: Value) -> bool:
    if index.names != [None]:
        return False
    return index.empty or (index.dtype.kind in "iu" and index.equals(sys.modules["pandas"].RangeIndex(len(index))))


def rows(frame: Value) -> Iterator[dict[object, object]]:
    if frame.columns.nlevels > 1:
        remedy = 'flatten them, as with frame.columns = ["_".join(map(str, c)) for c in frame.columns]'
        raise NotJSONError("has columns of several levels, which JSON cannot hold", remedy)
    names, columns = list(frame.columns), [column for _, column in frame.items()]
    check_distinct(names, "rename or drop one")
    if not only_counts_rows(frame.index):
        levels = range(frame.index.nlevels)
        unnamed = ["index"] if len(levels) == 1 else [f"level_{level}" for level in levels]
        names = [unnamed[level] if name is None else name for level, name in enumerate(frame.index.names)] + names
        columns = [frame.index.get_level_values(level) for level in levels] + columns
        check_distinct(names, "one is its index, so use .rename_axis() or .reset_index(drop=True)")
    # Column by column, since a row of mixed types would turn its integers into floats.
    return (dict(zip(names, map(cell, row), strict=True)) for row in zip(*columns, strict=True))
