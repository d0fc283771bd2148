"""Small pieces of messages."""

from collections.abc import Callable, Iterable


def listed(items: Iterable[str], show: Callable[[str], str] = repr, limit: int = 10) -> str:
    """'a', 'b', 'c' and 40 more: a list that stays short however wide the table is."""
    every = list(items)
    shown = ", ".join(f"{show(item):.120}" for item in every[:limit])
    return shown + (f" and {len(every) - limit:,} more" if len(every) > limit else "")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
