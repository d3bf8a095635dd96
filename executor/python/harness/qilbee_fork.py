"""Keeps fork as multiprocessing's default, which from Python 3.14 is a fork server.

That is a new interpreter, so its workers would lack the profile's hash seed and the tool's packages and state.
"""

from typing import Any

import qilbee_hooks


def set_default(context: Any) -> None:  # noqa: ANN401
    # After set_start_method, the tool could not choose a method of its own.
    context._default_context._default_context = context._concrete_contexts["fork"]


def keep_default() -> None:
    qilbee_hooks.after_import("multiprocessing.context", set_default)
