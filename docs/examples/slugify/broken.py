import unicodedata


def slugify(text: str) -> str:
    """Turn a title into the last part of a URL, without accents."""
    words = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode().lower().split()
    slug = words[0]
    for word in words[1:]:
        slug += "-" + word
    return slug
