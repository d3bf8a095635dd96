"""Decides which paths a result may name: those of regular files in the call's own folders."""

import os
import stat

import qilbee_job
import qilbee_modules
from qilbee_output import NotJSONError

FOLDERS = ("/tmp/", "/dev/shm/", "/files/", qilbee_modules.FOLDER + "/")
AS_TEXT = "or use str(path) for the path itself"
NOT_REGULAR = {
    stat.S_IFDIR: ("a folder", f"return its files in a list, or an archive from shutil.make_archive, {AS_TEXT}"),
    stat.S_IFIFO: ("a pipe", "read it, and return the bytes"),
    stat.S_IFSOCK: ("a socket", "read it, and return the bytes"),
}


def check_regular(shown: str, mode: int) -> None:
    if not stat.S_ISREG(mode):
        kind, remedy = NOT_REGULAR.get(stat.S_IFMT(mode), ("a device", "return a regular file"))
        raise NotJSONError(f"is {shown!r:.200}, which is {kind}", remedy)


def check_inside(shown: str, path: str) -> None:
    if not (path + "/").startswith(FOLDERS):
        remedy = f"write the file in the working folder, /tmp, {AS_TEXT}"
        raise NotJSONError(f"is {shown!r:.200}, which is outside the call's own folders", remedy)


def is_supplied(path: str) -> bool:
    """Whether it is the real path of an argument or of a data file, to which the harness makes links."""
    request = qilbee_job.current
    data = (f"{qilbee_modules.FOLDER}/{name}" for name in request.get("data", ()))
    return path in data or any(file["path"] == path for file in request.get("files", ()))


def resolve(shown: str) -> str:
    """Returns the real path of the file, or raises NotJSONError."""
    check_inside(shown, os.path.abspath(shown))
    path = "/"
    try:
        for step in os.path.join(os.getcwd(), shown).split("/"):
            path = os.path.normpath(os.path.join(path, step))
            if os.path.islink(path):
                if not is_supplied(target := os.readlink(path)):
                    remedy = "return the path of the file itself, or its bytes"
                    raise NotJSONError(f"is {shown!r:.200}, where {path!r:.200} is a link", remedy)
                path = target
        mode = os.lstat(path).st_mode
    except (FileNotFoundError, NotADirectoryError):
        remedy = f"write the file and leave it in place, which a TemporaryDirectory does not, {AS_TEXT}"
        raise NotJSONError(f"is {shown!r:.200}, which does not exist", remedy) from None
    check_inside(shown, path)  # after a link, ".." leads elsewhere than it reads
    check_regular(shown, mode)
    return path


def is_file(path: "os.PathLike[str]") -> bool:
    try:
        resolve(os.fsdecode(path))
    except (NotJSONError, OSError, ValueError):
        return False
    return True
