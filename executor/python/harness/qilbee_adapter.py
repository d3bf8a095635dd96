"""The interface of a framework's adapter, and what adapters share."""

import abc
import gc
import inspect
import sys
import traceback
from collections.abc import Callable
from typing import Any, NamedTuple, NoReturn, Protocol

import qilbee_file_search
import qilbee_job
import qilbee_modules

Schema = dict[str, Any]

# The ID of every call, for frameworks whose contexts have one.
CALL_ID = "qilbee"
# These only validate for whoever has called them.
GO_BETWEENS = ("pydantic", "qilbee_adapter_fastmcp")


class Description(NamedTuple):
    text: str | None
    input_schema: Schema
    output_schema: Schema | None = None


class Tool(abc.ABC):
    """A framework's tool. Making one must be cheap, and must not fail because of another tool."""

    # Whether bytes and paths can be put into its arguments.
    takes_files = True

    def __init__(self, name: str, origin: object, function: Callable[..., object] | None) -> None:
        self.name = name
        # The framework's object, and the function in it. A variable that holds either names the tool.
        self.origin = origin
        self.function = function

    @abc.abstractmethod
    def describe(self) -> Description:
        """What the framework would show to a model."""

    @abc.abstractmethod
    def call(self, arguments: dict[str, Any]) -> object:
        """Raises InputError if the framework refuses the arguments, and otherwise the tool's own exception."""

    def input_schema(self) -> Schema:
        return self.describe().input_schema

    def with_files(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """Builds the file arguments. The framework then validates them like any others."""
        if not self.takes_files or not may_have_files(arguments):
            return arguments
        import qilbee_file_arguments

        return dict(qilbee_file_arguments.build_all(arguments, self.input_schema()))


def may_have_files(arguments: dict[str, Any]) -> bool:
    """Searches a level at a time, since most inputs have none."""
    level = list(arguments.values())
    while level:
        if any("text" in o or "base64" in o or "digest" in o for o in filter(dict.__instancecheck__, level)):
            return True
        level = gc.get_referents(*level)
    return False


def with_blocks_as_files(result: object) -> object:
    """A result, or each item of one, may be a block of content in the form of a plain dict."""
    items = result if type(result) is list else [result]
    if not any(type(item) is dict and "type" in item for item in items):
        return result
    import qilbee_blocks

    items = [(type(item) is dict and qilbee_blocks.content_of(item)) or item for item in items]
    return items if type(result) is list else items[0]


def has_files(value: object) -> bool:
    """For what a tool returns beside its result, where a path that names no file is no mistake."""
    return qilbee_file_search.holds_file(value, in_model=True)


class Adapter(Protocol):
    """A module that is imported only once its framework has been."""

    def tools(self, values: list[object]) -> list[Tool]:
        """The tools that these values are or hold. Most of the values are of no concern to the framework."""


class UnavailableError(RuntimeError):
    """A tool has used something that only an agent's run could supply."""


class Unavailable:
    """Takes the place of an injected value, so that a tool fails only if it uses that."""

    def __init__(self, name: str) -> None:
        self.__name = name

    def __repr__(self) -> str:
        return f"<{self.__name}, which Qilbee cannot supply>"

    def __refuse(self, *_args: object) -> NoReturn:
        raise UnavailableError(
            f"{self.__name} is not available, since Qilbee calls the tool outside an agent's run: "
            "take the value as a parameter, or read it from a secret"
        )

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("__"):  # a library asking what kind of object this is
            raise AttributeError(name)
        self.__refuse()

    __bool__ = __str__ = __format__ = __eq__ = __hash__ = __call__ = __len__ = __iter__ = __refuse
    __getitem__ = __setitem__ = __int__ = __float__ = __lt__ = __gt__ = __add__ = __radd__ = __refuse


def needs_approval(tool: Tool) -> UnavailableError:
    return UnavailableError(
        f"{tool.name} needs a person's approval, which Qilbee cannot ask for: "
        "have the agent that calls Qilbee ask, and remove the setting from the tool"
    )


def log(*parts: object) -> None:
    print(*parts, file=sys.stderr)


def is_own_subclass(value: object, base: type) -> bool:
    """Whether the source defines this class, as opposed to importing it from a package."""
    if not isinstance(value, type) or base not in value.__mro__ or inspect.isabstract(value):
        return False
    return qilbee_modules.is_inside(getattr(sys.modules.get(value.__module__), "__file__", None))


def classes_without_instances(values: list[object], base: type) -> list[Any]:
    instantiated = {type(value) for value in values}
    return [value for value in values if is_own_subclass(value, base) and value not in instantiated]


def instance_of(tool: object) -> Any:
    if not isinstance(tool, type):
        return tool
    try:
        return tool()
    except (TypeError, ValueError) as error:
        problem = f"{tool.__name__}() fails, so make an instance at the top level of the file: {error}"
        raise qilbee_job.JobError("invalid_source", problem) from None


def came_through(error: BaseException, function: Callable[..., object] | None) -> bool:
    """Whether the error rose through this function, or if that is unknown, through any of the source's code."""
    codes = [frame.f_code for frame, _ in traceback.walk_tb(error.__traceback__)]
    code = getattr(inspect.unwrap(function), "__code__", None) if function else None
    return code in codes if code else any(qilbee_modules.is_inside(code.co_filename) for code in codes)


def raising_package(error: BaseException) -> str:
    """The package whose code raised the error, or asked pydantic for the validation that did."""
    modules = [frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_tb(error.__traceback__)]
    packages = [module.partition(".")[0] for module in modules]
    return next((package for package in reversed(packages) if package not in GO_BETWEENS), "")


def is_validation_error(error: BaseException) -> bool:
    return type(error).__name__ == "ValidationError" and type(error).__module__.startswith("pydantic")


def refusal(error: Any) -> qilbee_job.InputError:
    """Words pydantic's refusal of the arguments, without its links."""
    complaints = [f"input{''.join(f'[{part!r}]' for part in e['loc'])}: {e['msg']}" for e in error.errors()[:5]]
    refused = qilbee_job.InputError("; ".join(complaints))
    refused.__cause__ = error
    return refused
