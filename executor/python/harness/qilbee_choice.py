"""Decides which of a source's functions are its tools, and which one a push means."""

import ast
import inspect
import types

import qilbee_annotations
import qilbee_frameworks
import qilbee_job
from qilbee_adapter import Tool


def defined_functions(module: types.ModuleType, tree: ast.Module) -> list[str]:
    """Only the source shows that a function is there, if its decorator does not use functools.wraps."""
    written = {node.name for node in tree.body if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef))}

    def is_defined(name: str, value: object) -> bool:
        # A click command stands for the program, as main does.
        if not callable(value) or type(value).__module__.startswith("click."):
            return False
        return name in written or (inspect.isfunction(inspect.unwrap(value)) and value.__module__ == module.__name__)

    return [name for name, value in vars(module).items() if is_defined(name, value)]


def public_functions(module: types.ModuleType, tree: ast.Module) -> list[str]:
    """Leaves out main, the file's own decorators, and a function's second name."""
    decorators = {
        ast.unparse(decorator.func if isinstance(decorator, ast.Call) else decorator)
        for node in ast.walk(tree)
        for decorator in getattr(node, "decorator_list", ())
    }
    public: dict[int, str] = {}
    for name in defined_functions(module, tree):
        if not name.startswith("_") and name != "main" and name not in decorators:
            public.setdefault(id(vars(module)[name]), name)
    return list(public.values())


def needs_input(function: object) -> bool:
    """Tells a tool named run from the run that starts a server or an agent."""
    parameters = qilbee_annotations.signature(function).parameters.values() if callable(function) else ()
    return any(parameter.default is parameter.empty for parameter in parameters)


def refusal(problem: str) -> qilbee_job.JobError:
    return qilbee_job.JobError("invalid_source", problem)


class Source:
    """A loaded source. Its methods return what a revision keeps as its function."""

    def __init__(self, module: types.ModuleType, tree: ast.Module) -> None:
        self.module = module
        self.defined = defined_functions(module, tree)
        self.public = public_functions(module, tree)
        self.reachable = qilbee_frameworks.reachable(module)
        # A plain tool stays the tool, even if a module that it imports marks others.
        is_plain = self.public and not any(map(self.marked, self.public)) and not qilbee_frameworks.tools_in(module)
        self.tools = [] if is_plain else self.reachable

    def marked(self, function: str) -> Tool | None:
        return qilbee_frameworks.resolve(self.module, self.reachable, function)

    def selector(self, tool: Tool) -> str:
        selector = qilbee_frameworks.selector(self.module, self.reachable, tool)
        if selector is None:
            raise refusal(f"the tool {tool.name!r} has the name of another tool or function; rename one")
        return selector

    def list_tools(self) -> list[dict[str, str]]:
        if self.tools:
            return [{"name": tool.name, "function": self.selector(tool)} for tool in self.tools]
        return [{"name": name, "function": name} for name in self.public]

    def find(self, wanted: str) -> str:
        if tool := self.marked(wanted):
            return self.selector(tool)
        value = vars(self.module).get(wanted)
        if callable(value) and getattr(value, "__module__", "") != "qilbee":
            return wanted
        names = dict.fromkeys([tool.name for tool in self.tools] + self.defined)
        raise refusal(f"there is no function {wanted!r}; the file defines: {', '.join(names) or 'none'}")

    def choose(self, tool_name: str) -> str:
        name = tool_name.replace("-", "_")
        for tool in self.tools:
            if tool.name.replace("-", "_") == name:
                return self.selector(tool)
        if name in self.defined or self.marked(name) in self.tools:
            return self.find(name)
        if "run" in self.defined and (not self.tools or needs_input(vars(self.module)["run"])):
            return self.find("run")
        if len(self.tools) == 1:
            return self.selector(self.tools[0])
        if self.tools:
            names = ", ".join(tool.name for tool in self.tools)
            raise refusal(f"the file marks more than one tool ({names}); choose one with --function, or ship --all")
        if len(self.public) == 1:
            return self.public[0]
        if self.public:
            names = ", ".join(self.public)
            raise refusal(f"more than one function could be the tool ({names}); choose one with --function")
        raise refusal(
            f"the file defines no public function to call; name one {name} or run, or if it is a script, give --command"
        )
