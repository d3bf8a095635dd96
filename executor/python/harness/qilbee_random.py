"""Keeps the calls that are forked from one template from drawing the same random values.

Each job gets a new state for every generator that the system had seeded. A job's own forks get one too, unless it
has seeded or used that generator: without preloading, each of a pool's workers might have made its own.
"""

import contextlib
import gc
import os
import sys
import weakref
from collections.abc import Callable, Iterable, Iterator
from typing import Any

MERSENNE_WORDS = 624

# The instances of random.Random whose state last came from the system, and not from a seed or a saved state.
system_seeded: weakref.WeakSet[Any] = weakref.WeakSet()
# What each fork runs. The first run of each takes its process to be the job.
renewals: list[Callable[[], None]] = []


@contextlib.contextmanager
def noting_seeds(packages: Iterable[str]) -> Iterator[None]:
    """Fills in system_seeded while some packages load."""
    # Importing random makes each fork slower, and these make no generator of that kind.
    if set(packages) <= {*sys.stdlib_module_names, "numpy"}:
        yield
        return
    import random

    kind: Any = random.Random
    seed, setstate = kind.seed, kind.setstate

    def note_seed(generator: object, a: object = None, version: int = 2) -> None:
        seed(generator, a, version)
        if type(generator) is kind:  # a subclass may have more state
            (system_seeded.add if a is None else system_seeded.discard)(generator)

    def note_state(generator: object, state: object) -> None:
        setstate(generator, state)
        if type(generator) is kind:
            system_seeded.discard(generator)

    kind.seed, kind.setstate = note_seed, note_state
    yield
    kind.seed, kind.setstate = seed, setstate


def has_shared_generator() -> bool:
    """Whether there is a new random generator that forks would not renew."""
    kinds: tuple[type, ...] = ()
    renewed = list(system_seeded)
    if random := sys.modules.get("random"):
        kinds = (random.Random,)
        renewed.append(random._inst)
    if numpy_random := sys.modules.get("numpy.random"):
        kinds += (numpy_random.BitGenerator,)
        renewed.append(default := numpy_random.mtrand._rand._bit_generator)
        if type(default) is not numpy_random.MT19937:  # the only kind that a fork renews
            return True
    gc.collect()
    objects = gc.get_objects()
    gc.freeze()  # so that the next search has only what is new
    # tempfile makes a new one in each process.
    renewed += [vars(it).get("_rng") for it in objects if type(it).__name__ == "_RandomNameSequence"]
    found = [it for it in objects if issubclass(type(it), kinds) and type(it).__name__ != "SystemRandom"]
    return any(all(it is not known for known in renewed) for it in found)


def renew_generator_in_forks(generator: Any) -> None:  # noqa: ANN401
    given: list[object] = []

    def renew() -> None:
        if not given or given[0] == generator.getstate():
            generator.seed()
            given[:] = [generator.getstate()]

    renewals.append(renew)


def renew_numpy_state_in_forks() -> None:
    """Does what numpy.random.seed would, and touches far fewer pages."""
    random = sys.modules["numpy.random"]
    random.seed()  # which also drops the seed sequence, from which a tool could spawn generators
    generator, key = random.mtrand._rand._bit_generator, bytearray()

    def renew() -> None:
        if not key or bytes(generator.state["state"]["key"]) == key:
            key[:] = os.urandom(4 * MERSENNE_WORDS)
            words = memoryview(key).cast("I")
            generator.state = {"bit_generator": "MT19937", "state": {"key": words, "pos": MERSENNE_WORDS}}

    renewals.append(renew)


def renew_authkey_in_jobs() -> None:
    """A job's own forks must share its key."""
    pending = [sys.modules["multiprocessing.process"].current_process()]

    def renew() -> None:
        if pending:
            pending.pop().authkey = os.urandom(32)

    renewals.append(renew)


def renew_in_forks() -> None:
    """Runs once everything is loaded. The standard library renews its default generator by itself."""
    for generator in system_seeded:
        renew_generator_in_forks(generator)
    if "numpy.random" in sys.modules:
        renew_numpy_state_in_forks()
    if "multiprocessing.process" in sys.modules:
        renew_authkey_in_jobs()
    for renew in renewals:
        os.register_at_fork(after_in_child=renew)


def renew_now() -> None:
    """Follows renew_in_forks in an interpreter that will run the job itself, and not in a fork."""
    for renew in renewals:
        renew()
