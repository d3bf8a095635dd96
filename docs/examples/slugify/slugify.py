import re


def slugify(text: str) -> str:
    """Turn a title into the last part of a URL."""
    return "-".join(re.findall(r"[a-z0-9]+", text.lower()))
