"""`resim summary`, `report` and `explore`: look at a stored cube."""

import gc
import webbrowser
from pathlib import Path
from threading import Thread
from typing import TYPE_CHECKING, Annotated

import typer

from resim_dask.cli.output import JsonFlag, print_json
from resim_dask.errors import InputError
from resim_dask.wording import note

if TYPE_CHECKING:
    import xarray

app = typer.Typer()
Store = Annotated[str, typer.Argument(metavar="STORE", help="A cube's folder or URL.")]
Baseline = Annotated[
    str | None, typer.Option(metavar="LABEL", help="The learner that the others are compared with.")
]


@app.command()
def summary(
    store: Store,
    format: Annotated[
        str | None, typer.Option(help="text (the default), csv, markdown or latex.")
    ] = None,
    json: JsonFlag = False,
    baseline: Baseline = None,
) -> None:
    """Print means with 95% confidence intervals, and RMSE."""
    if json and format:
        raise InputError("give --json or --format, not both")
    cube = _open(store, baseline)
    from resim_dask.report.tables import preamble
    from resim_dask.report.text import summary_document, summary_text

    if json:
        print_json(summary_document(cube))
    else:
        print(summary_text(cube, format or "text"))
    if json or format == "csv":
        note("\n".join(preamble(cube)))


@app.command()
def report(
    store: Store,
    output: Annotated[Path, typer.Option("--output", "-o", help="The page to write.")] = Path(
        "report.html"
    ),
    figures: Annotated[
        Path | None, typer.Option(help="A folder for every figure as PNG and SVG.")
    ] = None,
    baseline: Baseline = None,
) -> None:
    """Write one offline page of plots and tables."""
    if output.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--output {output}: name an .html file; --figures writes PNG and SVG")
    # Nearly all that a report makes lasts until it exits.
    gc.set_threshold(10_000_000)
    cube = _open(store, baseline)
    from resim_dask.report.cube_page import write_report

    for path in write_report(cube, output, figures):
        print(path)


@app.command()
def explore(
    store: Store,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 0,
    browser: Annotated[bool, typer.Option(help="Open the explorer in a browser.")] = True,
) -> None:
    """Slice a cube by every coordinate, in a browser. Serves this machine only."""
    from resim_dask.report import cells
    from resim_dask.report.explorer_server import serve
    from resim_dask.sweep.store.cube import read_with_reasons
    from resim_dask.sweep.store.location import Location

    def read() -> tuple["xarray.Dataset", list[str]]:
        cube, reasons = read_with_reasons(Location(store))
        return cells.started(cube), reasons

    def announce(address: str) -> None:
        print(address, flush=True)
        note("Ctrl-C stops the explorer.")
        if browser:
            Thread(target=webbrowser.open, args=(address,), daemon=True).start()

    serve(read, port, announce)


def _open(store: str, baseline: str | None = None) -> "xarray.Dataset":
    from resim_dask.report import cells, comparison
    from resim_dask.studies.running import open_cube

    cube = cells.started(open_cube(store, chunked=False))
    if baseline is None:
        return cube
    return cube.assign_attrs(
        baseline=comparison.baseline_of(cells.checked(cube, "scores"), baseline)
    )
