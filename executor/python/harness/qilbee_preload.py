"""Imports in a template what a tool will import, unless a call could tell the difference.

The plan is described in preload.go. The template can reach only the standard library and the listed packages.
"""

import contextlib
import glob
import importlib.machinery
import os
import re
import site
import sys
import traceback
from collections.abc import Container, Iterator
from typing import Any

import qilbee_job
import qilbee_random
import qilbee_warm

# Without this, pyarrow's allocator starts a thread as it loads.
ARROW_OPTIONS = "JE_ARROW_MALLOC_CONF"


class UnfitError(Exception):
    """What has been imported would not behave as it does when a call imports it."""


class Watcher:
    """Notes what imports looked for and did not find: a call may have it."""

    def __init__(self, plan: dict[str, Any]) -> None:
        self.secrets: list[str] = plan["secrets"] or []
        self.all_packages: str = plan["all_packages"]
        self.missing_modules: set[str] = set()
        self.variables: set[str] = set()
        # Who has listed the whole environment: settings classes, or anything else.
        self.listed_by_settings = self.listed = False
        self.plugin_owners = plugin_owners(self.all_packages) if self.all_packages else set()

    def find_spec(self, name: str, _path: object, _target: object = None) -> None:
        """It is the last finder, so the module is missing."""
        self.missing_modules.add(name)

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        variables: Any = os.environ
        encode, decode = variables.encodekey, variables.decodekey

        def note(name: str) -> object:
            self.variables.add(name)
            return encode(name)

        def note_listing(name: bytes) -> object:
            callers = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(None))
            if any(caller.startswith("pydantic_settings.") for caller in callers):
                self.listed_by_settings = True
            else:
                self.listed = True
            return decode(name)

        variables.encodekey, variables.decodekey = note, note_listing
        sys.meta_path.append(self)
        yield
        variables.encodekey, variables.decodekey = encode, decode
        sys.meta_path.remove(self)

    def check(self) -> None:
        for name in self.secrets:
            # A package's settings class takes the variables whose prefix is the package's name.
            prefix = name.partition("_")[0].lower()
            if name in self.variables or self.listed or (self.listed_by_settings and prefix in sys.modules):
                raise UnfitError(f"it reads {name}")
        while self.all_packages and self.missing_modules:
            *parents, name = self.missing_modules.pop().split(".")
            if importlib.machinery.PathFinder.find_spec(name, [os.path.join(self.all_packages, *parents)]):
                raise UnfitError(f"it looks for {name}")
        if not self.plugin_owners.isdisjoint(sys.modules):
            raise UnfitError("it has a plugin")
        if qilbee_random.has_shared_generator():
            raise UnfitError("it makes a random generator")


def plugin_owners(all_packages: str) -> set[str]:
    """The packages to which an unlisted one offers a plugin, by the first word of its entry point's group."""
    owners: set[str] = set()
    for path in glob.glob("*.dist-info/entry_points.txt", root_dir=all_packages):
        if not any(os.path.exists(os.path.join(folder, path)) for folder in sys.path):
            with open(os.path.join(all_packages, path), errors="replace") as file:
                owners.update(re.findall(r"^\[([a-z]+)", file.read(1 << 16), re.MULTILINE))
    return owners


def import_name(name: str) -> None:
    """A failure is left for the call to meet."""
    parent, _, last = name.rpartition(".")
    with contextlib.suppress(ImportError):
        __import__(parent or name, fromlist=[last] if parent else [])


def prepare(plan: dict[str, Any], skipped: Container[str]) -> Iterator[str]:
    """See sandbox.Template. A step is one package's imports, or one warm-up."""
    by_package: dict[str, list[str]] = {}
    for name in plan["imports"] or ():
        by_package.setdefault(name.partition(".")[0], []).append(name)
    if plan["fixed_clock"]:
        importlib.import_module("qilbee_clock")
    if plan["packages"]:
        site.addsitedir(plan["packages"])
    watcher = Watcher(plan)
    os.environ[ARROW_OPTIONS] = "background_thread:false"
    with watcher.watching(), qilbee_random.noting_seeds(by_package):
        for package, names in by_package.items():
            if package not in skipped:
                yield package
                for name in names:
                    import_name(name)
                watcher.check()
        for module, warm_up in qilbee_warm.WARM_UPS.items():
            if module in sys.modules and (step := f"warm {module}") not in skipped:
                yield step
                qilbee_warm.without_trace(warm_up)
                watcher.check()
    del os.environ[ARROW_OPTIONS]
    qilbee_random.renew_in_forks()
    qilbee_job.has_packages = bool(plan["packages"]) and not plan["all_packages"]
    if plan["all_packages"]:  # which a job finds in the place of the listed ones
        importlib.invalidate_caches()
