import re


def words(text: str) -> list[str]:
    """Split a text into its words.

    >>> words("Hello, world!")
    ['Hello', 'world']
    """
    return re.findall(r"\w+", text)
