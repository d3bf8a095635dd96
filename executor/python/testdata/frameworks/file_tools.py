"""The same tools, for whichever framework marks them."""

import io
from pathlib import Path

from pydantic import BaseModel

PNG = b"\x89PNG\r\n\x1a\n"


class Scan(BaseModel):
    page: bytes
    copies: list[Path] = []
    folder: Path = Path("out")


def join(path: Path, blob: bytes, scan: Scan | None) -> Path:
    """Joins files."""
    out = path.with_suffix(".txt")
    out.write_bytes(path.read_bytes() + blob + (scan.page if scan else b""))
    return out


def raw() -> bytes:
    """Makes bytes."""
    return PNG


def nested() -> Scan:
    """Makes a model."""
    Path("a.csv").write_text("1")
    return Scan(page=PNG, copies=[Path("a.csv")])


def loose() -> dict[str, object]:
    """Makes a dict."""
    return {"n": 1, "chart": io.BytesIO(PNG)}


def missing():
    """Names no file."""
    return [Path("gone")]


TOOLS = [join, raw, nested, loose, missing]
