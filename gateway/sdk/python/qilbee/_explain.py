"""Says why a revision was not released."""

from . import _json
from .errors import Refused
from .types import Answer, CaseReport, Decision, Result

BRIEF_CHARACTERS = 200


def rejection(decision: Decision, failures: list[CaseReport]) -> str:
    lines = [f"decision {decision['id']}: {decision['reason']}"]
    for report in failures:
        case = dict(report["case"])
        wanted = {name: case[name] for name in ("expected", "matches", "raises", "succeeds") if name in case}
        lines.append(f"case {report['number']}: {_brief(case.get('input'))}")
        lines += [f"  {name}: {_brief(value)}" for name, value in wanted.items()]
        lines.append(f"  got: {_answer(report['actual'])}")
    return "\n".join(lines)


def changes(refusal: Refused) -> str:
    lines, accept = [refusal.message], "accept_changes=True"
    if replay := refusal.replay:
        for change in ("findings" in replay and replay["findings"]["changes"]) or ():
            lines.append(f"call {change['call']}" + (f": {_brief(change['input'])}" if "input" in change else ""))
            lines += [f"  old: {_answer(change.get('old'))}", f"  new: {_answer(change.get('new'))}"]
        if replay.get("number", 1) > 1:
            accept += f", replay={replay['number']}"
    return "\n".join([*lines, f"if the new answers are right, ship it again with {accept}"])


def _answer(answer: Answer | Result | None) -> str:
    if answer and (failure := answer.get("error")):
        return f"{failure['code']}: {_brief(failure['message'])}"
    return _brief(answer["output"]) if answer and "output" in answer else "not shown"


def _brief(value: object) -> str:
    """As JSON, a tool's text has no line break or escape character for a terminal to act on."""
    text = _json.encode(value).decode()
    return text if len(text) <= BRIEF_CHARACTERS else f"{text[:BRIEF_CHARACTERS]}..."
