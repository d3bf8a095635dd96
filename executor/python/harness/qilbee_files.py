"""The shapes of bytes and Path arguments, which take files."""

import binascii
import itertools
import os
from typing import Any

from qilbee_shapes import JSON, BuildError, Schema, Shape, View

FOLDER = "/tmp/files"
ENCODINGS = ("base64", "text")
serial_numbers = itertools.count(1)


def file_schema() -> Schema:
    files = [
        {
            "type": "object",
            "properties": {"name": {"type": "string"}, encoding: {"type": "string"}},
            "required": [encoding],
            "additionalProperties": False,
        }
        for encoding in ENCODINGS
    ]
    return {"anyOf": [{"type": "string"}, *files]}


class File(Shape):
    plain = False

    def __init__(self, kind: type[Any]) -> None:
        self.kind, self.name = kind, "file"

    def schema(self, view: View) -> Schema:
        return {} if view.output else file_schema()

    def fits(self, value: JSON) -> bool:
        if not isinstance(value, dict):
            return isinstance(value, str)
        has_one_content = value.keys() - {"name"} in [{encoding} for encoding in ENCODINGS]
        return has_one_content and all(isinstance(member, str) for member in value.values())

    def content(self, value: JSON) -> bytes:
        if not self.fits(value):
            raise BuildError(self.name, 'give a string, or an object with "base64" or "text" and an optional "name"')
        if isinstance(value, str):
            return value.encode()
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
    """Each file has a folder to itself, so that it can keep its name."""

    def build(self, value: JSON) -> object:
        if isinstance(value, str):
            return self.kind(value)
        content = self.content(value)
        name = value.get("name", "").replace("\\", "/").rpartition("/")[2]
        folder = os.path.join(FOLDER, str(next(serial_numbers)))
        path = os.path.join(folder, "file" if name in ("", ".", "..") else name)
        try:
            os.makedirs(folder, exist_ok=True)
            with open(path, "wb") as file:
                file.write(content)
        except (OSError, ValueError) as error:
            reason = getattr(error, "strerror", error)
            raise BuildError(self.name, f"it cannot be saved as {name!r:.80} ({reason})") from None
        return self.kind(path)
