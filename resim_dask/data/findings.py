"""What checking a table turns up, gathered so that one message can name it all."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from shlex import quote
from typing import NoReturn

from resim_dask.errors import InputError
from resim_dask.wording import listed, printable

_MOST_FAULTS_SHOWN = 40


@dataclass
class Findings:
    notes: list[str] = field(default_factory=list)
    # Columns that cannot be variables, by the reason, which ends a sentence.
    left_out: dict[str, list[str]] = field(default_factory=dict)
    faults: list[str] = field(default_factory=list)
    # Further faults, so like the listed ones that only the mend names them.
    alike: int = 0
    # The options that would mend the faults.
    exclude: list[str] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)

    def leave_out(self, name: str, reason: str) -> None:
        self.left_out.setdefault(reason, []).append(name)

    def fault(self, text: str, exclude: str | None = None, missing: Iterable[str] = ()) -> None:
        self.faults.append(text)
        self.exclude += [] if exclude is None else [exclude]
        self.missing += [code for code in missing if code not in self.missing]

    def add_faults(self, later: "Findings") -> None:
        self.faults += later.faults
        self.alike += later.alike
        self.exclude += later.exclude
        self.missing += later.missing

    def add(self, later: "Findings") -> None:
        self.add_faults(later)
        self.notes += later.notes
        for reason, names in later.left_out.items():
            self.left_out.setdefault(reason, []).extend(names)

    def all_notes(self) -> tuple[str, ...]:
        gone = (f"Left out {listed(names)}: {why}." for why, names in self.left_out.items())
        return (*gone, *self.notes)

    def refuse(self) -> NoReturn:
        shown = [printable(text) for text in self.faults[:_MOST_FAULTS_SHOWN]]
        count = len(self.faults) + self.alike
        if hidden := count - len(shown):
            shown.append(f"and {hidden:,} more, which the mend below includes")
        head = "" if count == 1 else f"{count:,} faults:\n- "
        raise InputError(
            head + "\n- ".join(shown) + ".\nCorrect the table, or add:\n  "
            + "\nIn Python: ".join(_mend(self.exclude, self.missing))
        )  # fmt: skip


def exclude_hint(names: Sequence[str]) -> str:
    """How to leave columns out, on the command line and in Python."""
    return "{} ({})".format(*_mend(names, ()))


def _mend(exclude: Sequence[str], missing: Sequence[str]) -> tuple[str, str]:
    given = {key: list(values) for key, values in (("exclude", exclude), ("missing", missing))}
    flags = (f"--{key} {quote(value)}" for key, values in given.items() for value in values)
    keywords = (f"{key}={values!r}" for key, values in given.items() if values)
    return printable(" ".join(flags)), ", ".join(keywords)
