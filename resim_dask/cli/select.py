"""`resim select`."""

import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

from resim_dask.cli.options import DataFile, Decimal, DropMissing, Exclude, Seed, Sheet
from resim_dask.cli.output import JsonFlag, print_json, print_notes
from resim_dask.errors import InputError
from resim_dask.wording import note

if TYPE_CHECKING:
    from resim_dask.io.tables import Table
    from resim_dask.selection.problem import Problem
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
        int | None, Option(metavar="N", help="bayes: Gibbs scans.  [default: 1000]")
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
    sheet: Sheet = None,
    decimal: Decimal = None,
    plot: Annotated[
        Path | None, Option(metavar="FILE", help="Draw the tuning path: .html, .png, .svg or .pdf.")
    ] = None,
    json: JsonFlag = False,
) -> None:
    """Which columns have an effect on the target?"""
    import numpy as np

    from resim_dask.cli.options import check_output
    from resim_dask.io.tables import read_table
    from resim_dask.report.selection_text import selection_document, selection_text
    from resim_dask.selection.problem import MAX_PREDICTORS

    options = {
        "draws": draws,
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
        data, exclude or (), drop_missing, sheet, decimal, max_columns=MAX_PREDICTORS + 1
    )
    problem, names, target, notes = _problem(table, target)
    print_notes(notes)
    with _stopped_at_once():
        selection = selector.select(problem, np.random.default_rng(seed), _progress())
    heading = {
        "target": target,
        "rows": problem.size,
        "method": method,
        "settings": {
            **selector.model_dump(exclude={"name"}),
            "seed": seed,
            "excluded": list(table.excluded),
        },
    }
    document = heading | selection_document(selection, names) | {"notes": notes}
    if json:
        print_json(document)
    else:
        print(selection_text(document), flush=True)
    if plot:
        from resim_dask.report.export import save
        from resim_dask.report.tuning_path import tuning_path

        save(tuning_path(selection.path, method), plot)


def _method(name: str, options: dict[str, Any]) -> "Method":
    from resim_dask.errors import look_up
    from resim_dask.selection.methods import METHODS

    kind = look_up(METHODS, name, "method")
    for option in sorted(options.keys() - kind.model_fields.keys()):
        owner = next(other for other, each in METHODS.items() if option in each.model_fields)
        flag = f"--{option.replace('_', '-')}"
        raise InputError(f"{flag} is no option of {name}; drop it, or use --method {owner}")
    return kind.parse(options)


def _problem(table: "Table", target: str) -> tuple["Problem", list[str], str, list[str]]:
    """The problem, its predictors' and its target's names, and notes for the user."""
    import numpy as np

    from resim_dask.data.advice import row_number_notes
    from resim_dask.graphs.names import Columns
    from resim_dask.selection.problem import from_covariance, from_rows

    if Columns(table.excluded).find(target) is not None:
        raise InputError(f"--exclude leaves out the target {target!r}; keep it in")
    frame: Any = table.frame
    names = list(table.covariance.names if table.covariance else frame.columns)
    position = Columns(names).position(target, "--target")
    target, notes = names.pop(position), list(table.notes)
    if table.covariance:
        # This refuses a matrix that no data could have.
        table.dataset()
        order = [*np.delete(np.arange(len(names) + 1), position), position]
        matrix = table.covariance.matrix[np.ix_(order, order)]
        problem = from_covariance(matrix, table.covariance.size, names, target)
    else:
        rows = frame.to_numpy()
        x = np.delete(rows, position, axis=1) if position < len(names) else rows[:, :-1]
        problem = from_rows(x, rows[:, position], names, target)
        notes += row_number_notes(names, x)
    return problem, names, target, [*notes, *problem.notes]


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
