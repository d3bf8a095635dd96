"""Finds a tool's function, and derives its schemas from its signature."""

import inspect
import json
import math
import types
import typing
from collections import abc
from typing import Any

import qilbee_job

Schema = dict[str, Any]

SCALARS = {bool: "boolean", int: "integer", float: "number", str: "string", type(None): "null"}
ARRAYS = (
    list,
    abc.Sequence,
    abc.MutableSequence,
    abc.Iterator,
    abc.Generator,
    abc.AsyncIterator,
    abc.AsyncGenerator,
    abc.AsyncIterable,
)
OBJECTS = (dict, abc.Mapping, abc.MutableMapping)


def choose(module: types.ModuleType, tool: str, wanted: str) -> str:
    defined = [
        name
        for name, value in vars(module).items()
        if callable(value) and inspect.isfunction(inspect.unwrap(value)) and value.__module__ == module.__name__
    ]
    if wanted:
        if callable(vars(module).get(wanted)):
            return wanted
        problem = f"there is no function {wanted!r}; the file defines: {', '.join(defined) or 'none'}"
        raise qilbee_job.JobError("invalid_source", problem)

    for name in (tool.replace("-", "_"), "run"):
        if name in defined:
            return name
    public = [name for name in defined if not name.startswith("_") and name != "main"]
    if len({id(vars(module)[name]) for name in public}) == 1:
        return public[0]
    if public:
        problem = f"more than one function could be the tool ({', '.join(public)}); choose one with --function"
    else:
        problem = f"the file defines no public function to call; name one {tool.replace('-', '_')} or run"
    raise qilbee_job.JobError("invalid_source", problem)


def is_scalar(value: object) -> bool:
    return type(value) in SCALARS and not (isinstance(value, float) and not math.isfinite(value))


class Hints:
    """Turns type hints into schemas. What it does not recognise accepts any JSON."""

    def __init__(self, module: types.ModuleType) -> None:
        self.names = vars(module)
        self.resolving: set[str] = set()

    def schema(self, hint: object) -> Schema:
        if isinstance(hint, typing.ForwardRef):
            hint = hint.__forward_arg__
        if isinstance(hint, str):
            return self.resolve(hint)
        origin, parts = typing.get_origin(hint) or hint, typing.get_args(hint)
        for scalar, name in SCALARS.items():
            if origin is scalar or (hint is None and name == "null"):
                return {"type": name}
        if origin is typing.Annotated:
            return self.schema(parts[0])
        if origin is typing.Literal and all(map(is_scalar, parts)):
            return {"enum": list(parts)}
        if origin is typing.Union or origin is types.UnionType:
            choices = [self.schema(part) for part in parts]
            return {"anyOf": choices} if choices and all(choices) else {}
        return self.container(origin, parts)

    def container(self, origin: object, parts: tuple[object, ...]) -> Schema:
        if origin is tuple and parts and parts[-1] is not Ellipsis:
            items = [self.schema(part) for part in parts]
            return {"type": "array", "prefixItems": items, "minItems": len(items), "maxItems": len(items)}
        if origin is tuple or origin in ARRAYS:
            return {"type": "array", **self.keyword("items", parts[:1])}
        if origin in OBJECTS:
            return {"type": "object", **self.keyword("additionalProperties", parts[1:])}
        return {}

    def keyword(self, name: str, hints: tuple[object, ...]) -> Schema:
        schema = self.schema(hints[0]) if hints else {}
        return {name: schema} if schema else {}

    def resolve(self, text: str) -> Schema:
        if text in self.resolving:
            return {}
        self.resolving.add(text)
        try:
            return self.schema(eval(text, self.names))
        except Exception:
            return {}
        finally:
            self.resolving.remove(text)

    def parameter(self, parameter: inspect.Parameter) -> Schema:
        schema = self.schema(parameter.annotation)
        null = {"type": "null"}
        # "limit: int = None" is common, and means that None is allowed.
        if parameter.default is None and schema and null not in schema.get("anyOf", [schema]):
            schema = {"anyOf": [*schema.get("anyOf", [schema]), null]}
        if is_scalar(parameter.default):
            schema["default"] = parameter.default
        return schema

    def arguments(self, signature: inspect.Signature) -> Schema:
        schema: Schema = {"type": "object", "properties": {}, "required": [], "additionalProperties": False}
        for name, parameter in signature.parameters.items():
            if parameter.kind is parameter.VAR_KEYWORD:
                schema["additionalProperties"] = self.schema(parameter.annotation)
            elif parameter.kind is not parameter.VAR_POSITIONAL:
                schema["properties"][name] = self.parameter(parameter)
                if parameter.default is parameter.empty:
                    schema["required"].append(name)
        return schema


def describe(request: dict[str, Any]) -> bytes:
    module = qilbee_job.load(request)
    name = choose(module, request["tool"], request["function"])
    function = getattr(module, name)
    signature, hints = inspect.signature(function), Hints(module)
    if [parameter.kind for parameter in signature.parameters.values()] == [inspect.Parameter.VAR_POSITIONAL]:
        problem = f"{name}{signature} cannot be given an input, which is keyword arguments; take a list instead"
        raise qilbee_job.JobError("invalid_source", problem)
    description = {
        "function": name,
        "description": (inspect.getdoc(function) or inspect.cleandoc(module.__doc__ or "")).strip()[:4000],
        "input_schema": hints.arguments(signature),
        "output_schema": hints.schema(signature.return_annotation),
    }
    return json.dumps(description, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")


def main() -> None:
    qilbee_job.serve(describe)
