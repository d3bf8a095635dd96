"""Writes what a tool returns as JSON."""

import gc
import io
import json
import math
from collections.abc import Callable, ItemsView, Iterator, KeysView, Mapping, Sequence, Set, ValuesView
from typing import Any

SCALARS = frozenset({type(None), bool, int, float, str})
CONTAINERS = frozenset({list, dict, tuple})
PLAIN = SCALARS | CONTAINERS
ORDERED = (Sequence, Iterator, KeysView, ValuesView, ItemsView)
BATCH, FEW = 256, 16
ENCODER = json.JSONEncoder(ensure_ascii=False, check_circular=False, allow_nan=False, separators=(",", ":"))


class NotJSONError(Exception):
    """Gathers the place of the value at fault as it rises."""

    def __init__(self, what: str, remedy: str) -> None:
        super().__init__(f"{what}: {remedy}")
        self.place = ""


class TooLargeError(Exception):
    pass


class FilesTooLargeError(Exception):
    pass


class Content:
    """A file on its way out. source is its bytes or its path. Without a name, stem and extension make one."""

    def __init__(
        self,
        source: bytes | bytearray | str,
        name: str = "",
        media_type: str = "",
        stem: str = "file",
        extension: str = "",
    ) -> None:
        self.source, self.name, self.media_type, self.stem, self.extension = source, name, media_type, stem, extension
        # Whether its name and its bytes are better evidence than media_type.
        self.is_guess = False


class Attached:
    """Marks a value that leaves as a file."""

    def __init__(self, value: object) -> None:
        self.value = value


# Sends such a value, and returns the object that stands for it. It is also given the key of the value's place.
Attach = Callable[[object, object], object]


def encode(value: object, size_limit: int, nesting_limit: int, attach: Attach) -> bytes:
    """Raises NotJSONError or TooLargeError. What it returns may still be over the size limit."""
    if needs_no_conversion(value, size_limit, nesting_limit):
        try:
            return encode_plain(value)
        except ValueError:
            pass  # an infinity, a NaN or a lone surrogate, whose place the converter names
    return encode_plain(Converter(size_limit, nesting_limit, attach).convert(value))


def encode_plain(value: object) -> bytes:
    """Encodes a long list in batches. In one step, the encoder would take over twice the size of the result."""
    output = io.BytesIO()
    for piece in pieces(value, levels=3):
        output.write(piece.encode())
    return output.getvalue()


def pieces(value: object, levels: int) -> Iterator[str]:
    if type(value) is list and len(value) > BATCH:
        for start in range(0, len(value), BATCH):
            yield ("," if start else "[") + ENCODER.encode(value[start : start + BATCH])[1:-1]
        yield "]"
    elif type(value) is dict and has_long_list(value, levels):
        for index, (name, member) in enumerate(value.items()):
            yield ("," if index else "{") + ENCODER.encode(name) + ":"
            yield from pieces(member, levels - 1)
        yield "}"
    else:
        yield ENCODER.encode(value)


def has_long_list(value: object, levels: int) -> bool:
    """Looks only through some levels of small dicts, which is where results keep their rows."""
    if type(value) is dict and levels and len(value) <= FEW:
        return any(has_long_list(member, levels - 1) for member in value.values())
    return type(value) is list and len(value) > BATCH


def needs_no_conversion(value: object, size_limit: int, nesting_limit: int) -> bool:
    """Whether a value is made only of JSON's own types, within the limits. It takes a whole level at a time."""
    level: list[Any] = [value]
    room = size_limit - 1
    for _ in range(nesting_limit + 1):
        kinds = set(map(type, level))
        if not kinds <= PLAIN:
            return False
        if str in kinds:
            room -= sum(map(len, filter(str.__instancecheck__, level)))
        containers = [] if kinds <= SCALARS else [item for item in level if type(item) in CONTAINERS]
        members = sum(map(len, containers))
        room -= 2 * members  # each takes a character and a comma, at least
        if room < 0 or not containers:
            return room >= 0
        # This lists a dict's keys beside its values only if some key is not exactly a str.
        level = gc.get_referents(*containers)
        if len(level) != members:
            return False
    return False


class Converter:
    """Copies a value as plain JSON types. It gives up once the copy cannot fit, which ends an endless generator."""

    def __init__(self, size_limit: int, nesting_limit: int, attach: Attach | None = None) -> None:
        self.room = size_limit
        self.nesting_limit = nesting_limit
        self.attach = attach

    def convert(self, value: object, depth: int = 0, key: object = None) -> object:
        if type(value) not in PLAIN:
            value = self.simplify(value)
            if type(value) is Attached and self.attach:
                value = self.attach(value.value, key)
        self.room -= len(value) if isinstance(value, str) else 1
        if self.room < 0:
            raise TooLargeError
        if value is None or isinstance(value, (int, float, str)):
            return self.scalar(value)
        if not isinstance(value, (Mapping, ORDERED, Set)):
            import qilbee_results

            raise NotJSONError(
                f"is of type {type(value).__name__}, which JSON cannot hold", qilbee_results.remedy(value)
            )
        if depth == self.nesting_limit:
            raise NotJSONError(f"is nested past the limit of {depth} levels, or contains itself", "make it flatter")
        if isinstance(value, Mapping):
            return self.members(value, depth)
        items = [self.member(index, item, depth) for index, item in enumerate(value)]
        if isinstance(value, ORDERED):
            return items
        import qilbee_results

        return qilbee_results.in_order(value, items)

    def simplify(self, value: object) -> object:
        if type(value).__module__ == "builtins":
            return Attached(value) if isinstance(value, (bytes, bytearray, memoryview)) else value
        import qilbee_results

        return qilbee_results.simplify(value)

    def scalar(self, value: object) -> object:
        if isinstance(value, float) and not math.isfinite(value):
            raise NotJSONError(f"is {value}, which JSON cannot hold", "use None or a string in its place")
        if isinstance(value, str) and not value.isascii():
            try:
                value.encode()
            except UnicodeEncodeError:
                remedy = 'drop it with .encode(errors="replace").decode()'
                raise NotJSONError("has a lone surrogate, which is not text", remedy) from None
        return value

    def members(self, mapping: Mapping[object, object], depth: int) -> dict[str, object]:
        members: dict[str, object] = {}
        for given, item in mapping.items():
            key = given if type(given) in SCALARS else self.simplify(given)
            if key is not None and not isinstance(key, (int, float, str)):
                remedy = "make each key a string, or use a list of objects"
                raise NotJSONError(f"has a key of type {type(given).__name__}, which JSON cannot hold", remedy)
            self.scalar(key)
            name = key if isinstance(key, str) else json.dumps(key)
            if name in members:
                raise NotJSONError(f"has two keys that are both {name!r} in JSON", "rename one")
            members[name] = self.member(name, item, depth)
        return members

    def member(self, key: int | str, item: object, depth: int) -> object:
        try:
            return self.convert(item, depth + 1, key)
        except NotJSONError as error:
            error.place = f"[{key!r}]{error.place}"
            raise
