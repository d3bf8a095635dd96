"""Finds the server and the key, as the qilbee command does."""

import json
import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from .errors import Refused

_SETTINGS = ("url", "token", "scope", "ca_file")


@dataclass(frozen=True)
class Config:
    url: str
    token: str = field(repr=False)
    scope: str
    ca_file: str


def discover(url: str | None, token: str | None, scope: str | None) -> Config:
    """Takes what is left out from the environment, else from qilbee login, else from a qilbeed dev."""
    arguments = {"url": url, "token": token, "scope": scope}
    given = {name: arguments.get(name) or os.environ.get(f"QILBEE_{name.upper()}", "") for name in _SETTINGS}
    if given["url"] and given["token"]:
        return _checked(**given)
    home = Path(os.path.expanduser("~"), ".qilbee")
    for folder in (home, home / "dev"):
        saved = _read(folder / "client.json")
        # A saved key goes only to the server that it was saved for.
        if saved and given["url"].removesuffix("/") in ("", saved["url"]):
            return _checked(**{name: given[name] or saved[name] for name in _SETTINGS})
    if given["url"]:
        _check_url(given["url"])
        raise Refused("unauthenticated", f"there is no key for {given['url']}: set QILBEE_TOKEN, or run qilbee login")
    raise Refused(
        "unavailable",
        "no server is configured: start one with qilbeed dev, run qilbee login, or set QILBEE_URL and QILBEE_TOKEN",
    )


def _read(path: Path) -> dict[str, str] | None:
    try:
        saved = json.loads(path.read_bytes())
    except FileNotFoundError:
        return None
    except ValueError:  # which holds the file's text, and so must not be chained
        saved = None
    if not isinstance(saved, dict) or not all(isinstance(saved.get(name, ""), str) for name in _SETTINGS):
        raise Refused("invalid_request", f"{path} is not a saved configuration: run qilbee login again")
    return {name: saved.get(name, "") for name in _SETTINGS}


def _checked(url: str, token: str, scope: str, ca_file: str) -> Config:
    _check_url(url)
    token, scope = token.strip(), scope or "default"
    if not re.fullmatch(r"[!-~]+", token):
        raise Refused("invalid_request", "the token must be printable ASCII, with no space")
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]{0,63}", scope):
        rule = "must be 1 to 64 letters, digits, _ or -, starting with a letter"
        raise Refused("invalid_request", f"scope name {scope[:80]!r} {rule}")
    return Config(url.removesuffix("/"), token, scope, ca_file)


def _check_url(url: str) -> None:
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and "@" not in parts.netloc
    except ValueError:
        valid = False
    if not valid or not re.fullmatch(r"[!-~]+", url) or "?" in url or "#" in url:
        raise Refused("invalid_request", "the server's URL must look like https://HOST:PORT")
