"""What a client returns, beside the API's own documents in qilbee.types."""

from dataclasses import dataclass
from typing import Any, TypedDict

from .errors import QilbeeError
from .types import Evaluation, Receipt, Release


class _Progress(TypedDict):
    done: float


class Progress(_Progress, total=False):
    total: float
    message: str


class Event(TypedDict, total=False):
    """Has one of: the next part of a call's logs, its latest progress, and its final state."""

    logs: str
    progress: Progress
    state: str


@dataclass(frozen=True)
class BatchResult:
    """What became of one input of a batch. `error` is what `call` would have raised."""

    number: int
    id: str
    receipt: Receipt | None
    error: QilbeeError | None

    @property
    def output(self) -> Any:
        """The call's output. It raises `error` if there is one."""
        if self.error:
            raise self.error
        return self.receipt and self.receipt.get("output")


@dataclass(frozen=True)
class Shipped:
    release: Release
    evaluation: Evaluation
