"""Results go to standard output; progress and notes go to standard error."""

import json
import math
from collections.abc import Iterable
from typing import Annotated, Any

import typer

from resim_dask.wording import note, printable

JsonFlag = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]


def print_notes(notes: Iterable[str]) -> None:
    for text in notes:
        note(f"Note: {printable(text)}")


def print_json(document: Any) -> None:
    print(json.dumps(_plain(document), indent=2, allow_nan=False))


def _plain(value: Any) -> Any:
    """numpy's types as Python's, and NaN as null."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
