"""Sends the files of a result, or of a child's input, to the executor.

Each goes as a frame: the line {"file":SIZE}, and then exactly SIZE bytes.
"""

import hashlib
import os
import re
from collections.abc import Callable, Iterator
from typing import Any

import qilbee_contents
import qilbee_job
import qilbee_media
from qilbee_files import MEMBERS, copies
from qilbee_media import SAMPLE_BYTES
from qilbee_output import Content, FilesTooLargeError, NotJSONError

FileObject = dict[str, Any]
Bytes = bytes | bytearray | memoryview

PIECE_BYTES = 1 << 20
MAX_NAME_BYTES = 255


def pieces(descriptor: int, size: int) -> Iterator[memoryview]:
    """Gives fewer bytes if the file shrinks. Each piece is valid until the next."""
    buffer, offset = memoryview(bytearray(min(size, PIECE_BYTES))), 0
    while offset < size and (count := os.preadv(descriptor, [buffer[: size - offset]], offset)):
        offset += count
        yield buffer[:count]


def as_text(name: str) -> str:
    """Keeps the end of a long name, which has its extension."""
    return name.encode(errors="replace")[-MAX_NAME_BYTES:].decode(errors="ignore")


def name_from(key: object, *, any_extension: bool = False) -> str:
    """A key is a file's name if it has a known extension, or if asked, any other. That of "v1.2" is none."""
    if not isinstance(key, str):
        return ""
    is_name = qilbee_media.of_name(key) or (any_extension and re.search(r"\.(?![0-9]+\Z)[A-Za-z0-9]{1,16}\Z", key))
    return key.rpartition("/")[2] if is_name else ""


class Outbox:
    def __init__(self, write: Callable[[Bytes], object]) -> None:
        self.write = write
        self.limit: int = qilbee_job.current["file_bytes"]
        self.room = self.limit
        self.given: list[FileObject] = qilbee_job.current.get("files", [])
        # The size of each content that the executor has, by its digest.
        self.held: dict[str, int] = {file["digest"]: file["size"] for file in self.given}
        # The digest of each file whose name was made up.
        self.names: dict[str, str] = {}

    def add(self, value: object, key: object) -> FileObject:
        """Returns the object that stands for a file. key is that of its place, and may give it a name."""
        try:
            content = qilbee_contents.content_of(value, self.limit, name_from(key).rpartition(".")[2].lower())
            if isinstance(content.source, str):
                return self.add_path(content, content.source, key)
            data = memoryview(content.source)
        except (OSError, ValueError, TypeError) as error:
            problem = f"is of type {type(value).__name__}, and cannot be made a file"
            raise NotJSONError(problem, str(error)) from None
        digest = "sha256:" + hashlib.sha256(data).hexdigest()
        given = next((file for file in self.given if file["digest"] == digest), None)
        if given and not content.name and not content.media_type:
            return {member: given[member] for member in MEMBERS}
        if digest not in self.held:
            self.start_frame(len(data))
            self.write(data)
            self.held[digest] = len(data)
        return self.describe(content, key, digest, bytes(data[:SAMPLE_BYTES]), bytes(data[-SAMPLE_BYTES:]))

    def add_path(self, content: Content, path: str, key: object) -> FileObject:
        given = next((file for file in self.given if file["path"] == path), None)
        if given and content.name == os.path.basename(path):
            return {member: given[member] for member in MEMBERS}
        with open(path, "rb", buffering=0) as file:
            descriptor = file.fileno()
            size = os.fstat(descriptor).st_size
            digest = given["digest"] if given else self.send(descriptor, size)
            head, tail = (os.pread(descriptor, SAMPLE_BYTES, at) for at in (0, max(size - SAMPLE_BYTES, 0)))
        original = copies.get(path)
        if original and original["digest"] == digest and content.name == os.path.basename(path):
            return {member: original[member] for member in MEMBERS}
        return self.describe(content, key, digest, head, tail)

    def send(self, descriptor: int, size: int) -> str:
        """Reads the file once, unless its size says that the executor may have it already."""
        if size in self.held.values():
            hashed = hashlib.sha256()
            for piece in pieces(descriptor, size):
                hashed.update(piece)
            if self.held.get(digest := "sha256:" + hashed.hexdigest()) == size:
                return digest
        self.start_frame(size)
        hashed, left = hashlib.sha256(), size
        try:
            for piece in pieces(descriptor, size):
                hashed.update(piece)
                self.write(piece)
                left -= len(piece)
        finally:
            # What follows a short frame would be taken for part of it.
            for start in range(0, left, PIECE_BYTES):
                self.write(bytes(min(PIECE_BYTES, left - start)))
        if left or os.fstat(descriptor).st_size != size:
            raise NotJSONError("is a file that changed size as it was read", "wait for what writes it to finish")
        digest = "sha256:" + hashed.hexdigest()
        self.held[digest] = size
        return digest

    def start_frame(self, size: int) -> None:
        if size > self.room:
            limit = f"{self.limit >> 20} MiB" if self.limit % (1 << 20) == 0 else f"{self.limit} bytes"
            raise FilesTooLargeError(f"has {self.limit - self.room + size} bytes of files, over the limit of {limit}")
        self.room -= size
        self.write(b'{"file":%d}\n' % size)

    def describe(self, content: Content, key: object, digest: str, head: bytes, tail: bytes) -> FileObject:
        # A figure under "train.loss" is still a PNG.
        name = content.name or name_from(key, any_extension=content.stem == "file")
        stated = content.media_type or qilbee_media.table().get(content.extension.lower(), "")
        if content.is_guess:
            media_type = qilbee_media.of_name(name) or qilbee_media.recognise(head, tail) or stated
        else:
            media_type = stated or qilbee_media.of_name(name) or qilbee_media.recognise(head, tail)
        extension = content.extension if media_type == stated else qilbee_media.extension_of(media_type)
        if not name:
            stem = key if isinstance(key, str) and re.fullmatch(r"\w[\w -]{0,63}", key) else content.stem
            name = self.unused_name(stem, extension or "bin", digest)
        elif extension and content.extension and "." not in name:
            name += "." + extension
        return {
            "name": as_text(name),
            "media_type": as_text(media_type or qilbee_media.UNKNOWN),
            "size": self.held[digest],
            "digest": digest,
        }

    def unused_name(self, stem: str, extension: str, digest: str) -> str:
        name, number = f"{stem}.{extension}", 1
        while self.names.setdefault(name, digest) != digest:
            number += 1
            name = f"{stem}-{number}.{extension}"
        return name
