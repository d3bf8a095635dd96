"""What both jobs need: their request, the tool as a module, and their reply.

A reply is the frames of any files, one line of JSON, empty or with a failure, and then the
output. It goes to descriptor 3, so that nothing which a tool prints can be taken for it.
"""

import errno
import gc
import json
import os
import site
import sys
import types
from collections.abc import Callable, Iterable
from typing import Any

import qilbee_fork
import qilbee_modules

MODULE = qilbee_modules.MAIN
RESULT = 3
# The logs' pipe, whatever the tool does to stderr. A tool that closes it is unlikely to use the number again.
LOGS = 60

# The request being served, for the module that tools import.
current: dict[str, Any] = {}
# Whether a template has put all of the tool's packages on the path.
has_packages = False

# Importing this module is what makes an interpreter the harness.
os.environ.pop(qilbee_modules.HARNESS_MARKER, None)
# Numbers are bounded outside the sandbox, and converting them is the call's own time.
if hasattr(sys, "set_int_max_str_digits"):
    sys.set_int_max_str_digits(0)
# The harness and a framework use some of the usual 1,000 frames, which a tool has to itself on its author's machine.
sys.setrecursionlimit(3000)


class JobError(Exception):
    """A failure that the harness found, as opposed to one that the tool raised."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


class InputError(Exception):
    """The caller's mistake: a value that cannot be built, or that the tool's own validation refuses."""


def filename(request: dict[str, Any]) -> str:
    return str(request["file"])


def sources() -> dict[str, str]:
    """The text of the tool's own file, and then of its modules, by their paths from its folder."""
    texts = {}
    for name in (current["file"], *current["modules"]):
        with open(f"{qilbee_modules.FOLDER}/{name}", "rb") as file:
            texts[name] = file.read().decode()
    return texts


def load(request: dict[str, Any]) -> types.ModuleType:
    """Imports the source under a fixed name, which cannot shadow a standard module."""
    return qilbee_modules.run(MODULE, filename(request))


def run_as_main(request: dict[str, Any]) -> types.ModuleType:
    """Runs the source as a script. Its arguments are whatever the caller has put in sys.argv[1:]."""
    return qilbee_modules.run("__main__", filename(request))


def class_names(error: BaseException) -> list[str]:
    return [base.__name__[:200] for base in type(error).__mro__[:-1]][:20]


def is_harness(path: str) -> bool:
    return path.startswith((os.path.dirname(__file__) + "/", "<frozen importlib"))


def explain(error: BaseException, request: dict[str, Any]) -> dict[str, Any]:
    """Describes an exception, with the tool's own frames by their short names, and none of the harness's."""
    if isinstance(error, OSError) and error.errno == errno.EMFILE:
        os.closerange(RESULT + 1, RESULT + 9)  # the rest of this needs to open files
    import linecache
    import traceback

    import qilbee_file_advice
    import qilbee_limits

    folder = qilbee_modules.FOLDER + "/"
    for name, text in sources().items():
        # Left to itself, linecache would obey a coding comment.
        lines = [line + "\n" for line in text.split("\n")]
        linecache.cache[folder + name] = (len(lines), None, lines, folder + name)
    trace = traceback.TracebackException.from_exception(error)
    trace.stack[:] = [frame for frame in trace.stack if not is_harness(frame.filename)]
    while trace.stack and not trace.stack[0].filename.startswith(folder):
        del trace.stack[0]

    advice = qilbee_limits.advice(error, request) or qilbee_file_advice.advice(error)

    def shorten(parts: Iterable[str]) -> str:
        return "".join(parts).replace(f'File "{folder}', 'File "') + (advice and advice + "\n")

    return {
        "code": "memory_limit" if isinstance(error, MemoryError) else "exception",
        "message": shorten(trace.format_exception_only()).strip().replace(MODULE + ".", "", 1)[:4000],
        "exception": class_names(error),
        "traceback": shorten(trace.format())[-16000:],
    }


def set_up(request: dict[str, Any]) -> None:
    current.update(request, text=None, process=os.getpid())
    os.dup2(2, LOGS, inheritable=False)
    if request["environment"]:
        os.environ.update(request["environment"])
    if "now_us" in request:
        import qilbee_clock

        qilbee_clock.fix(request["now_us"])
    if sys.version_info >= (3, 14):
        qilbee_fork.keep_default()
    if request["packages"] and not has_packages:
        site.addsitedir(request["packages"])
    qilbee_modules.install(filename(request), request["modules"])
    sys.argv[:] = [filename(request)]
    if "data" in request or "files" in request:
        import qilbee_data

        qilbee_data.set_up(request)


def read_input() -> str:
    """Grows one buffer. Once a large block has been freed, malloc keeps the next ones even when they are freed."""
    data = bytearray()
    while chunk := os.read(0, 1 << 16):
        data += chunk
    return data.decode()


def read_request() -> dict[str, Any]:
    text = read_input()
    # JSON has no cycles, and searching a large input for them takes as long as parsing it.
    gc.disable()
    request: dict[str, Any] = json.loads(text)
    gc.freeze()
    gc.enable()
    # A Decimal needs its number as written, which the parsed request no longer has.
    request["text"] = text
    return request


def write_result(part: bytes | bytearray | memoryview) -> None:
    # A child that the tool forked may return from it too.
    sent = 0 if os.getpid() == current["process"] else len(part)
    while sent < len(part):
        sent += os.write(RESULT, part[sent:])


def serve(job: Callable[[dict[str, Any]], bytes]) -> None:
    os.set_inheritable(RESULT, False)
    request = read_request()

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

    write_result(json.dumps(header, ensure_ascii=False).encode(errors="replace") + b"\n" if header else b"{}\n")
    write_result(output)
