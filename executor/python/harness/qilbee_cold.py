"""Starts the harness in a new interpreter. If that is ahead of its job, it first imports what a template would.

The arguments are made in harness.go. The last ones are the steps that failed in an earlier start.
"""

import importlib
import os
import sys

# See sandbox.ReadyVariable.
READY_VARIABLE = "QILBEE_READY_FD"


def main() -> None:
    entry, plan, memory_bytes, *skipped = sys.argv[1:]
    # Importing the harness changes the environment.
    environment = dict(os.environ)
    ready = os.environ.pop(READY_VARIABLE, None)
    module = importlib.import_module(entry)
    if ready is not None:
        import qilbee_steps

        if (failed := qilbee_steps.take(plan, int(memory_bytes), skipped)) is not None:
            os.execve(sys.executable, [*sys.orig_argv, failed], environment)
        os.write(int(ready), b"\n")
        os.close(int(ready))
    module.main()
    # The job ends with its function, whatever threads it has left.
    os._exit(0)
