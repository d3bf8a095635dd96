"""Turns a function's literal doctests into cases. They are parsed, and never run."""

import ast
import contextlib
import doctest
import json
import re
from collections.abc import Iterator
from typing import Any

import qilbee_annotations
from qilbee_hints import Signature
from qilbee_output import Converter
from qilbee_shapes import JSON

Case = dict[str, Any]

MAX_VALUE_BYTES = 64 << 10
MAX_NESTING = 100


class InputConverter(Converter):
    def simplify(self, value: object) -> object:
        return value.decode() if isinstance(value, bytes) else super().simplify(value)


def through_json(value: object, converter: type[Converter]) -> JSON:
    return json.loads(json.dumps(converter(MAX_VALUE_BYTES, MAX_NESTING).convert(value)))


def identical(one: JSON, other: JSON) -> bool:
    """Equality that tells 1 from 1.0 and True, and a list from a tuple."""
    if type(one) is not type(other) or one != other:
        return False
    if isinstance(one, dict):
        return identical(list(one.items()), list(other.items()))
    if isinstance(one, set):
        return sorted(map(repr, one)) == sorted(map(repr, other))
    return not isinstance(one, (list, tuple)) or all(map(identical, one, other))


def examples(docstring: str) -> Iterator[doctest.Example]:
    # By paragraph, so that a malformed one spoils no other.
    for paragraph in re.split(r"\n\s*\n", docstring):
        with contextlib.suppress(ValueError):
            yield from doctest.DocTestParser().get_examples(paragraph)


def arguments_of(source: str, name: str, signature: Signature) -> dict[str, object]:
    """Raises unless the source is one call of the function, with literals that all have names."""
    call = ast.parse(source, mode="eval").body
    if not (isinstance(call, ast.Call) and isinstance(call.func, ast.Name) and call.func.id == name):
        raise ValueError("not a call of the function")
    positional = [ast.literal_eval(argument) for argument in call.args]
    keywords: dict[Any, object] = {keyword.arg: ast.literal_eval(keyword.value) for keyword in call.keywords}
    declared = qilbee_annotations.signature(signature.function)
    declared.bind(*positional, **keywords)
    names = [p.name for p in declared.parameters.values() if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    return dict(**dict(zip(names[: len(positional)], positional, strict=True)), **keywords)


def case_of(example: doctest.Example, name: str, signature: Signature) -> Case | None:
    if example.options.get(doctest.SKIP):
        return None
    arguments = arguments_of(example.source, name, signature)
    sent = through_json(arguments, InputConverter)
    if not signature.input.fits(sent) or not identical(signature.input.build_members(sent), arguments):
        return None
    if example.exc_msg is not None:
        raised = re.match(r"(?:\w+\.)*(\w+)(?::|$)", example.exc_msg, re.MULTILINE)
        return {"input": sent, "raises": raised[1]} if raised else None
    if example.options.get(doctest.ELLIPSIS) and "..." in example.want:
        return None
    # What a function without a result shows was printed.
    if signature.output.name == "None":
        return None
    # A Markdown fence right below an example is read as part of its result.
    shown = example.want.strip().removesuffix("```")
    return {"input": sent, "expected": through_json(ast.literal_eval(shown), Converter)}


def cases(docstring: str, name: str, signature: Signature) -> list[Case]:
    found: dict[str, Case] = {}
    for example in examples(docstring):
        # Building an example's arguments runs the tool's validators, which may raise anything.
        with contextlib.suppress(Exception):
            if case := case_of(example, name, signature):
                found.setdefault(json.dumps(case["input"], sort_keys=True), case)
    return list(found.values())
