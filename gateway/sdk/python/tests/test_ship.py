from pathlib import Path

import pytest

from qilbee import Client, NotShipped, Refused


def adding(amount: str) -> str:
    return f'def add(n: int) -> int:\n    """Adds.\n\n    >>> add(1)\n    2\n    """\n    return n + {amount}\n'


def test_a_rejection_and_changed_answers_are_explained(either: Client, id: str) -> None:
    tool = f"add_{id}"
    assert either.ship(tool, adding("1")).release["number"] == 1
    assert either.ship(tool, adding("1")).release["number"] == 1
    with pytest.raises(NotShipped, match=r'case 1: {"n":1}\n  expected: 2\n  got: 3') as rejected:
        either.ship(tool, adding("2"))
    assert (rejected.value.code, len(rejected.value.failures)) == ("rejected", 1)

    assert either.call(tool, {"n": 5}) == 6
    with pytest.raises(NotShipped, match=r'{"n":5}\n  old: 6\n  new: 10\n.*accept_changes=True'):
        # Until the call is among the tool's recent ones, there is nothing to replay.
        while not list(either.list_calls(tool=tool, state="succeeded")):
            pass
        either.ship(tool, adding("n"))
    assert either.ship(tool, adding("n"), accept_changes=True).release["number"] == 2


def test_a_file_with_modules_data_and_options(client: Client, tmp_path: Path) -> None:
    source = tmp_path / "words.py"
    source.write_text(
        "from pathlib import Path\nimport helper\n\ndef other() -> int:\n    return 1\n\n"
        "def read() -> str:\n    return helper.PREFIX + Path('word.txt').read_text()\n"
    )
    client.ship(
        "word",
        source,
        cases=[{"input": {}, "expected": "a bee"}],
        modules={"helper.py": "PREFIX = 'a '\n"},
        files={"word.txt": b"bee"},
        function="read",
        description="Reads a word.",
        profile="default",
    )
    assert client.call("word") == "a bee"


def test_misuse_is_named(client: Client) -> None:
    with pytest.raises(Refused, match=r"give Path\('add.py'\)"):
        client.ship("add", "add.py")
    with pytest.raises(TypeError, match="host"):
        client.ship("add", adding("1"), host="example.com")  # type: ignore[call-arg]
