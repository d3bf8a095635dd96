"""Reads annotations. From Python 3.14 that is what evaluates them, so it can fail.

One may name what is imported only under TYPE_CHECKING. They are then read as text,
as they would be under "from __future__ import annotations".
"""

import inspect
import sys
from collections.abc import Callable
from typing import Any


def signature(function: Callable[..., object]) -> inspect.Signature:
    try:
        return inspect.signature(function)
    except Exception:
        if sys.version_info >= (3, 14):
            import annotationlib

            return inspect.signature(function, annotation_format=annotationlib.Format.STRING)
        raise


def of_class(kind: type) -> dict[str, Any]:
    try:
        return kind.__annotations__
    except Exception:
        if sys.version_info >= (3, 14):
            import annotationlib

            return annotationlib.get_annotations(kind, format=annotationlib.Format.STRING)
        raise
