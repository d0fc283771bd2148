"""`resim select`."""

import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

from resim_dask.cli.options import (
    DataFile,
    Decimal,
    DropMissing,
    Exclude,
    Group,
    Kinds,
    Missing,
    Seed,
    Sheet,
    column_named,
)
from resim_dask.cli.output import JsonFlag, print_json, print_notes
from resim_dask.errors import InputError, look_up
from resim_dask.wording import note

if TYPE_CHECKING:
    from resim_dask.selection.result import Method

app = typer.Typer()

_PLOT_SUFFIXES = (".html", ".png", ".svg", ".pdf")
_PROGRESS_SECONDS = 3


@app.command()
def select(
    data: DataFile,
    target: Annotated[str, Option(metavar="COLUMN", help="The column to explain.")],
    method: Annotated[
        str, Option(metavar="M", help="bayes, fast-forward, pseudo-lasso or lasso-cv.")
    ] = "bayes",
    draws: Annotated[
        int | None, Option(metavar="N", help="bayes: the fewest draws.  [default: 1000]")
    ] = None,
    chains: Annotated[
        int | None, Option(metavar="N", help="bayes: chains that must agree.  [default: 4]")
    ] = None,
    false_selection_rate: Annotated[
        float | None, Option(metavar="R", help="fast-forward: aim at this share of noise, not F1.")
    ] = None,
    permutations: Annotated[
        int | None, Option(metavar="B", help="pseudo-lasso: copies of the table.  [default: 500]")
    ] = None,
    pseudovariables: Annotated[
        str | None,
        Option(metavar="KIND", help="pseudo-lasso: permuted (the default) or residualised."),
    ] = None,
    folds: Annotated[
        int | None, Option(metavar="K", help="lasso-cv: folds.  [default: 10]")
    ] = None,
    seed: Seed = 0,
    exclude: Exclude = None,
    drop_missing: DropMissing = False,
    kind: Kinds = None,
    missing: Missing = None,
    group: Group = None,
    sheet: Sheet = None,
    decimal: Decimal = None,
    plot: Annotated[
        Path | None, Option(metavar="FILE", help="Draw the tuning path: .html, .png, .svg or .pdf.")
    ] = None,
    json: JsonFlag = False,
) -> None:
    """Which columns have an effect on the target?"""
    import numpy as np

    from resim_dask.data.advice import kind_notes
    from resim_dask.io.files import check_output
    from resim_dask.io.tables import read_table
    from resim_dask.report.selection_text import selection_document, selection_text
    from resim_dask.selection.answer import answer
    from resim_dask.selection.bayes import CHAINS
    from resim_dask.selection.problem import MAX_PREDICTORS

    options = {
        "draws": draws,
        "chains": CHAINS if chains is None and method == "bayes" else chains,
        "false_selection_rate": false_selection_rate,
        "permutations": permutations,
        "pseudovariables": pseudovariables,
        "folds": folds,
    }
    selector = _method(method, {key: value for key, value in options.items() if value is not None})
    if seed < 0:
        raise InputError(f"--seed must be 0 or more, not {seed}")
    if plot:
        if plot.suffix.lower() not in _PLOT_SUFFIXES:
            raise InputError(f"--plot {plot} should end in one of {', '.join(_PLOT_SUFFIXES)}")
        check_output(plot, [data])
    table = read_table(
        data,
        exclude or (),
        drop_missing,
        sheet,
        decimal,
        max_columns=MAX_PREDICTORS + 1,
        kinds=kind,
        missing=missing,
        group=group,
    )
    target = column_named(table, target, "--target")
    with _stopped_at_once():
        found = answer(table, target, selector, np.random.default_rng(seed), _progress())
    print_notes(kind_notes(found.data) + found.notes)
    heading = {
        "target": target,
        "rows": found.rows,
        "method": method,
        "settings": {
            **selector.model_dump(exclude={"name"}),
            "seed": seed,
            "excluded": list(table.excluded),
        },
    }
    document = heading | selection_document(found)
    if json:
        print_json(document)
    else:
        print(selection_text(document), flush=True)
    if plot:
        from resim_dask.report.export import save
        from resim_dask.report.tuning_path import tuning_path

        save(tuning_path(found.selection.path, method), plot)


def _method(name: str, options: dict[str, Any]) -> "Method":
    from resim_dask.selection.methods import METHODS

    kind = look_up(METHODS, name, "method")
    for option in sorted(options.keys() - kind.model_fields.keys()):
        owner = next(other for other, each in METHODS.items() if option in each.model_fields)
        flag = f"--{option.replace('_', '-')}"
        raise InputError(f"{flag} is no option of {name}; drop it, or use --method {owner}")
    return kind.parse(options)


@contextmanager
def _stopped_at_once() -> Iterator[None]:
    """Let Ctrl-C end the process: at the limits of size, one Gibbs scan can take many seconds."""
    handler = signal.getsignal(signal.SIGINT)
    if handler is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)


def _progress() -> Callable[[float], None]:
    due = time.monotonic() + _PROGRESS_SECONDS

    def show(share: float) -> None:
        nonlocal due
        if time.monotonic() > due and share < 1:
            note(f"Selecting: {share:.0%}")
            due = time.monotonic() + _PROGRESS_SECONDS

    return show
