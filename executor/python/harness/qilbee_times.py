"""ISO 8601 as the standard library lacks it: durations, and what Python 3.10 cannot read."""

import re
from datetime import timedelta

UNITS = ("weeks", "days", "hours", "minutes", "seconds")
DURATION = r"([-+]?)P(?=.)(?:#W)?(?:#D)?(?:T(?=.)(?:#H)?(?:#M)?(?:#S)?)?".replace("#", r"(\d+(?:\.\d+)?)")


def portable(text: str) -> str:
    """Python 3.10 reads no Z, and only fractions of three or six digits."""
    text = re.sub(r"[Zz]$", "+00:00", text)
    return re.sub(r"(?<=:\d\d)[.,](\d+)", lambda fraction: "." + fraction[1][:6].ljust(6, "0"), text)


def read_duration(value: str | float) -> timedelta:
    if not isinstance(value, str):
        return timedelta(seconds=value)
    match = re.fullmatch(DURATION, value)
    if not match:
        raise ValueError("give seconds, or an ISO 8601 duration without years or months, such as P1DT2H30M")
    sign, *amounts = match.groups()
    length = timedelta(**{unit: float(amount) for unit, amount in zip(UNITS, amounts, strict=True) if amount})
    return -length if sign == "-" else length


def write_duration(value: timedelta) -> str:
    if value < timedelta():
        return "-" + write_duration(-value)
    nanoseconds = getattr(value, "nanoseconds", 0)  # of a pandas Timedelta
    seconds = f"{value.seconds % 60}.{value.microseconds:06}{nanoseconds:03}".rstrip("0").rstrip(".")
    amounts = {"H": str(value.seconds // 3600), "M": str(value.seconds // 60 % 60), "S": seconds}
    clock = "".join(amount + unit for unit, amount in amounts.items() if amount != "0")
    if not value.days:
        return f"PT{clock or '0S'}"
    return f"P{value.days}DT{clock}" if clock else f"P{value.days}D"
