"""Describes a plain function: its schemas, its description and its examples."""

import inspect
import types
from collections.abc import Callable
from typing import Any

import qilbee_annotations
import qilbee_job
import qilbee_wrappers
from qilbee_docstrings import Docstring
from qilbee_hints import Signature, is_field
from qilbee_results import is_a
from qilbee_shapes import Field, Opaque, View

AS_COMMAND = "ship the file with --command, or choose a plain function with --function"
USE_WRAPS = "put @functools.wraps(function) on the decorator's inner function, or call it from a plain function"


def examples(module: types.ModuleType, name: str, signature: Signature) -> list[dict[str, Any]]:
    for docstring in (qilbee_wrappers.docstring(signature.function), module.__doc__):
        if isinstance(docstring, str) and ">>>" in docstring:
            import qilbee_doctests  # slow to import

            if cases := qilbee_doctests.cases(docstring, name, signature):
                return cases
    return []


def default_problem(parameter: inspect.Parameter, is_decorated: bool) -> str:
    """Finds a default that only stands for one: a call that left the argument out would get the marker itself."""
    default, kind = parameter.default, type(parameter.default).__name__
    if is_a(default, "typer.models", "ParameterInfo"):
        return f"the default of {parameter.name} is one that only typer reads; {AS_COMMAND}"
    is_marker = kind in ("FieldInfo", "Depends") or is_a(default, "dataclasses", "Field")
    if is_marker and not is_field(default) and not is_decorated:
        owner = type(default).__module__
        return f"the default of {parameter.name} is a {kind}, which only {owner} reads; give a plain default"
    return ""


def hidden_parameters(name: str, signature: Signature) -> dict[str, Field] | None:
    """The caller's parameters of a function whose decorator neither declares them nor passes them on unchanged."""
    wrapper = qilbee_wrappers.innermost(signature.function)
    layers = [layer for layer in qilbee_wrappers.layers(signature.function) if not hasattr(layer, "__wrapped__")]
    for found in filter(None, map(qilbee_wrappers.forwarding, layers)):
        added = qilbee_wrappers.added_by(found)
        return {key: field for key, field in Signature(found.target).input.fields.named.items() if key not in added}
    own = qilbee_annotations.signature(signature.function).parameters.values()
    if any(p.annotation is not p.empty for p in own if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)):
        return None
    for held in qilbee_wrappers.held_functions(wrapper).values():
        if qilbee_wrappers.innermost(qilbee_wrappers.declared(held)).__name__ == name:
            fields = Signature(held).input.fields.named
            return {key: field for key, field in fields.items() if signature.input.shape_of(key)}
    return None


def problem_of(name: str, signature: Signature) -> str:
    """Why the function could never be called, or would give wrong results."""
    declared = qilbee_annotations.signature(signature.function)
    kinds = [parameter.kind for parameter in declared.parameters.values()]
    hidden = hidden_parameters(name, signature)
    if kinds == [inspect.Parameter.VAR_POSITIONAL]:
        remedy = "take a list instead" if hidden is None else USE_WRAPS
        return f"{name}{declared} cannot be given an input, which is keyword arguments; {remedy}"
    if unbuilt := [key for key, field in (hidden or {}).items() if field.make_default or not field.shape.plain]:
        return f"a decorator hides the hints of {name}, so {', '.join(unbuilt)} would arrive as plain JSON; {USE_WRAPS}"
    is_decorated = len(list(qilbee_wrappers.all_layers(signature.outermost))) > 1
    for parameter in declared.parameters.values():
        if problem := default_problem(parameter, is_decorated):
            return problem
    for key, field in signature.input.fields.named.items():
        if field.required and isinstance(field.shape, Opaque) and field.shape.name == "Callable":
            return f"{key} is a Callable, which JSON cannot hold; give it a default, or take a name from a Literal"
    return ""


def remarks(name: str, signature: Signature) -> list[str]:
    """What the signature has and the schema cannot show."""
    if hidden_parameters(name, signature):
        return ["A decorator hides this function's parameters. The tool gets each argument as plain JSON."]
    parameters = qilbee_annotations.signature(signature.function).parameters.values()
    return [f"The function's *{p.name} is always empty." for p in parameters if p.kind is p.VAR_POSITIONAL]


def description(module: types.ModuleType, signature: Signature) -> str:
    names = [field.parameter or name for name, field in signature.input.fields.named.items()]
    written = qilbee_wrappers.docstring(signature.function) or qilbee_wrappers.docstring(signature.outermost)
    own = Docstring(written, names).rest
    return (own or inspect.cleandoc(module.__doc__ or "")).strip()[:4000]


def describe(module: types.ModuleType, name: str, function: Callable[..., object]) -> dict[str, Any]:
    if is_a(function, "typer", "Typer") or (hasattr(function, "make_context") and hasattr(function, "main")):
        raise qilbee_job.JobError("invalid_source", f"{name} is a command-line program; {AS_COMMAND}")
    try:
        qilbee_annotations.signature(function)
    except (TypeError, ValueError) as error:
        problem = f"the parameters of {name} cannot be read ({error}); call it from a plain function"
        raise qilbee_job.JobError("invalid_source", problem) from None
    signature = Signature(function)
    for supplied in qilbee_wrappers.supplied(function):
        signature.input.fields.named.pop(supplied, None)
    if problem := problem_of(name, signature):
        raise qilbee_job.JobError("invalid_source", problem)
    input_schema = signature.input.schema(View(output=False))
    if said := remarks(name, signature):
        input_schema["description"] = " ".join(said)
    return {
        "function": name,
        "description": description(module, signature),
        "input_schema": input_schema,
        "output_schema": signature.output.schema(View(output=True)),
        "examples": examples(module, name, signature),
    }
