"""What a client raises. Each class says what is known about whether anything ran."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .types import CaseReport, Evaluation, Receipt, Replay


class QilbeeError(Exception):
    """The base of the client's errors. `code` is stable, and `message` is for people."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return f"{self.code}: {self.message}"

    def __reduce__(self) -> tuple[object, ...]:
        # The default would give `args` to a subclass's constructor, which takes others.
        return Exception.__new__, (type(self),), {**vars(self), "args": self.args}


class Refused(QilbeeError):
    """This request ran nothing. With a `receipt`, the call is not_started and its ID is used up."""

    def __init__(
        self,
        code: str,
        message: str,
        *,
        retry_after: float = 0,
        receipt: Receipt | None = None,
        replay: Replay | None = None,
    ) -> None:
        super().__init__(code, message)
        self.retry_after = retry_after
        self.receipt = receipt
        self.replay = replay


class OutcomeUnknown(QilbeeError):
    """The request may have taken effect. Repeat it under `id`: a new ID could run the tool twice."""

    def __init__(self, id: str, cause: str, *, receipt: Receipt | None = None) -> None:
        super().__init__("outcome_unknown", f"the outcome of {id} is unknown: {cause}")
        self.id = id
        self.receipt = receipt


class ToolFailed(QilbeeError):
    """The call failed or was cancelled. Its `receipt` has the logs, and any traceback."""

    def __init__(self, receipt: Receipt) -> None:
        failure = receipt.get("error")
        message = f"call {receipt['id']} of {receipt.get('tool')} {receipt['state']}"
        if failure:
            super().__init__(failure["code"], f"{message}: {failure['message']}")
        else:
            super().__init__(receipt["state"], message)
        self.id = receipt["id"]
        self.receipt = receipt


class ResultErased(QilbeeError):
    """The call succeeded, and its output has since been erased."""

    def __init__(self, receipt: Receipt) -> None:
        super().__init__("payload_erased", f"call {receipt['id']} succeeded, but its result was erased")
        self.id = receipt["id"]
        self.receipt = receipt


class NotShipped(QilbeeError):
    """A revision was evaluated, and not released. `code` is the verdict, or answers_changed."""

    def __init__(
        self, code: str, message: str, evaluation: Evaluation, failures: list[CaseReport], replay: Replay | None = None
    ) -> None:
        super().__init__(code, message)
        self.evaluation = evaluation
        self.failures = failures
        self.replay = replay
