"""Describes a plain function: its schemas, its description and its examples."""

import inspect
import types
from collections.abc import Callable
from typing import Any

import qilbee_annotations
import qilbee_job
from qilbee_hints import Signature
from qilbee_shapes import View


def examples(module: types.ModuleType, name: str, signature: Signature) -> list[dict[str, Any]]:
    for docstring in (signature.function.__doc__, module.__doc__):
        if isinstance(docstring, str) and ">>>" in docstring:
            import qilbee_doctests  # slow to import

            if cases := qilbee_doctests.cases(docstring, name, signature):
                return cases
    return []


def describe(module: types.ModuleType, name: str, function: Callable[..., object]) -> dict[str, Any]:
    declared, signature = qilbee_annotations.signature(function), Signature(function)
    if [parameter.kind for parameter in declared.parameters.values()] == [inspect.Parameter.VAR_POSITIONAL]:
        problem = f"{name}{declared} cannot be given an input, which is keyword arguments; take a list instead"
        raise qilbee_job.JobError("invalid_source", problem)
    for parameter in declared.parameters.values():
        if type(parameter.default).__name__ == "FieldInfo" and not hasattr(function, "__wrapped__"):
            problem = f"the default of {parameter.name} is a Field, which only pydantic reads; give a plain default"
            raise qilbee_job.JobError("invalid_source", problem)
    return {
        "function": name,
        "description": (inspect.getdoc(function) or inspect.cleandoc(module.__doc__ or "")).strip()[:4000],
        "input_schema": signature.input.schema(View(output=False)),
        "output_schema": signature.output.schema(View(output=True)),
        "examples": examples(module, name, signature),
    }
