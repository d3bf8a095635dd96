"""Finds the content of a value that stands for a file."""

import io
import os
from typing import Any

import qilbee_paths
from qilbee_output import Content, NotJSONError
from qilbee_pictures import of_figure, of_image
from qilbee_results import file_kind, is_a

Value = Any


def content_of(value: Value, size_limit: int, extension: str) -> Content:
    """extension is that of the name which its place gives it, if any."""
    kind: type = type(value)
    match "stream" if isinstance(value, io.TextIOWrapper) else file_kind(kind):
        case "content":
            return value  # type: ignore[no-any-return]
        case "bytes":
            return Content(value.tobytes() if isinstance(value, memoryview) else value)
        case "path":
            return of_path(os.fsdecode(value))
        case "stream":
            return of_stream(value, size_limit)
        case "temporary":
            return of_temporary(value, size_limit)
        case "image":
            return of_image(value, extension)
        case "figure":
            return of_figure(value, extension)
        case _:
            return of_wrapper(value, extension)


def of_path(path: str) -> Content:
    return Content(qilbee_paths.resolve(path), os.path.basename(path))


def of_stream(stream: Value, size_limit: int) -> Content:
    """Takes the whole of it, wherever its position is: after writing, that is at the end."""
    if isinstance(stream, io.TextIOWrapper):
        if not stream.closed:
            stream.flush()
        stream = stream.buffer
    path = getattr(stream, "name", None)
    path = os.fsdecode(path) if isinstance(path, (str, bytes, os.PathLike)) else ""
    name = os.path.basename(path)
    is_on_disk = isinstance(getattr(stream, "raw", stream), io.FileIO)
    if stream.closed:
        if is_on_disk and path:
            return of_path(path)
        raise NotJSONError(f"is a closed {type(stream).__name__}", "leave it open, or return its bytes")
    if isinstance(stream, io.BytesIO):
        return Content(stream.getvalue(), name)
    if is_on_disk:
        stream.flush()
        # Through this link a file can be read although it is open only for writing, or has been deleted.
        opened = f"/proc/self/fd/{stream.fileno()}"
        real = os.readlink(opened)
        qilbee_paths.check_regular(path or real, os.fstat(stream.fileno()).st_mode)
        qilbee_paths.check_inside(path or real, real)
        return Content(real if qilbee_paths.is_supplied(real) else opened, name)
    if not stream.readable():
        raise NotJSONError(f"is a {type(stream).__name__} that cannot be read", "close it, and return its Path")
    if stream.seekable():
        stream.seek(0)
    content = bytearray()
    while len(content) <= size_limit and (piece := stream.read(1 << 20)):
        content += piece
    # A name such as that of a GzipFile is not that of the bytes that it gives.
    return Content(content, name if is_a(stream, "zipfile", "ZipExtFile") else "")


def of_temporary(wrapper: Value, size_limit: int) -> Content:
    """Its name is random, so only the extension is kept."""
    stream = wrapper._file if is_a(wrapper, "tempfile", "SpooledTemporaryFile") else wrapper.file
    name = wrapper.name if isinstance(wrapper.name, str) else ""
    content = of_path(name) if stream.closed and name else of_stream(stream, size_limit)
    return Content(content.source, extension=os.path.splitext(name)[1][1:])


def of_wrapper(value: Value, extension: str) -> Content:
    """A framework's own class for an image, a sound or a file."""
    import qilbee_blocks

    if is_a(value, "pydantic_ai.messages", "BinaryContent"):
        return qilbee_blocks.typed(value.data, value.media_type)
    if is_a(value, "smolagents.agent_types", "AgentType"):
        if value._path:
            return of_path(os.fsdecode(value._path))
        if is_a(value, "PIL.Image", "Image"):
            return of_image(value.to_raw(), extension)
        return Content(qilbee_paths.resolve(value.to_string()), stem="audio")
    name = getattr(value, "_name", None) or ""
    if value.path:
        path = os.fsdecode(value.path)
        return Content(qilbee_paths.resolve(path), name or os.path.basename(path))
    # Without a format, the class only guesses.
    content = qilbee_blocks.typed(value.data, value._mime_type, name)
    content.is_guess = not value._format
    return content
