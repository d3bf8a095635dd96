"""JSON with exact integers of any size. Decimal converts those that are past Python's limit on digits."""

import json
import math
import re
from collections.abc import Callable, Mapping
from decimal import Decimal
from typing import Any, NoReturn

from .errors import Refused

_EXPONENT = re.compile(r"e\+\d+[,\]}]")


class Written(dict[str, Any]):
    """An object that was read from JSON, so its floats stand for their short decimal forms."""


def no_form(value: object) -> NoReturn:
    raise TypeError(f"a {type(value).__name__} has no JSON form")


def encode(document: object, convert: Callable[[object], object] = no_form, *, exact: bool = False) -> bytes:
    """`convert` gives the JSON form of a value that has none of its own.

    `exact` writes all of a large float's digits, since an int parameter takes them as they are written.
    """

    def default(value: object) -> object:
        return dict(value) if isinstance(value, Mapping) else convert(value)

    encoder = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=default)
    try:
        try:
            text = encoder.encode(document)
        except ValueError:
            return _encode_slowly(document, encoder, exact).encode()
        return (_encode_slowly(document, encoder, exact) if exact and _EXPONENT.search(text) else text).encode()
    except (TypeError, ValueError, RecursionError) as error:
        raise Refused("invalid_request", f"the request is not valid JSON: {error}") from None


def _encode_slowly(value: object, encoder: json.JSONEncoder, exact: bool) -> str:
    if exact and isinstance(value, float) and 2**53 < abs(value) < math.inf:
        return f"{value:.1f}"
    if isinstance(value, int) and not isinstance(value, bool):
        return str(Decimal(value))
    if isinstance(value, list | tuple):
        return "[" + ",".join(_encode_slowly(item, encoder, exact) for item in value) + "]"
    if isinstance(value, Mapping):
        # The encoder has its own rules for a key that is not a string.
        members = (encoder.encode({key: 0})[1:-2] + _encode_slowly(item, encoder, exact) for key, item in value.items())
        return "{" + ",".join(members) + "}"
    return encoder.encode(value)


def decode(text: bytes) -> Any:
    """Raises ValueError if the text is not JSON."""
    try:
        return json.loads(text)
    except json.JSONDecodeError:
        raise
    except ValueError:
        return json.loads(text, parse_int=lambda digits: int(Decimal(digits)))


def decode_object(text: bytes) -> dict[str, Any] | None:
    try:
        document = decode(text)
    except (ValueError, RecursionError):
        return None
    return document if isinstance(document, dict) else None
