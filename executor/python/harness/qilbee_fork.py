"""Keeps fork as multiprocessing's default, which from Python 3.14 is a fork server.

That is a new interpreter, so its workers would lack the profile's hash seed and the tool's packages and state.
"""

import importlib.machinery
import sys
import types
from typing import Any

MODULE = "multiprocessing.context"


def set_default(context: Any) -> None:  # noqa: ANN401
    # After set_start_method, the tool could not choose a method of its own.
    context._default_context._default_context = context._concrete_contexts["fork"]


class Loader(importlib.machinery.SourceFileLoader):
    def exec_module(self, module: types.ModuleType) -> None:
        super().exec_module(module)
        set_default(module)


class Finder:
    """Waits for the tool to import multiprocessing, which is too slow to do for every call."""

    def find_spec(self, name: str, path: Any, _target: object = None) -> importlib.machinery.ModuleSpec | None:  # noqa: ANN401
        spec = importlib.machinery.PathFinder.find_spec(name, path) if name == MODULE else None
        if spec and spec.origin:
            spec.loader = Loader(name, spec.origin)
        return spec


def keep_default() -> None:
    if MODULE in sys.modules:  # by a preloaded package
        set_default(sys.modules[MODULE])
    else:
        sys.meta_path.insert(0, Finder())
