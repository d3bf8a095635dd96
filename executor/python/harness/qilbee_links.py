"""Links to read-only files from the working folder, and has archivers take their content and not the links."""

import functools
import importlib.machinery
import os
import sys
from types import ModuleType
from typing import Any

targets: set[str] = set()


def make(target: str, path: str) -> None:
    if not targets:
        os.environ.setdefault("TAR_OPTIONS", "--dereference")
        if "tarfile" in sys.modules:
            follow_in(sys.modules["tarfile"])
        else:
            sys.meta_path.insert(0, TarfileFinder())
    targets.add(target)
    os.symlink(target, path)


def follow_in(tarfile: ModuleType) -> None:
    """Other links stay links. zipfile and shutil follow every link already."""
    original = tarfile.TarFile.gettarinfo

    @functools.wraps(original)
    def gettarinfo(self: object, name: Any = None, arcname: Any = None, fileobj: object = None) -> object:  # noqa: ANN401
        if fileobj is None and os.path.islink(name) and (target := os.readlink(name)) in targets:
            name, arcname = target, os.fspath(name) if arcname is None else arcname
        return original(self, name, arcname, fileobj)

    tarfile.TarFile.gettarinfo = gettarinfo


class TarfileLoader(importlib.machinery.SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        follow_in(module)


class TarfileFinder:
    """Spares the import of tarfile to the calls that do not use it."""

    def find_spec(self, name: str, path: object, target: object = None) -> importlib.machinery.ModuleSpec | None:
        spec = importlib.machinery.PathFinder.find_spec(name) if name == "tarfile" else None
        if spec is None or spec.origin != os.path.join(os.path.dirname(os.__file__), "tarfile.py"):
            return None
        spec.loader = TarfileLoader(name, spec.origin)
        return spec
