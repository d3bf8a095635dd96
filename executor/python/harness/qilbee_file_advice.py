"""Says what to do about an exception that comes of a data file's being absent or read-only."""

import os
import re

import qilbee_job
import qilbee_modules

FILE_NAME = re.compile(r"[\w./-]*\w\.[A-Za-z]\w*")
DATABASE_SUFFIXES = (".db", ".sqlite", ".sqlite3")


def to_ship(name: str) -> str:
    name = os.path.normpath(name).removeprefix(qilbee_modules.FOLDER + "/")
    return f'If {name} is data that the tool needs, ship it: list it in files = ["{name}"] under [tool.qilbee].'


def is_data(path: str) -> bool:
    """Whether it is beside the source, or else is relative and named by the source, as opposed to by a caller."""
    if os.path.isabs(path):
        return qilbee_modules.is_inside(path)
    name = os.path.basename(path)
    return bool(name) and any(name in text for text in qilbee_job.sources().values())


def about_database(message: str) -> str:
    if "readonly database" in message:
        return "File arguments and data files are read-only: change a copy, from shutil.copyfile."
    if "no such table" not in message and "unable to open database" not in message:
        return ""
    # SQLite makes an empty database where it finds none.
    named = [name for text in qilbee_job.sources().values() for name in FILE_NAME.findall(text)]
    shipped = set(map(os.path.basename, qilbee_job.current.get("data", ())))
    for name in named:
        is_absent = os.path.basename(name) not in shipped and not (os.path.isfile(name) and os.path.getsize(name))
        if name.endswith(DATABASE_SUFFIXES) and is_absent:
            return to_ship(name.lstrip("/"))
    return ""


def advice(error: BaseException) -> str:
    """Returns a line to put after the exception's own message, or nothing."""
    if isinstance(error, FileNotFoundError):
        # Some libraries name the file only in their message.
        paths = [error.filename] if isinstance(error.filename, (str, os.PathLike)) else FILE_NAME.findall(str(error))
        return next((to_ship(path) for path in map(os.fsdecode, paths) if is_data(path)), "")
    if type(error).__name__ in ("OperationalError", "DatabaseError"):
        return about_database(str(error))
    return ""
