"""Names a file's media type, by its extension or its first bytes."""

import functools

UNKNOWN = "application/octet-stream"
# How much of each end of a file recognise needs.
SAMPLE_BYTES = 1 << 16
# By extension, an offset and the bytes that a file has there.
SIGNATURES: dict[str, tuple[int, bytes | tuple[bytes, ...]]] = {
    "png": (0, b"\x89PNG\r\n"),
    "jpg": (0, b"\xff\xd8\xff"),
    "gif": (0, (b"GIF87a", b"GIF89a")),
    "webp": (8, b"WEBPVP8"),
    "tiff": (0, (b"II*\0", b"MM\0*")),
    "svg": (0, b"<svg "),
    "wav": (8, b"WAVEfmt "),
    "mp3": (0, (b"ID3\3", b"ID3\4")),
    "ogg": (0, b"OggS\0"),
    "flac": (0, b"fLaC"),
    "mp4": (4, (b"ftypiso", b"ftypmp4")),
    "pdf": (0, b"%PDF-"),
    "zip": (0, b"PK\3\4"),
    "gz": (0, b"\x1f\x8b\x08"),
    "parquet": (0, b"PAR1\x15"),
    "sqlite": (0, b"SQLite format 3\0"),
}
# An office document is a zip archive, whose list of members is at its end.
MAIN_MEMBERS = {"xlsx": b"xl/workbook.xml", "docx": b"word/document.xml", "pptx": b"ppt/presentation.xml"}


@functools.cache
def table() -> dict[str, str]:
    """By extension. The module mimetypes would add types that depend on Python's version."""
    with open("/etc/mime.types") as file:
        rows = [line.split() for line in file if not line.startswith("#")]
    return {extension: row[0] for row in rows for extension in row[1:]}


def of_name(name: str) -> str:
    _, dot, extension = name.rpartition(".")
    return table().get(extension.lower(), "") if dot else ""


def extension_of(media_type: str) -> str:
    known = (extension for extension, listed in table().items() if listed == media_type)
    # The frameworks make up types such as audio/wav and application/xlsx.
    subtype = media_type.partition("/")[2]
    return next(known, subtype if subtype in table() else "")


def recognise(head: bytes, tail: bytes) -> str:
    """The media type of a file that starts and ends so, or nothing."""
    extension = next((name for name, (offset, mark) in SIGNATURES.items() if head.startswith(mark, offset)), "")
    if head.startswith(b"<?xml") and b"<svg " in head[:512]:
        extension = "svg"
    if extension == "zip" and b"[Content_Types].xml" in head + tail:
        extension = next((name for name, member in MAIN_MEMBERS.items() if member in tail), extension)
    return table().get(extension, "")
