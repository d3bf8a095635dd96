import re
import unicodedata


def slugify(text: str) -> str:
    """Turn a title into the last part of a URL, without accents."""
    plain = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    return "-".join(re.findall(r"[a-z0-9]+", plain.lower()))
