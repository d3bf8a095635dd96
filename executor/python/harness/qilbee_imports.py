"""Finds the imports of a tool's files that cannot be satisfied, without running any."""

import ast
import contextlib
import importlib.machinery
import importlib.util
import os
import re
import sys
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import qilbee_declared
import qilbee_job
import qilbee_modules
import qilbee_reach

PACKAGES = {
    "Bio": "biopython",
    "Crypto": "pycryptodome",
    "MySQLdb": "mysqlclient",
    "OpenSSL": "pyopenssl",
    "PIL": "pillow",
    "attr": "attrs",
    "bs4": "beautifulsoup4",
    "cv2": "opencv-python-headless",
    "dateutil": "python-dateutil",
    "dns": "dnspython",
    "docx": "python-docx",
    "dotenv": "python-dotenv",
    "fitz": "pymupdf",
    "git": "gitpython",
    "google.genai": "google-genai",
    "google.protobuf": "protobuf",
    "jose": "python-jose",
    "jwt": "pyjwt",
    "magic": "python-magic",
    "mpl_toolkits": "matplotlib",
    "pkg_resources": "setuptools",
    "pptx": "python-pptx",
    "psycopg2": "psycopg2-binary",
    "ruamel.yaml": "ruamel.yaml",
    "serial": "pyserial",
    "skimage": "scikit-image",
    "sklearn": "scikit-learn",
    "slugify": "python-slugify",
    "yaml": "pyyaml",
    "zmq": "pyzmq",
}
CATCHERS = {"ImportError", "ModuleNotFoundError", "Exception", "BaseException"}
PLATFORM = re.compile(r"\b(platform|version_info|hexversion|sys\.version|sys\.implementation|os\.name|os\.uname)\b")
FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)


class Missing(NamedTuple):
    line: int
    module: str
    # Whether it is in a function, where no try around the definition can catch it.
    deferred: bool = False


def is_shipped(relative: str, importer: str) -> bool:
    """Whether the module that a relative import names is among the tool's files."""
    name, folders = relative.lstrip("."), importer.split("/")[:-1]
    kept = len(folders) - (len(relative) - len(name) - 1)
    path = os.path.join(qilbee_modules.FOLDER, *folders[:kept], *name.split("."))
    return kept >= 0 and (os.path.isdir(path) or os.path.isfile(path + ".py"))


def is_available(module: str, importer: str = "") -> bool:
    if module.startswith("."):
        return is_shipped(module, importer)
    top, *rest = module.split(".")
    if top in sys.modules or top == "qilbee":
        return True
    spec = importlib.util.find_spec(top) if top else None
    # Only a namespace, which several packages share, is looked into: others may make their submodules up.
    while spec and rest and spec.origin is None:
        spec = importlib.machinery.PathFinder.find_spec(rest.pop(0), list(spec.submodule_search_locations or ()))
    return spec is not None


def names_in(node: ast.AST) -> set[str]:
    return {
        n.id if isinstance(n, ast.Name) else n.attr for n in ast.walk(node) if isinstance(n, (ast.Name, ast.Attribute))
    }


def imported_by(node: ast.AST) -> list[str]:
    match node:
        case ast.Import(names=names):
            return [alias.name for alias in names]
        case ast.ImportFrom(module=module, names=names, level=0):
            return [f"{module}.{alias.name}".removesuffix(".*") for alias in names]
        case ast.ImportFrom(module=module, level=level):
            return ["." * level + (module or "")]
        case ast.Call(func=function, args=[ast.Constant(value=str(module))], keywords=[]):
            is_import = ast.unparse(function) in ("importlib.import_module", "import_module", "__import__")
            return [module] if is_import else []
    return []


class Search:
    def __init__(self, tree: ast.Module, as_main: bool, path: str) -> None:
        self.as_main = as_main
        self.path = path
        # Such as IS_WINDOWS = os.name == "nt".
        self.platform_flags = {
            name
            for node in tree.body
            if isinstance(node, ast.Assign) and PLATFORM.search(ast.unparse(node.value))
            for target in node.targets
            for name in names_in(target)
        }

    def missing(self, nodes: Iterable[ast.AST]) -> list[Missing]:
        return [found for node in nodes if may_import(node) for found in self.visit(node)]

    def visit(self, node: Any) -> Iterator[Missing]:  # noqa: ANN401
        yield from (Missing(node.lineno, module) for module in imported_by(node) if not is_available(module, self.path))
        if isinstance(node, ast.If):
            yield from self.missing(self.sure_branches(node))
        elif hasattr(node, "handlers"):
            yield from self.attempt(node)
        else:
            found = self.missing(ast.iter_child_nodes(node))
            if isinstance(node, FUNCTIONS):
                found = [missing._replace(deferred=True) for missing in found]
            elif isinstance(node, ast.With) and any(suppresses(item.context_expr) for item in node.items):
                found = [missing for missing in found if missing.deferred]
            yield from found

    def sure_branches(self, node: ast.If) -> list[ast.stmt]:
        """The branches that a call may take on any platform."""
        test, names = ast.unparse(node.test), names_in(node.test)
        if PLATFORM.search(test) or names & self.platform_flags:
            return []
        tests_main = "__name__" in names and "'__main__'" in test
        if tests_main or "TYPE_CHECKING" in names:
            holds, negated = tests_main and self.as_main, test.startswith("not ") or "!=" in test
            return node.body if holds != negated else node.orelse
        return node.body + node.orelse

    def attempt(self, node: ast.Try) -> list[Missing]:
        tried = self.missing(node.body)
        catchers = [handler for handler in node.handlers if not handler.type or names_in(handler.type) & CATCHERS]
        if not catchers:
            return tried + self.missing([*node.handlers, *node.orelse, *node.finalbody])
        # A fallback matters only if it will be taken.
        taken = catchers[:1] if any(not missing.deferred for missing in tried) else node.orelse
        others = [handler for handler in node.handlers if handler not in catchers]
        return [missing for missing in tried if missing.deferred] + self.missing([*taken, *others, *node.finalbody])


def may_import(node: ast.AST) -> bool:
    # A long chain of operators is deeper than this search can go.
    return not isinstance(node, ast.BinOp)


def suppresses(context: ast.expr) -> bool:
    names = names_in(context)
    return "suppress" in names and bool(names & CATCHERS)


def advice(module: str) -> tuple[str, str]:
    """Names what is missing, and says what to do about it."""
    if module.startswith("."):
        return module, "which is not among the tool's modules"
    parts = module.split(".")
    name = next((prefix for prefix in (".".join(parts[:2]), parts[0]) if prefix in PACKAGES), "")
    if parts[0] in sys.stdlib_module_names:
        return parts[0], "which this Python's standard library lacks: do without it, or catch ImportError"
    name = name or (".".join(parts[:3]) if is_available(parts[0]) or parts[0] == "google" else parts[0])
    package = PACKAGES.get(name) or re.sub(r"[._]", "-", name).lower()
    return name, (
        "which is not in the standard library or the tool's packages: "
        f"add --with {package}, or list it under dependencies in the inline metadata; "
        "if it is your own module, put it beside the tool's file, and it is shipped with it"
    )


def of_module(path: str) -> str:
    return f" of {path}" if path else ""


def problems(missing: list[Missing], path: str) -> list[str]:
    """Words the missing imports of the tool's own file, or of the module at a path."""
    first: dict[str, str] = {}
    for found in sorted(missing):
        name, remedy = advice(found.module)
        first.setdefault(name, f"line {found.line}{of_module(path)} imports {name}, {remedy}")
    return list(first.values())


def check(request: dict[str, Any], others: qilbee_reach.OtherTools | None = None) -> bool:
    """Refuses now, in any of the tool's files, what would otherwise fail only in the call that reaches it.

    Returns whether it passed over an import in what may be another tool, which only loading the source can tell.
    """
    found, invalid, trees = [], [], {}
    for name, text in qilbee_job.sources().items():
        path = "" if name == qilbee_job.filename(request) else name
        try:
            trees[path] = ast.parse(text, name)
        except (SyntaxError, ValueError) as error:
            if not path:
                return False  # loading it reports this, with the line
            invalid.append(f"{path} is not valid Python: {error}")
    is_command, passed_over = request["function"] == "__main__", False
    spared = set() if is_command else set(qilbee_reach.unreachable(trees.values(), others))
    for path, tree in trees.items():
        search = Search(tree, is_command and not path, path)
        passed_over |= bool(search.missing(node for node in tree.body if node in spared))
        found += problems(search.missing(node for node in tree.body if node not in spared), path)
        found += qilbee_declared.problems(tree, request.get("calls") or [], of_module(path))
    if found or invalid:
        raise qilbee_job.JobError("invalid_source", "\n".join(found + invalid))
    return passed_over


def standard_names(hint: str) -> dict[str, Any]:
    """Imports the standard names in a hint that the tool imports only for type checkers."""
    wanted = set(re.findall(r"\w+", hint))
    names: dict[str, Any] = {}
    for node in (node for text in reversed(qilbee_job.sources().values()) for node in ast.walk(ast.parse(text))):
        if isinstance(node, (ast.Import, ast.ImportFrom)):
            for alias, module in zip(node.names, imported_by(node), strict=False):
                bound = alias.asname or alias.name.partition(".")[0]
                if bound in wanted and module.partition(".")[0] in sys.stdlib_module_names:
                    source = f"from {node.module} " if isinstance(node, ast.ImportFrom) else ""
                    with contextlib.suppress(ImportError):
                        exec(f"{source}import {ast.unparse(alias)}", names)
    return names
