"""Compiles a tool's files, and runs none of them. It replies with the bytecode of each, in base64."""

import binascii
import contextlib
import json
import marshal
from typing import Any

import qilbee_job
import qilbee_modules


def compile_files(request: dict[str, Any]) -> bytes:
    compiled = {}
    for name in (request["file"], *request["modules"]):
        # A module that cannot be compiled is at fault only if a call imports it.
        with contextlib.suppress(SyntaxError):
            code = qilbee_modules.Loader(name, f"{qilbee_modules.FOLDER}/{name}").get_code(name)
            compiled[name] = binascii.b2a_base64(marshal.dumps(code), newline=False).decode()
    return json.dumps(compiled).encode()


def main() -> None:
    qilbee_job.serve(compile_files)
