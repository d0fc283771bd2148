"""Compute a list of items, so that one that fails spares the rest."""

import os
import pickle
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple

from resim_dask.errors import InputError
from resim_dask.threads import using_threads

# From what was shipped and some items, yields a value for each item in turn.
Produce = Callable[[Any, Sequence[Any]], Iterator[Any]]
_UNWATCHED = nullcontext()


class Attempt(NamedTuple):
    value: Any = None
    seconds: float = 0.0
    failure: str | None = None


class Overdue(BaseException):
    """Raised into a thread that has passed its time limit."""


def attempts(
    produce: Produce,
    subject: Any,
    items: Sequence[Any],
    watch: AbstractContextManager[Any] = _UNWATCHED,
) -> Iterator[Attempt]:
    values = None
    for turn in range(len(items)):
        started = time.perf_counter()
        try:
            # Dask has given out the cores already.
            with watch, using_threads(1):
                values = values or produce(subject, items[turn:])
                value, failure = next(values), None
        except (KeyboardInterrupt, Overdue):
            raise
        # A plug-in may call sys.exit.
        except BaseException as error:
            values, value, failure = None, None, describe(error)
        yield Attempt(value, time.perf_counter() - started, failure)


def describe(error: BaseException) -> str:
    # A message with lone surrogates could not be stored.
    message = f"{error!s:.600}".encode(errors="replace").decode()
    if isinstance(error, InputError):
        return message
    place = traceback.extract_tb(error.__traceback__)[-1]
    where = f"{os.path.basename(place.filename)}, line {place.lineno}"
    return f"{type(error).__name__}: {message} ({where})"


def prepared(pickled: bytes) -> Any:
    """What was shipped, with its kernels compiled if it says how."""
    try:
        subject = pickle.loads(pickled)
        if hasattr(subject, "warm_up"):
            subject.warm_up()
    except Exception as error:
        raise InputError(f"a worker could not load the job: {describe(error)}") from None
    return subject
