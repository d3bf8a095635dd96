"""The shapes of single values that JSON lacks: choices, times, Decimals, UUIDs and numpy's."""

import enum
import sys
from collections.abc import Callable, Iterable
from typing import Any

from qilbee_output import SCALARS, Converter, NotJSONError, TooLargeError
from qilbee_shapes import JSON, BuildError, Opaque, Scalar, Schema, Shape, View, any_of, is_kind

NUMPY_KINDS = {"b": "boolean", "i": "integer", "u": "integer", "f": "number", "U": "string"}


class WrittenNumbers:
    """Remembers how each float of the input was written. It goes by identity, so
    that a number which no Decimal claims is an ordinary float."""

    def __init__(self) -> None:
        # Holding each float keeps its id from being used again.
        self.seen: dict[int, tuple[float, str]] = {}

    def parse(self, text: str) -> float:
        number = float(text)
        self.seen[id(number)] = number, text
        return number

    def text(self, value: JSON) -> str:
        return self.seen[id(value)][1] if id(value) in self.seen else str(value)


class Integer(Scalar):
    """JSON does not tell 1.0 from 1, and some clients can send only the first."""

    def __init__(self, numbers: WrittenNumbers) -> None:
        super().__init__(int)
        self.numbers = numbers

    def build(self, value: JSON) -> object:
        return self.prepare(value)

    def prepare(self, value: JSON) -> object:
        if not isinstance(value, float) or not value.is_integer():
            return value
        if abs(value) < 2**53:
            return int(value)
        import decimal  # the float has lost digits

        return int(decimal.Decimal(self.numbers.text(value)))


def as_json(value: object) -> JSON:
    """The JSON of a value that a schema shows. Raises ValueError if it has none."""
    try:
        return Converter(size_limit=4096, nesting_limit=8).convert(value)
    except (NotJSONError, TooLargeError) as error:
        raise ValueError(error) from None


class Choice(Shape):
    """A Literal or an Enum, whose members are sent as their values."""

    def __init__(self, name: str, members: Iterable[object]) -> None:
        self.name = name
        self.members = [(as_json(member), member) for member in members]
        self.plain = all(type(member) in SCALARS for _, member in self.members)

    def schema(self, view: View) -> Schema:
        return {"enum": [value for value, _ in self.members]}

    def matches(self, value: JSON) -> list[object]:
        return [m for sent, m in self.members if sent == value and isinstance(sent, bool) == isinstance(value, bool)]

    def fits(self, value: JSON) -> bool:
        return bool(self.matches(value))

    def build(self, value: JSON) -> object:
        for member in self.matches(value):
            return self.prepare(value) if type(member) in SCALARS else member
        raise self.misfit(value)

    def prepare(self, value: JSON) -> object:
        return next((member for member in self.matches(value) if type(member) is int), value)


class Parsed(Shape):
    """A value made from JSON of some kinds, which leaves as the first of them."""

    plain = False

    def __init__(self, name: str, parse: Callable[[JSON], object], *kinds: str, text_format: str = "") -> None:
        self.name, self.parse, self.kinds, self.text_format = name, parse, kinds, text_format

    def schema(self, view: View) -> Schema:
        first = {"type": self.kinds[0], "format": self.text_format} if self.text_format else {"type": self.kinds[0]}
        return first if view.output else any_of([first, *({"type": kind} for kind in self.kinds[1:])])

    def fits(self, value: JSON) -> bool:
        return any(is_kind(value, kind) for kind in self.kinds)

    def build(self, value: JSON) -> object:
        if not self.fits(value):
            raise self.misfit(value)
        try:
            return self.parse(value)
        except (ValueError, TypeError, ArithmeticError) as error:
            raise BuildError(self.name, f"got {value!r:.80} ({error!s:.200})") from None


class ExactNumber(Parsed):
    def __init__(self, kind: type[Any], numbers: WrittenNumbers) -> None:
        super().__init__(kind.__name__, self.read, "string", "number")
        self.kind, self.numbers = kind, numbers

    def read(self, value: JSON) -> object:
        try:
            number = self.kind(self.numbers.text(value))
        except ArithmeticError:
            raise ValueError('write a number such as "12.50"') from None
        if not number.is_finite():
            raise ValueError("it must be finite")
        return number

    def prepare(self, value: JSON) -> object:
        return self.kind(self.numbers.text(value)) if isinstance(value, float) else value


def extends(kind: type, module: str, name: str) -> bool:
    return issubclass(kind, getattr(sys.modules.get(module), name, ()))


def choice(name: str, members: Iterable[object]) -> Shape:
    try:
        shape = Choice(name, members)
    except ValueError:
        return Opaque(name)
    return shape if shape.members else Opaque(name)


def numpy_array(parts: tuple[Any, ...]) -> Shape:
    numpy = sys.modules["numpy"]
    element = next(iter(getattr(parts[1], "__args__", ())), None) if len(parts) == 2 else None
    # An abstract type, such as numpy.floating, leaves the choice to numpy.
    dtype = element if element in numpy.sctypeDict.values() else None

    def read(value: JSON) -> object:
        array = numpy.array(value, dtype=dtype)
        if dtype and array.dtype.kind in "biu" and array.tolist() != value:
            raise ValueError(f"{array.dtype} cannot hold every item")
        return array

    return Parsed("ndarray", read, "array")


def shape_of(kind: type[Any], parts: tuple[Any, ...], numbers: WrittenNumbers) -> Shape:
    name = kind.__name__
    if issubclass(kind, enum.Flag):
        return Parsed(name, lambda bits: kind(int(bits)), "integer")
    if issubclass(kind, enum.Enum):
        return choice(name, kind)
    if extends(kind, "decimal", "Decimal"):
        return ExactNumber(kind, numbers)
    if extends(kind, "uuid", "UUID"):
        return Parsed(name, kind, "string", text_format="uuid")
    if extends(kind, "datetime", "timedelta"):
        import qilbee_times

        return Parsed(name, qilbee_times.read_duration, "string", "number", text_format="duration")
    for base, text_format in (("datetime", "date-time"), ("date", "date"), ("time", "time")):
        if extends(kind, "datetime", base):
            from qilbee_times import portable

            return Parsed(name, lambda text: kind.fromisoformat(portable(text)), "string", text_format=text_format)
    if extends(kind, "numpy", "ndarray"):
        return numpy_array(parts)
    if extends(kind, "numpy", "generic") and kind in sys.modules["numpy"].sctypeDict.values():
        json_kind = NUMPY_KINDS.get(sys.modules["numpy"].dtype(kind).kind)
        return Parsed(name, kind, json_kind) if json_kind else Opaque(name)
    return Opaque(name)
