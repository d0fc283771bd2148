"""Small pieces of messages."""

import re
import sys
from collections.abc import Callable, Iterable


def note(text: str) -> None:
    """Progress and remarks go to standard error, so that results can be piped."""
    print(text, file=sys.stderr, flush=True)


def listed(items: Iterable[str], show: Callable[[str], str] = repr, limit: int = 10) -> str:
    """'a', 'b', 'c' and 40 more: a list that stays short however wide the table is."""
    every = list(items)
    shown = ", ".join(f"{show(item):.120}" for item in every[:limit])
    return shown + (f" and {len(every) - limit:,} more" if len(every) > limit else "")


def printable(text: str) -> str:
    """A column's name must not be able to steer the terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
