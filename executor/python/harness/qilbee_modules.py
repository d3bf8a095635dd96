"""Makes the tool's files importable, in the harness and in child interpreters.

The tool's own file is the module MAIN, whatever the file is called. The modules beside it have their own names.
One that is named like a standard or installed module is seen only by the tool's files, so it breaks no other code.
"""

import builtins
import io
import marshal
import os
import site
import sys
import types
from importlib.machinery import FileFinder, ModuleSpec, PathFinder, SourceFileLoader

FOLDER = "/tool"
MAIN = "qilbee_tool"
# Where a file's bytecode is, if the executor has it.
BYTECODE = "/tool/.code"
# A variable that only the harness's own interpreter starts with.
HARNESS_MARKER = "QILBEE_HARNESS"
# The folder as a package, for relative imports and for a module whose own name is taken.
PRIVATE = "qilbee_local"
# Python has these before it runs a script, so no file beside the script replaces them.
PRELOADED = {*sys.builtin_module_names, "abc", "codecs", "encodings", "io", "os", "site", "stat", "qilbee"}


def is_inside(path: object) -> bool:
    return isinstance(path, str) and (path + "/").startswith(FOLDER + "/")


def is_taken(name: str) -> bool:
    """Whether the standard library, a package or the harness has a module of this name."""
    if name in sys.stdlib_module_names:
        return True
    return PathFinder.find_spec(name, [path for path in sys.path if not is_inside(path)]) is not None


def is_module(name: str) -> bool:
    """Whether the folder has this module or package. A folder without __init__.py hides nothing."""
    return os.path.isfile(f"{FOLDER}/{name}.py") or os.path.isfile(f"{FOLDER}/{name}/__init__.py")


class Loader(SourceFileLoader):
    """Reads a file as UTF-8, whatever a coding comment in it says."""

    def get_source(self, _name: str) -> str:
        return self.get_data(self.path).decode()

    def get_code(self, name: str) -> types.CodeType:
        bytecode = BYTECODE + self.path.removeprefix(FOLDER)
        if os.access(bytecode, os.R_OK):
            code: types.CodeType = marshal.loads(self.get_data(bytecode))
            return code
        return compile(self.get_source(name), self.path, "exec", dont_inherit=True)


class AliasLoader(Loader):
    """Gives the tool's one module to whatever imports it by the name of its file."""

    def exec_module(self, module: types.ModuleType) -> None:
        # While the tool loads, a module that it imports may ask for it again.
        del sys.modules[module.__name__]
        sys.modules[module.__name__] = __import__(MAIN)


class MemberSpec(ModuleSpec):
    """Starts a module's relative imports from the folder, as if that were its package."""

    @property
    def parent(self) -> str:
        return PRIVATE


def spec_of(name: str, loader: Loader) -> ModuleSpec:
    spec = MemberSpec(name, loader, origin=loader.path)
    spec.has_location = True
    return spec


class Finder(FileFinder):
    """Finds the modules at the top of the folder, wherever on sys.path the tool puts that."""

    def __init__(self, main_file: str, alias: bool) -> None:
        super().__init__(FOLDER, (Loader, [".py"]))
        self.main_path = f"{FOLDER}/{main_file}"
        self.alias = alias

    def find_spec(self, name: str, target: types.ModuleType | None = None) -> ModuleSpec | None:
        if name == MAIN:
            return spec_of(name, Loader(name, self.main_path))
        if name == PRIVATE:
            return self.package_spec()
        spec = super().find_spec(name, target)
        if spec is None or spec.origin is None:
            return spec
        if "." not in name and is_taken(name):
            return None
        if spec.origin == self.main_path:
            return spec_of(name, AliasLoader(name, self.main_path)) if self.alias else None
        return spec

    def package_spec(self) -> ModuleSpec:
        init = f"{FOLDER}/__init__.py"
        has_init = init != self.main_path and os.path.isfile(init)
        spec = spec_of(PRIVATE, Loader(PRIVATE, init)) if has_init else ModuleSpec(PRIVATE, None)
        spec.submodule_search_locations = [FOLDER]
        return spec


def prefer_local(names: set[str]) -> None:
    """Has the import statements of the tool's files take these names from its folder."""
    standard_import = builtins.__import__

    def local_import(name, globals=None, locals=None, fromlist=(), level=0):  # type: ignore[no-untyped-def]  # noqa: ANN001, ANN202
        # C code that the tool calls imports with the tool's globals too, but passes a list.
        is_statement = level == 0 and not isinstance(fromlist, list)
        if is_statement and name.partition(".")[0] in names and is_inside((globals or {}).get("__file__")):
            return standard_import(name, {"__package__": PRIVATE}, None, fromlist, 1)
        return standard_import(name, globals, locals, fromlist, level)

    builtins.__import__ = local_import


def install(main_file: str, modules: list[str], in_child: bool = False) -> None:
    """Puts the folder on sys.path. The packages must be there already."""
    siblings = {path.partition("/")[0].removesuffix(".py") for path in modules}

    def finder_for(path: str) -> FileFinder:
        if not is_inside(path) or not os.path.isdir(path):
            raise ImportError
        if os.path.normpath(path) != FOLDER:
            return FileFinder(path, (Loader, [".py"]))
        # A lone file that imports its own name means a package, such as slugify in slugify.py.
        return Finder(main_file, alias=in_child or bool(siblings))

    sys.path_hooks.insert(0, finder_for)
    sys.path.append(FOLDER)
    shadowing = {name for name in siblings if name not in PRELOADED and is_module(name) and is_taken(name)}
    if shadowing:
        prefer_local(shadowing)


def start_child(packages: str) -> None:
    """Runs, once or twice, as any interpreter in the sandbox starts. The harness waits for its request instead."""
    if HARNESS_MARKER in os.environ or FOLDER in sys.path:
        return
    site.addsitedir(packages)
    # What goes to the logs is shown live.
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stderr and os.path.sameopenfile(1, 2):
        sys.stdout.reconfigure(line_buffering=True)
    with open(f"{FOLDER}/.main", "rb") as file:
        main_file = file.read().decode()
    install(main_file, [entry for entry in os.listdir(FOLDER) if entry != main_file], in_child=True)


def run(name: str, main_file: str) -> types.ModuleType:
    """Runs the tool's own file as a module of this name."""
    module = sys.modules[name] = sys.modules[MAIN] = types.ModuleType(name)
    loader = Loader(name, f"{FOLDER}/{main_file}")
    module.__file__, module.__loader__, module.__package__ = loader.path, loader, PRIVATE
    if name == MAIN:  # a script has no spec
        module.__spec__ = spec_of(name, loader)
    exec(loader.get_code(name), vars(module))
    return module
