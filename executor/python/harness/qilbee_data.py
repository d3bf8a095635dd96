"""Lets a tool open its data files and file arguments, which are read-only, as it does on its author's machine."""

import functools
import os
from typing import Any

import qilbee_links
import qilbee_modules

WORKING_FOLDER = "/tmp"
SQLITE_HEADER = b"SQLite format 3\0"


def link(names: list[str]) -> None:
    """Lets a tool open its data by paths from the working folder too."""
    for folder in {os.path.dirname(name) for name in names} - {""}:
        os.makedirs(f"{WORKING_FOLDER}/{folder}", exist_ok=True)
    for name in names:
        qilbee_links.make(f"{qilbee_modules.FOLDER}/{name}", f"{WORKING_FOLDER}/{name}")


def is_whole_database(path: str) -> bool:
    """One that comes with its write-ahead log needs that to be read."""
    with open(path, "rb", buffering=0) as file:
        return file.read(len(SQLITE_HEADER)) == SQLITE_HEADER and not os.path.exists(path + "-wal")


def open_as_immutable(databases: set[str]) -> None:
    """To read a database in WAL mode, SQLite writes files beside it, unless told that it cannot change."""
    import sqlite3
    import urllib.parse

    original = sqlite3.connect

    @functools.wraps(original)
    def connect(database: Any, *args: Any, **kwargs: Any) -> Any:  # noqa: ANN401
        path = os.fsdecode(database)
        if path.startswith("file:"):
            path = urllib.parse.unquote(urllib.parse.urlsplit(path).path)
        if (path := os.path.realpath(path)) in databases:
            database, kwargs["uri"] = f"file:{urllib.parse.quote(path)}?immutable=1", True
        return original(database, *args, **kwargs)

    sqlite3.connect = sqlite3.dbapi2.connect = connect


def set_up(request: dict[str, Any]) -> None:
    names = request.get("data", [])
    link(names)
    paths = [f"{qilbee_modules.FOLDER}/{name}" for name in names] + [file["path"] for file in request.get("files", ())]
    if databases := set(filter(is_whole_database, paths)):
        open_as_immutable(databases)
