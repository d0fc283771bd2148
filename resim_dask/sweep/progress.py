"""A bar on a terminal; elsewhere, such as in a log or a notebook, an occasional line."""

import sys
import time
from typing import Any, Self

from resim_dask.wording import counted, note

_LINE_SECONDS = 15.0


def roughly(seconds: float) -> str:
    for unit, size in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{max(seconds, 1):.0f} s"


def _bar(total: int) -> Any:
    """None on a terminal that cannot redraw a line."""
    from rich import progress
    from rich.console import Console

    bar = progress.Progress(
        progress.BarColumn(),
        progress.TextColumn("{task.description}", markup=False),
        console=Console(stderr=True, force_jupyter=False),
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
    )
    bar.add_task("", total=total)
    return bar if bar.console.is_interactive else None


class Progress:
    def __init__(self, total: int, shown: bool, noun: str = "cell") -> None:
        self.total, self.done, self.failed = total, 0, 0
        self._shown, self._noun = shown, noun
        self._bar = _bar(total) if shown and sys.stderr.isatty() else None
        self._next_line = time.monotonic() + 2

    def __enter__(self) -> Self:
        if self._bar:
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar:
            self._bar.stop()

    def note(self, text: str) -> None:
        if self._shown:
            note(text)

    def show(self, threads: int, seconds_left: float | None) -> None:
        text = f"{self.done:,} of {counted(self.total, self._noun)}"
        text += f", {self.failed:,} failed" if self.failed else ""
        if not threads:
            text += ", waiting for workers"
        elif seconds_left is not None:
            text += f", about {roughly(seconds_left)} left on {counted(threads, 'worker')}"
        if self._bar:
            completed = self.done + self.failed
            (task,) = self._bar.task_ids
            self._bar.update(task, completed=completed, description=text, refresh=True)
        elif (late := time.monotonic() - self._next_line) > (0 if seconds_left else _LINE_SECONDS):
            self.note(text)
            self._next_line += late + _LINE_SECONDS
