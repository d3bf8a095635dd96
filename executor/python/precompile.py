"""Compiles the harness. It reads sources and writes bytecode files, each in base64 under its path."""

import base64
import importlib.util
import json
import marshal
import sys

# The flag and the hash of a file that is never compared with its source.
UNCHECKED = (1).to_bytes(4, "little") + bytes(8)

compiled = {}
for path, source in json.load(sys.stdin).items():
    code = marshal.dumps(compile(base64.b64decode(source), path, "exec"))
    content = importlib.util.MAGIC_NUMBER + UNCHECKED + code
    compiled[importlib.util.cache_from_source(path)] = base64.b64encode(content).decode()
json.dump(compiled, sys.stdout)
