"""Copies what a tool returns as plain JSON types."""

import json
import math
from collections.abc import ItemsView, Iterator, KeysView, Mapping, Sequence, Set, ValuesView

SCALARS = frozenset({type(None), bool, int, float, str})
PLAIN = SCALARS | {list, dict, tuple}
ORDERED = (Sequence, Iterator, KeysView, ValuesView, ItemsView)


class NotJSONError(Exception):
    """Gathers the place of the value at fault as it rises."""

    def __init__(self, what: str, remedy: str) -> None:
        super().__init__(f"{what}: {remedy}")
        self.place = ""


class TooLargeError(Exception):
    pass


class Converter:
    """Gives up once the copy cannot fit, which is what ends an endless generator."""

    def __init__(self, size_limit: int, nesting_limit: int) -> None:
        self.room = size_limit
        self.nesting_limit = nesting_limit

    def convert(self, value: object, depth: int = 0) -> object:
        if type(value) not in PLAIN:
            value = self.simplify(value)
        self.room -= len(value) if isinstance(value, str) else 1
        if self.room < 0:
            raise TooLargeError
        if value is None or isinstance(value, (int, float, str)):
            return self.scalar(value)
        if not isinstance(value, (Mapping, ORDERED, Set)) or isinstance(value, (bytes, bytearray, memoryview)):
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
            return value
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
            return self.convert(item, depth + 1)
        except NotJSONError as error:
            error.place = f"[{key!r}]{error.place}"
            raise
