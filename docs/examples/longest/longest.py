# /// script
# [tool.qilbee]
# calls = ["words"]
# ///
from qilbee import call


def longest(text: str) -> str:
    """Find the longest word of a text.

    >>> longest("Tools can compose")
    'compose'
    """
    found: list[str] = call("words", {"text": text})
    return max(found, key=len)
