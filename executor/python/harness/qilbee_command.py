"""Runs a source as a command-line program, in a process of its own."""

import ast
import ctypes
import os
import select
import signal
import sys
import tempfile
import traceback
from collections.abc import Iterator
from typing import Any, NamedTuple, NoReturn

import qilbee_files
import qilbee_job
from qilbee_output import Content
from qilbee_shapes import BuildError

INPUT_SCHEMA = {
    "type": "object",
    "properties": {
        "args": {
            "type": "array",
            "items": qilbee_files.file_schema(),
            "description": "The command-line arguments. A file arrives as its path.",
        },
        "stdin": {"type": "string", "description": "The text on standard input."},
    },
    "additionalProperties": False,
}
OUTPUT_SCHEMA = {
    "type": "object",
    "properties": {
        "stdout": {"type": "string"},
        "stderr": {"type": "string"},
        "files": {
            "type": "object",
            "additionalProperties": qilbee_files.stored_schema(),
            "description": "The files that it wrote, if any, by their paths.",
        },
    },
    "required": ["stdout", "stderr"],
    "additionalProperties": False,
}
WORKING_FOLDER = "/tmp"
# Hidden, so that what a script leaves there is not taken for its result.
TEMPORARY_FOLDER = "/tmp/.tmp"
MAX_STDERR_SHOWN = 3000
IDLE_SECONDS = 0.1


class Finished(NamedTuple):
    status: int  # negative for a signal
    stdout: bytes
    stderr: bytes


def exit_status(request: dict[str, Any], args: list[str]) -> int:
    """Runs the source, and treats its ending as the interpreter would."""
    try:
        sys.argv[1:] = args
        qilbee_job.run_as_main(request)
    except SystemExit as ending:
        if ending.code is None or isinstance(ending.code, int):
            return (ending.code or 0) & 0xFF
        print(ending.code, file=sys.stderr)
        return 1
    except BaseException as error:
        print(qilbee_job.explain(error, request)["traceback"], end="", file=sys.stderr)
        return 1
    return 0


def become_program(request: dict[str, Any], args: list[str], streams: list[int]) -> NoReturn:
    try:
        os.close(qilbee_job.RESULT)
        for number, stream in enumerate(streams):
            os.dup2(stream, number)
            os.close(stream)
        sys.stdin = open(0, encoding="utf-8", closefd=False)  # noqa: SIM115
        # The interpreter's own exit joins threads, runs atexit, and flushes what C code has printed.
        ctypes.pythonapi.Py_Exit(exit_status(request, args))
    except BaseException:
        traceback.print_exc()
    os._exit(1)


def has_ended(process: int) -> bool:
    return os.waitid(os.P_PID, process, os.WEXITED | os.WNOHANG | os.WNOWAIT) is not None


def read_output(process: int, pipes: list[int], size_limit: int) -> list[bytes]:
    """Stops when the program ends, even if one that it left in the background still holds a pipe."""
    read = {pipe: bytearray() for pipe in pipes}
    unfinished = set(pipes)
    while unfinished:
        ended = has_ended(process)
        ready, _, _ = select.select(unfinished, [], [], 0 if ended else IDLE_SECONDS)
        if ended and not ready:
            break
        for pipe in ready:
            chunk = os.read(pipe, 1 << 16)
            read[pipe] += chunk
            if not chunk:
                unfinished.remove(pipe)
        if sum(map(len, read.values())) > size_limit:
            raise qilbee_job.JobError("output_limit", "")
    return [bytes(content) for content in read.values()]


def run(request: dict[str, Any], args: list[str], stdin: str) -> Finished:
    (stdout, stdout_end), (stderr, stderr_end) = os.pipe(), os.pipe()
    with tempfile.TemporaryFile() as given:
        given.write(stdin.encode())
        given.seek(0)
        process = os.fork()
        if not process:
            become_program(request, args, [os.dup(given.fileno()), stdout_end, stderr_end])
    os.close(stdout_end)
    os.close(stderr_end)
    output = read_output(process, [stdout, stderr], request["output_bytes"])
    return Finished(os.waitstatus_to_exitcode(os.waitpid(process, 0)[1]), *output)


def failure(finished: Finished) -> str:
    if finished.status > 0:
        ending = f"exit status {finished.status}"
    else:
        ending = f"ended by signal {-finished.status} ({signal.strsignal(-finished.status)})"
    said = finished.stderr.decode(errors="replace").strip()
    if len(said) > MAX_STDERR_SHOWN:
        # From the start of a word, so that no secret is cut in two and escapes masking.
        said = "... " + said[-MAX_STDERR_SHOWN:].split(maxsplit=1)[-1]
    return f"{ending}: {said}" if said else ending


def argument(index: int, value: object) -> str:
    try:
        text = str(qilbee_files.SavedFile(str).build(value))
    except BuildError as error:
        raise qilbee_job.InputError(f"input['args'][{index}] {error}") from None
    if "\0" in text:
        raise qilbee_job.InputError("a command-line argument cannot hold a NUL character")
    return text


def regular_files(folder: str) -> Iterator[str]:
    """Leaves out what is hidden, which is where libraries keep their caches: the folder is also the home folder."""
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if entry.name.startswith(".") or entry.name == "__pycache__":
            continue
        if entry.is_dir(follow_symlinks=False):
            yield from regular_files(entry.path)
        elif entry.is_file(follow_symlinks=False):
            yield entry.path


def read(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read()


def written_files(before: dict[str, bytes]) -> dict[str, Content]:
    """before has the files that were there before the script ran."""
    paths = [path for path in regular_files(WORKING_FOLDER) if path not in before or read(path) != before[path]]
    return {os.path.relpath(path, WORKING_FOLDER): Content(path, os.path.basename(path)) for path in paths}


def call(request: dict[str, Any]) -> dict[str, object]:
    given = request["input"].get("args", [])
    args = [argument(index, value) for index, value in enumerate(given)]
    inline = [path for path, value in zip(args, given, strict=True) if qilbee_files.is_inline(value)]
    before = {path: read(path) for path in (*inline, *qilbee_files.copies)}
    os.mkdir(TEMPORARY_FOLDER)
    os.environ["TMPDIR"] = tempfile.tempdir = TEMPORARY_FOLDER
    finished = run(request, args, request["input"].get("stdin", ""))
    if finished.status:
        sys.stdout.buffer.write(finished.stdout)
        sys.stderr.buffer.write(finished.stderr)
        raise SystemExit(failure(finished))
    try:
        output = {"stdout": finished.stdout.decode(), "stderr": finished.stderr.decode(errors="replace")}
    except UnicodeDecodeError:
        problem = "the script ran, but its stdout is not UTF-8; have it write a file instead"
        raise qilbee_job.JobError("invalid_output", problem) from None
    return {**output, "files": files} if (files := written_files(before)) else {**output}


def usage(request: dict[str, Any]) -> str:
    """A script that knows no --help often prints its usage as it fails."""
    finished = run(request, ["--help"], "")
    text = (finished.stdout.strip() or finished.stderr).decode(errors="replace")
    return text if finished.status == 0 or text.lstrip().lower().startswith("usage") else ""


def describe(request: dict[str, Any], tree: ast.Module) -> dict[str, Any]:
    return {
        "function": request["function"],
        "description": (ast.get_docstring(tree) or usage(request)).strip()[:4000],
        "input_schema": INPUT_SCHEMA,
        "output_schema": OUTPUT_SCHEMA,
    }
