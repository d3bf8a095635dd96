"""Says what stands in JSON for a result of a type that JSON lacks."""

import enum
import functools
import io
import os
import sys
from collections.abc import Iterable
from typing import Any

from qilbee_output import SCALARS, Attached, Content, NotJSONError

TABLE_LIBRARIES = ("pandas", "polars", "pyarrow")
# The kinds of the classes whose instances leave as files, by their packages and names.
FILE_CLASSES = {
    ("tempfile", "_TemporaryFileWrapper"): "temporary",
    ("tempfile", "SpooledTemporaryFile"): "temporary",
    ("typing", "BinaryIO"): "stream",
    ("PIL", "Image"): "image",
    ("matplotlib", "FigureBase"): "figure",
    ("matplotlib", "_AxesBase"): "figure",
    ("pydantic_ai", "BinaryContent"): "wrapper",
    ("smolagents", "AgentImage"): "wrapper",
    ("smolagents", "AgentAudio"): "wrapper",
    **{(package, name): "wrapper" for package in ("mcp", "fastmcp") for name in ("Image", "Audio", "File")},
    # A block of content may hold only text or a link.
    **{
        (p, name): "block"
        for p in ("mcp", "mcp_types")
        for name in ("ImageContent", "AudioContent", "EmbeddedResource")
    },
    ("agents", "ToolOutputImage"): "block",
    ("agents", "ToolOutputFileContent"): "block",
}
REMEDIES = {
    "complex": "use [value.real, value.imag]",
    "Fraction": "use str(value) or float(value)",
    "coroutine": "await it",
    "function": "call it",
    "method": "call it",
    "builtin_function_or_method": "call it",
    "BaseException": "raise it, or use str(error)",
    "dtype": "use str(value)",
    "ExtensionDtype": "use str(value)",
    "LazyFrame": "use .collect()",
    "GroupBy": "aggregate it first, as with .sum()",
    "Artist": "return the figure that it is drawn on, as from plt.gcf()",
}


def remedy(value: object) -> str:
    if value is sys.modules.get("matplotlib.pyplot"):
        return "return its figure, plt.gcf()"
    known = (REMEDIES[base.__name__] for base in type(value).__mro__ if base.__name__ in REMEDIES)
    return next(known, "use a dict, a list, a string or a dataclass made from it")


def is_a(value: object, module: str, name: str) -> bool:
    """Imports nothing: a value cannot be of a class whose module nobody has loaded."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def is_model(kind: object) -> bool:
    return all(hasattr(kind, name) for name in ("model_validate", "model_dump", "model_json_schema"))


@functools.cache
def is_table(kind: type) -> bool:
    return any(base.__module__.partition(".")[0] in TABLE_LIBRARIES for base in kind.__mro__)


@functools.cache
def file_kind(kind: type) -> str:
    """What sort of file an instance is, or nothing. Imports nothing."""
    for base in kind.__mro__:
        if found := FILE_CLASSES.get((base.__module__.partition(".")[0], base.__name__)):
            return found
    if issubclass(kind, (bytes, bytearray, memoryview)):
        return "bytes"
    if issubclass(kind, (io.BufferedIOBase, io.RawIOBase)):
        return "stream"
    if issubclass(kind, os.PathLike):
        return "path"
    return "content" if kind is Content else ""


def as_file(value: Any) -> Attached | None:  # noqa: ANN401
    kind: type = type(value)
    # A text file that is open only for reading is an iterator of its lines.
    if isinstance(value, io.TextIOWrapper) and (value.closed or value.writable()):
        return Attached(value)
    if (found := file_kind(kind)) != "block":
        return Attached(value) if found else None
    import qilbee_blocks

    content = qilbee_blocks.content_of(value.model_dump(mode="json", by_alias=True))
    return Attached(content) if content else None


def simplify(value: Any) -> object:  # noqa: ANN401
    """Converts one level. A value that it does not know comes back as it is."""
    kind: type = type(value)
    if isinstance(value, enum.Enum):
        return simplify(value.value)
    if file := as_file(value):
        return file
    if is_table(kind):
        import qilbee_tables

        value = qilbee_tables.simplify(value)
    if is_a(value, "datetime", "date") or is_a(value, "datetime", "time"):
        if value != value:
            raise NotJSONError(f"is {value}, which JSON cannot hold", "use None in its place")
        return value.isoformat()
    if is_a(value, "datetime", "timedelta"):
        import qilbee_times

        return qilbee_times.write_duration(value)
    if is_a(value, "decimal", "Decimal"):
        if not value.is_finite():
            raise NotJSONError(f"is the Decimal {value}, which is not a finite number", "use None or str(value)")
        return str(value)
    if is_a(value, "uuid", "UUID"):
        return str(value)
    if is_a(value, "numpy", "ndarray") or is_a(value, "numpy", "generic"):
        return from_numpy(value)
    if is_model(type(value)):
        return from_model(value)
    if hasattr(type(value), "__dataclass_fields__"):
        import dataclasses

        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if is_a(value, "pydantic", "AnyUrl"):
        return str(value)
    return value


def from_model(model: Any) -> object:  # noqa: ANN401
    import qilbee_file_search

    kept = qilbee_file_search.fields_with_files(model)
    if not kept:
        return dump(model)
    if model.__pydantic_root_model__:
        return simplify(kept["root"])
    return qilbee_file_search.merged(model, dump(model, exclude=set(kept)), kept)


def dump(model: Any, **options: object) -> Any:  # noqa: ANN401
    try:
        plain = model.model_dump(mode="json", by_alias=True, **options)
    except ValueError as error:
        problem = f"is of type {type(model).__name__}, which pydantic cannot dump ({error})"
        raise NotJSONError(problem, "give that field a serializer") from None
    try:
        return with_sorted_sets(plain, model.model_dump(by_alias=True, **options))
    except TypeError:  # a set of models has no dump as Python values
        return plain


def with_sorted_sets(plain: object, rich: object) -> object:
    """pydantic writes a set in any order, and only its dump as Python values shows where they were."""
    if type(plain) in SCALARS:
        return plain
    if isinstance(plain, list) and isinstance(rich, (set, frozenset)):
        return sorted(plain, key=rank)
    if isinstance(plain, list) and isinstance(rich, (list, tuple)) and len(plain) == len(rich):
        return list(map(with_sorted_sets, plain, rich))
    if isinstance(plain, dict) and isinstance(rich, dict) and len(plain) == len(rich):
        return dict(zip(plain, map(with_sorted_sets, plain.values(), rich.values()), strict=True))
    return plain


def from_numpy(value: Any) -> object:  # noqa: ANN401
    numpy, kind = sys.modules["numpy"], value.dtype.kind
    # Left as they are, times finer than Python's would become bare integers.
    if kind in "Mm" and numpy.datetime_data(value.dtype)[0] in ("ns", "ps", "fs", "as"):
        value = value.astype(f"{kind}8[us]")
    elif value.dtype == numpy.longdouble:
        value = value.astype(float)
    plain = value.tolist()
    return plain if isinstance(plain, numpy.generic) else simplify(plain)


def in_order(members: Iterable[object], converted: list[object]) -> list[object]:
    """Sorts a set's converted members: null, booleans, numbers, strings, arrays, objects."""
    ranks = [
        (2, member) if is_a(member, "decimal", "Decimal") else rank(plain)
        for member, plain in zip(members, converted, strict=True)
    ]
    return [converted[index] for index in sorted(range(len(ranks)), key=ranks.__getitem__)]


def rank(plain: object) -> tuple[int, Any]:
    if isinstance(plain, dict):
        return 5, [(key, rank(member)) for key, member in plain.items()]
    if isinstance(plain, list):
        return 4, [rank(item) for item in plain]
    if isinstance(plain, str):
        return 3, plain
    if plain is None:
        return 0, 0
    return (1 if isinstance(plain, bool) else 2), plain
