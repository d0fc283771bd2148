"""The one error that users are meant to see."""

from collections.abc import Mapping
from difflib import get_close_matches
from typing import TypeVar

T = TypeVar("T")


class InputError(ValueError):
    """Bad input. The message names the cause and the mend; the command line exits 2."""


def look_up(table: Mapping[str, T], name: str, kind: str) -> T:
    """The entry of a table of learners, families or methods, or an error that lists them."""
    if name in table:
        return table[name]
    guess = "".join(f" (did you mean {near!r}?)" for near in get_close_matches(name, table, n=1))
    raise InputError(f"unknown {kind} {name!r}{guess}; choose from {', '.join(table)}")
