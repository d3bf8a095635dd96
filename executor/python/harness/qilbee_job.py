"""What both jobs need: their request, the tool as a module, and their reply.

A reply is one line of JSON, empty or with a failure, and then the output. It
goes to descriptor 3, so that nothing which a tool prints can be taken for it.
"""

import json
import os
import site
import sys
import types
from collections.abc import Callable
from typing import Any

import qilbee_fork

MODULE = "qilbee_tool"
PATH = os.path.join(os.path.dirname(__file__), MODULE + ".py")
RESULT = 3

# The request being served, for the module that tools import.
current: dict[str, Any] = {}


class JobError(Exception):
    """A failure that the harness found, as opposed to one that the tool raised."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


class InputError(Exception):
    """The caller's mistake: a value that cannot be built, or that the tool's own validation refuses."""


class SourceLoader:
    """Reads the source as UTF-8, whatever a coding comment in it says."""

    def get_source(self, _name: str) -> str:
        with open(PATH, encoding="utf-8") as file:
            return file.read()


def filename(request: dict[str, Any]) -> str:
    return f"{request['tool']}.py"


def load(request: dict[str, Any]) -> types.ModuleType:
    """Imports the source under a fixed name, which cannot shadow a standard module.
    Tracebacks call it by the tool's name, and get its lines from the loader."""
    module = types.ModuleType(MODULE)
    module.__file__ = PATH
    module.__loader__ = SourceLoader()  # type: ignore[assignment]
    sys.modules[MODULE] = module
    sys.argv[:] = [filename(request)]
    exec(compile(SourceLoader().get_source(MODULE), filename(request), "exec", dont_inherit=True), vars(module))
    return module


def class_names(error: BaseException) -> list[str]:
    return [base.__name__[:200] for base in type(error).__mro__[:-1]][:20]


def explain(error: BaseException, request: dict[str, Any]) -> dict[str, Any]:
    """Describes an exception, with the tool's own frames and none of the harness's."""
    import linecache
    import traceback

    name = filename(request)
    # Left to itself, linecache would also break lines at form feeds.
    lines = [line + "\n" for line in SourceLoader().get_source(MODULE).split("\n")]
    linecache.cache[name] = (len(lines), None, lines, name)
    trace = traceback.TracebackException.from_exception(error)
    while trace.stack and trace.stack[0].filename != name:
        del trace.stack[0]
    while trace.stack and trace.stack[-1].filename.startswith(os.path.dirname(PATH) + "/"):
        del trace.stack[-1]
    return {
        "code": "memory_limit" if isinstance(error, MemoryError) else "exception",
        "message": "".join(trace.format_exception_only()).strip().replace(MODULE + ".", "", 1)[:4000],
        "exception": class_names(error),
        "traceback": "".join(trace.format())[-16000:],
    }


def set_up(request: dict[str, Any]) -> None:
    current.update(request)
    os.environ.update(request["environment"])
    if sys.version_info >= (3, 14):
        qilbee_fork.keep_default()
    if request["packages"]:
        # Numeric libraries start a thread for each core, which on a large machine is past the limit of processes.
        for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
            os.putenv(name, "1")
        site.addsitedir(request["packages"])


def serve(job: Callable[[dict[str, Any]], bytes]) -> None:
    # Numbers are bounded outside the sandbox, and converting them is the call's own time.
    if hasattr(sys, "set_int_max_str_digits"):
        sys.set_int_max_str_digits(0)
    site.setquit()
    os.set_inheritable(RESULT, False)
    text = sys.stdin.buffer.read()
    # A Decimal needs its number as written, which the parsed request no longer has.
    request = {**json.loads(text), "text": text}
    process = os.getpid()

    header: dict[str, Any] = {}
    output = b""
    try:
        set_up(request)
        output = job(request)
    except JobError as error:
        header["failure"] = {"code": error.code, "message": str(error)[:4000]}
    except InputError as error:
        # A case can expect the refusal as a ValueError, or by the name of what caused it.
        names = list(dict.fromkeys(class_names(error.__cause__ or ValueError()) + class_names(ValueError())))
        header["failure"] = {"code": "invalid_input", "message": str(error)[:4000], "exception": names}
    except BaseException as error:
        header["failure"] = explain(error, request)

    # A child that the tool forked may come back through here too.
    if os.getpid() == process:
        with open(RESULT, "wb") as result:
            result.write(json.dumps(header, ensure_ascii=False).encode(errors="replace") + b"\n")
            result.write(output)
