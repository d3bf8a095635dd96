"""Tells Qilbee's own refusals from those of a proxy or another product."""

import time
from email.utils import mktime_tz, parsedate_tz

from . import _json
from .errors import Refused

CODES = {
    400: "invalid_request",
    401: "unauthenticated",
    403: "forbidden not_granted quota_exceeded call_declined",
    404: "not_found",
    408: "invalid_request",
    409: "idempotency_conflict release_mismatch reference_mismatch not_released artifact_revoked tool_archived "
    "decision_not_accepted decision_stale already_published already_decided no_rollback_target breaking_change "
    "cases_changed answers_changed still_open lease_lost revision_mismatch budget_exhausted executor_in_use",
    413: "limit_exceeded",
    421: "misdirected",
    422: "invalid_request invalid_input invalid_source invalid_schema invalid_cases unknown_file unknown_policy",
    429: "overloaded",
    500: "internal",
    503: "no_executor unavailable packages_unavailable outcome_unknown restore_pending",
    507: "disk_full",
}


def recognize(status: int, media_type: str, body: bytes, retry_after: float) -> Refused | None:
    problem = _json.decode_object(body) if media_type == "application/problem+json" else None
    if not problem or not problem.get("title") or problem.get("type") or problem.get("instance"):
        return None
    if problem.get("status") != status or problem.get("code") not in CODES.get(status, "").split():
        return None
    detail = str(problem.get("detail", ""))
    return Refused(problem["code"], detail, retry_after=retry_after, replay=problem.get("replay"))


def retry_after(header: str) -> float:
    """Reads Retry-After, as seconds or as a date. It is 0 if there is no wait."""
    if header.isascii() and header.isdigit():
        return min(float(header), 2**32)
    try:
        date = parsedate_tz(header)
        return max(mktime_tz(date) - time.time(), 0) if date else 0
    except (ValueError, OverflowError):
        return 0
