"""The shapes of files: bytes, paths, streams and images."""

import binascii
import importlib
import io
import itertools
import os
from collections.abc import Callable
from typing import Any

import qilbee_job
from qilbee_shapes import JSON, BuildError, Noted, Opaque, Remark, Schema, Shape, View

FOLDER = "/tmp/files"
ENCODINGS = ("base64", "text")
# Those of a stored file.
MEMBERS = {"name": "string", "media_type": "string", "size": "integer", "digest": "string"}
# How pydantic's schemas mark bytes and paths.
FILE_FORMATS = ("binary", "path", "file-path")
HOW_TO_GIVE = Remark(
    'A file: {"name", "text"}, {"name", "base64"}, or the unchanged object from an upload or an earlier result.'
)
# A stored file that could have come inline is copied. Copies count as the tool's memory, so their total is bounded.
MAX_COPY_BYTES, MAX_COPIED_BYTES = 1 << 20, 16 << 20
serial_numbers = itertools.count(1)
# The stored file that each copy was made from, by the copy's path.
copies: dict[str, JSON] = {}


def stored_schema() -> Schema:
    properties = {name: {"type": kind} for name, kind in MEMBERS.items()}
    return {"type": "object", "properties": properties, "required": list(MEMBERS), "additionalProperties": False}


def file_schema() -> Schema:
    inline = [
        {
            "type": "object",
            "properties": {"name": {"type": "string"}, encoding: {"type": "string"}},
            "required": [encoding],
            "additionalProperties": False,
        }
        for encoding in ENCODINGS
    ]
    return {"anyOf": [{"type": "string"}, *inline, stored_schema()], "description": HOW_TO_GIVE}


def is_stored(value: JSON) -> bool:
    return isinstance(value, dict) and value.keys() == MEMBERS.keys()


def is_inline(value: JSON) -> bool:
    if not isinstance(value, dict):
        return False
    has_one_content = value.keys() - {"name"} in [{encoding} for encoding in ENCODINGS]
    return has_one_content and all(isinstance(member, str) for member in value.values())


def real_path(value: JSON) -> str:
    """Where the executor has put a stored file, which is read-only."""
    for file in qilbee_job.current.get("files", ()):
        if all(file[member] == value[member] for member in MEMBERS):
            return str(file["path"])
    raise BuildError("file", "give the object from an upload or an earlier result, unchanged")


def new_folder() -> str:
    """Each file has a folder to itself, so that it can keep its name."""
    folders = (f"{FOLDER}/{number}" for number in serial_numbers)
    folder = next(itertools.filterfalse(os.path.lexists, folders))
    os.makedirs(folder)
    return folder


def is_to_be_copied(stored: JSON) -> bool:
    room = MAX_COPIED_BYTES - sum(file["size"] for file in copies.values())
    return bool(stored["size"] <= min(MAX_COPY_BYTES, room))


def working_path(stored: JSON) -> str:
    """Tools often write beside their input. A small one is copied, so that it behaves as it would inline."""
    real = real_path(stored)
    path = os.path.join(new_folder(), os.path.basename(real))
    if not is_to_be_copied(stored):
        import qilbee_links

        qilbee_links.make(real, path)
        return path
    with open(real, "rb") as source, open(path, "wb") as copy:
        copy.write(source.read())
    copies[path] = stored
    return path


class File(Shape):
    plain = False

    def __init__(self, kind: Callable[[Any], object]) -> None:
        self.kind, self.name = kind, "file"

    def schema(self, view: View) -> Schema:
        return stored_schema() if view.output else file_schema()

    def fits(self, value: JSON) -> bool:
        return isinstance(value, str) or is_inline(value) or is_stored(value)

    def content(self, value: JSON) -> bytes:
        if isinstance(value, str):
            return value.encode()
        if is_stored(value):
            with open(real_path(value), "rb") as file:
                return file.read()
        if not is_inline(value):
            raise BuildError(self.name, 'give a string, or an object with "base64" or "text" and an optional "name"')
        if "text" in value:
            return str.encode(value["text"])
        import base64

        try:
            return base64.b64decode("".join(value["base64"].split()), validate=True)
        except (binascii.Error, ValueError) as error:
            raise BuildError(self.name, f"its base64 cannot be read ({error})") from None

    def build(self, value: JSON) -> object:
        return self.kind(self.content(value))

    def prepare(self, value: JSON) -> object:
        return self.build(value) if isinstance(value, dict) and self.fits(value) else value


class SavedFile(File):
    def build(self, value: JSON) -> object:
        return self.kind(value if isinstance(value, str) else self.save(value))

    def save(self, value: JSON) -> str:
        if is_stored(value):
            return working_path(value)
        content = self.content(value)
        name = value.get("name", "").replace("\\", "/").rpartition("/")[2]
        try:
            path = os.path.join(new_folder(), "file" if name in ("", ".", "..") else name)
            with open(path, "wb") as file:
                file.write(content)
        except (OSError, ValueError) as error:
            reason = getattr(error, "strerror", error)
            raise BuildError(self.name, f"it cannot be saved as {name!r:.80} ({reason})") from None
        return path


class OpenedFile(SavedFile):
    """A stream or an image. Any other value than a file arrives as plain JSON, for a tool that reads that itself."""

    def __init__(self, name: str, open_path: Callable[[str], object]) -> None:
        super().__init__(open_path)
        self.name = name

    def schema(self, view: View) -> Schema:
        if view.output:
            return stored_schema()
        schema = file_schema()
        return schema | {"anyOf": [*schema["anyOf"][1:], Opaque(self.name).schema(view)]}

    def fits(self, value: JSON) -> bool:
        return is_inline(value) or is_stored(value)

    def build(self, value: JSON) -> object:
        if not self.fits(value):
            return value
        return self.kind(real_path(value) if is_stored(value) else self.save(value))


class Returned(Noted):
    """A class whose instances leave as files, and that arrives as it otherwise would."""

    def __init__(self, target: Shape, *, always: bool) -> None:
        super().__init__(target, {})
        self.always = always

    def schema(self, view: View) -> Schema:
        if not view.output:
            return self.target.schema(view)
        return stored_schema() if self.always else {}


def open_stream(path: str) -> object:
    return open(path, "rb")


def open_in_memory(path: str) -> object:
    with open(path, "rb") as file:
        stream = io.BytesIO(file.read())
    stream.name = os.path.basename(path)
    return stream


def open_image(path: str) -> object:
    pillow = importlib.import_module("PIL.Image")
    try:
        return pillow.open(path)
    except (OSError, pillow.DecompressionBombError) as error:
        raise BuildError("image", error) from None


def shape_of(kind: type[Any], file_kind: str, otherwise: Callable[[], Shape]) -> Shape:
    """The shape of a class that qilbee_results.file_kind knows."""
    if kind in (bytes, bytearray, memoryview):
        return File(kind)
    if kind is os.PathLike or any(base.__name__ == "PurePath" for base in kind.__mro__):
        import pathlib

        return SavedFile(pathlib.Path if kind is os.PathLike else kind)
    if file_kind == "stream":
        return OpenedFile(kind.__name__, open_in_memory if kind is io.BytesIO else open_stream)
    if file_kind == "image":
        return OpenedFile(kind.__name__, open_image)
    return Returned(otherwise(), always=file_kind != "block")
