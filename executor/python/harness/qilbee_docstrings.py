"""Takes the descriptions of parameters out of a docstring in Google, NumPy or Sphinx style."""

import inspect
import re
from collections.abc import Callable, Collection

import qilbee_wrappers

HEADING = re.compile(
    r"(?:(?:keyword|other|optional|required) )?(?:args|arguments|parameters|params|attributes|fields):?", re.IGNORECASE
)
NAMES = r"(?P<names>\*{0,2}\w+(?:, *\*{0,2}\w+)*)"
GOOGLE_ENTRY = re.compile(rf"(?:[-*] +)?`*{NAMES}`* *(?:\(.*?\))? *(?::| -+ )(?P<text>.*)")
NUMPY_ENTRY = re.compile(rf"{NAMES}(?: +:.*|:(?P<inline>.*))?(?P<text>)")
SPHINX_ENTRY = re.compile(
    r":(?:(?P<type>type|vartype)|param|parameter|arg|argument|key|keyword|ivar|var) (?:[^:]* )?(?P<names>\w+) *:"
    r"(?P<text>.*)"
)


def indent(line: str) -> int:
    return len(line) - len(line.lstrip())


class Docstring:
    """What it says of each name, and the rest of it. An entry for any other name stays in the rest."""

    def __init__(self, text: str, names: Collection[str]) -> None:
        self.lines, self.names = text.splitlines(), names
        self.described: dict[str, str] = {}
        self.taken: set[int] = set()
        for at, line in enumerate(self.lines):
            if at in self.taken:
                continue
            if HEADING.fullmatch(line.strip()):
                self.read_section(at)
            elif entry := SPHINX_ENTRY.fullmatch(line.strip()):
                self.read_entry(at, entry)

    @property
    def rest(self) -> str:
        kept = [line for at, line in enumerate(self.lines) if at not in self.taken]
        return "\n".join(kept).strip()

    def is_underlined(self, at: int) -> bool:
        return at + 1 < len(self.lines) and bool(re.fullmatch(r"-{3,}|={3,}", self.lines[at + 1].strip()))

    def read_section(self, heading: int) -> None:
        is_numpy = self.is_underlined(heading)
        at = first = self.next_text(heading + 1 + is_numpy)
        while at < len(self.lines) and indent(self.lines[at]) == indent(self.lines[first]):
            entry = (NUMPY_ENTRY if is_numpy else GOOGLE_ENTRY).fullmatch(self.lines[at].strip())
            # Where entries are not indented, the next heading looks like one.
            is_flush = not is_numpy and indent(self.lines[at]) <= indent(self.lines[heading])
            if not entry or self.is_underlined(at) or (is_flush and not self.known(entry)):
                break
            at = self.read_entry(at, entry)
        if at > first and self.taken.issuperset(range(first, at)):
            self.taken.update(range(heading, first))
        elif at > first and not self.lines[at - 1].strip():
            self.taken.discard(at - 1)

    def next_text(self, at: int) -> int:
        while at < len(self.lines) and not self.lines[at].strip():
            at += 1
        return at

    def known(self, entry: re.Match[str]) -> list[str]:
        names = [name.strip() for name in entry["names"].split(",")]
        return [name for name in names if name in self.names]

    def read_entry(self, at: int, entry: re.Match[str]) -> int:
        """Returns the line after the entry, which runs on through the lines that are indented further."""
        end = self.next_text(at + 1)
        while end < len(self.lines) and indent(self.lines[end]) > indent(self.lines[at]):
            end = self.next_text(end + 1)
        text = "\n".join(line.strip() for line in [entry["text"], *self.lines[at + 1 : end]]).strip()
        # After a NumPy entry's colon comes its type, unless it has no other text.
        text = text or (entry.groupdict().get("inline") or "").strip()
        for name in self.known(entry):
            self.taken.update(range(at, end))
            if text and not entry.groupdict().get("type"):
                self.described[name] = re.sub(r"(?<=\S)\n(?![-*] |\n)", " ", text)
        return end


def descriptions(owner: Callable[..., object], names: Collection[str]) -> dict[str, str]:
    """What a function says of its parameters, or a class and its bases say of their fields."""
    if not isinstance(owner, type):
        return Docstring(qilbee_wrappers.docstring(owner), names).described
    found: dict[str, str] = {}
    for base in reversed(owner.__mro__):
        found |= Docstring(inspect.cleandoc(base.__doc__ or ""), names).described
    for name, field in getattr(owner, "__dataclass_fields__", {}).items():
        text = getattr(field, "doc", None) or field.metadata.get("description")
        if isinstance(text, str):
            found[name] = text
    return found
