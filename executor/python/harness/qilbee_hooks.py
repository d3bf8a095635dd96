"""Changes a module once it is imported, since importing it for every call would be too slow."""

import sys
import types
from collections.abc import Callable
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from typing import Any

changes: dict[str, Callable[[Any], None]] = {}


class Loader(SourceFileLoader):
    def exec_module(self, module: types.ModuleType) -> None:
        super().exec_module(module)
        changes[self.name](module)


class Finder:
    def find_spec(self, name: str, path: Any, _target: object = None) -> ModuleSpec | None:  # noqa: ANN401
        spec = PathFinder.find_spec(name, path) if name in changes else None
        if not spec or type(spec.loader) is not SourceFileLoader:
            return None
        spec.loader = Loader(name, spec.loader.path)
        return spec


def after_import(name: str, change: Callable[[Any], None]) -> None:
    """The change comes before the importer can take a name from the module, unless it is loaded already."""
    if name in sys.modules:
        change(sys.modules[name])
        return
    if not changes:
        sys.meta_path.insert(0, Finder())
    changes[name] = change
