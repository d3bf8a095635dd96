"""Fixes the clock that a tool sees. It stands still, except that sleeping moves it on.

Importing this replaces the functions that read the clock. They give the real time until it is fixed, so a template
imports this first, and the names that its packages then bind are the replacements.
"""

import ctypes
import datetime
import functools
import gc
import sys
import time
from collections.abc import Callable
from typing import Any

import qilbee_hooks

Function = Callable[..., Any]
SECOND = 10**9

real_ns, real_sleep, real_strftime, real_asctime = time.time_ns, time.sleep, time.strftime, time.asctime
fixed_ns: int | None = None


def fix(microseconds: int) -> None:
    global fixed_ns
    fixed_ns = microseconds * 1000


def nanoseconds() -> int:
    return real_ns() if fixed_ns is None else fixed_ns


def seconds() -> float:
    return nanoseconds() / SECOND


def advance(start_ns: int, slept: float) -> None:
    """Counts from the start of the sleep, so that those which overlap do not add up."""
    global fixed_ns
    if fixed_ns is not None and slept > 0:
        fixed_ns = max(fixed_ns, start_ns + round(float(slept) * SECOND))


def sleep(duration: float, /) -> None:
    start = nanoseconds()
    real_sleep(duration)
    # subprocess polls for as long as its child happens to take. The frame between is Replacement's.
    caller = sys._getframe(1).f_back
    if not caller or caller.f_globals.get("__name__") != "subprocess":
        advance(start, duration)


def strftime(pattern: str, moment: time.struct_time | None = None, /) -> str:
    return real_strftime(pattern, time.localtime() if moment is None else moment)


def asctime(moment: time.struct_time | None = None, /) -> str:
    return real_asctime(time.localtime() if moment is None else moment)


def defaulting_to_now(convert: Function) -> Function:
    return lambda moment=None, /: convert(seconds() if moment is None else moment)


class Replacement:
    """Like the built-in function, it does not become a method of a class that holds it, and is pickled by name."""

    def __init__(self, name: str, function: Function) -> None:
        self.__module__, self.__name__, self.__qualname__, self.__wrapped__ = "time", name, name, function

    def __call__(self, *arguments: object) -> object:
        return self.__wrapped__(*arguments)

    def __reduce__(self) -> str:
        return self.__name__


def now(cls: type[datetime.datetime], tz: datetime.tzinfo | None = None) -> datetime.datetime:
    return cls.fromtimestamp(seconds(), tz)


def utcnow(cls: type[datetime.datetime]) -> datetime.datetime:
    return now(cls, datetime.timezone.utc).replace(tzinfo=None)


def today(cls: type[datetime.date]) -> datetime.date:
    return cls.fromtimestamp(seconds())


def replace_class_method(owner: type, function: Function) -> None:
    """Changes the built-in class itself. A subclass in its place would miss C extensions, and fail exact checks."""
    (attributes,) = gc.get_referents(vars(owner))
    attributes[function.__name__] = classmethod(function)
    ctypes.pythonapi.PyType_Modified(ctypes.py_object(owner))


def replace_async_sleep(tasks: Any) -> None:  # noqa: ANN401
    original = tasks.sleep

    @functools.wraps(original)
    async def async_sleep(delay: float, result: object = None) -> object:
        start = nanoseconds()
        await original(delay)
        advance(start, delay)
        return result

    tasks.sleep = vars(sys.modules["asyncio"])["sleep"] = async_sleep


def replace_all() -> None:
    functions: dict[str, Function] = {"time": seconds, "time_ns": nanoseconds, "sleep": sleep}
    functions |= {"strftime": strftime, "asctime": asctime}
    functions |= {name: defaulting_to_now(getattr(time, name)) for name in ("gmtime", "localtime", "ctime")}
    for name, function in functions.items():
        setattr(time, name, Replacement(name, function))
    replace_class_method(datetime.datetime, now)
    replace_class_method(datetime.datetime, utcnow)
    replace_class_method(datetime.date, today)
    qilbee_hooks.after_import("asyncio.tasks", replace_async_sleep)


replace_all()
