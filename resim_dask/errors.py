"""The one error that users are meant to see."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from difflib import get_close_matches
from typing import TypeVar

T = TypeVar("T")


class InputError(ValueError):
    """Bad input. The message names the cause and the mend; the command line exits 2."""


@contextmanager
def naming_field(field: str) -> Iterator[None]:
    """Say which field of a job an error is about."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{field}: {error}") from None


def look_up(table: Mapping[str, T], name: str, kind: str) -> T:
    """The entry of a table of learners, families or methods, or an error that lists them."""
    if name in table:
        return table[name]
    guess = "".join(f" (did you mean {near!r}?)" for near in get_close_matches(name, table, n=1))
    raise InputError(f"unknown {kind} {name!r}{guess}; choose from {', '.join(table)}")
