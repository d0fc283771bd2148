"""What a user says about a table's columns, in Python, on the command line or in a job."""

import csv
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, get_args

from resim_dask.data.dataset import Kind
from resim_dask.errors import InputError, look_up
from resim_dask.graphs.names import Columns, as_names

KINDS: dict[str, Kind] = {kind: kind for kind in get_args(Kind)}
# A kind, or an ordinal column's labels from lowest to highest.
Declared = Kind | tuple[str, ...]


class Choices(NamedTuple):
    drop_missing: bool = False
    # Each column, which may have wildcards, with what is declared of it.
    kinds: tuple[tuple[str, Declared], ...] = ()
    # A code for every column but the group, or "column=code".
    missing: tuple[str, ...] = ()
    group: str | None = None

    def then(self, later: "Choices") -> "Choices":
        return Choices(
            self.drop_missing or later.drop_missing,
            self.kinds + later.kinds,
            self.missing + later.missing,
            self.group if later.group is None else later.group,
        )

    def check(self, names: Sequence[str]) -> None:
        self.declared(names)
        self.codes(names)

    def declared(self, names: Sequence[str]) -> dict[str, Declared]:
        """A name given in full outranks a wildcard."""
        columns = Columns(names if self.kinds else ())
        return {
            names[j]: kind
            for pattern, kind in sorted(self.kinds, key=lambda pair: "*" not in pair[0])
            for j in columns.matching(pattern, "--kind")
        }

    def codes(self, names: Sequence[str]) -> dict[str, list[str]]:
        """The codes for a missing value in each column that has any."""
        columns = Columns(names if self.missing else ())
        found: dict[str, list[str]] = {}
        # Clinic 99 is a clinic, though 99 is no age.
        group = None if self.group is None else Columns(names).position(self.group, "--group")
        for text in self.missing:
            pattern, equals, code = text.partition("=")
            # A code may itself be <=5.
            if equals and pattern.strip("<>!= "):
                chosen = [names[j] for j in columns.matching(pattern, "--missing")]
            else:
                chosen, code = [name for j, name in enumerate(names) if j != group], text
            for name in chosen:
                found.setdefault(name, []).append(code.strip())
        return found


def as_choices(
    drop_missing: bool = False, kinds: Any = None, missing: Any = (), group: Any = None
) -> Choices:
    """`kinds` and `missing` are mappings by column, or texts as on the command line."""
    if isinstance(missing, Mapping):
        missing = [f"{name}={code}" for name, codes in missing.items() for code in as_names(codes)]
    pairs = kinds.items() if isinstance(kinds, Mapping) else map(_split, as_names(kinds))
    return Choices(
        drop_missing,
        tuple((str(name), _declared(kind)) for name, kind in pairs),
        tuple(as_names(missing)),
        None if group is None else str(group),
    )


def _split(text: str) -> tuple[str, str]:
    name, _, kind = text.rpartition("=")
    if kind not in KINDS:
        name, _, kind = text.partition("=")
    if not name or not kind:
        raise InputError(
            f"--kind takes a column and its kind, as in --kind stage=ordinal "
            f"(kinds={{'stage': 'ordinal'}}), not {text!r:.60}"
        )
    return name, kind


def _declared(kind: Any) -> Declared:
    if isinstance(kind, str) and "," in kind:
        kind = next(csv.reader([kind], skipinitialspace=True))
    labels = as_names(kind)
    return tuple(labels) if len(labels) > 1 else look_up(KINDS, "".join(labels), "kind")
