"""`resim summary`, `report` and `explore`: look at a stored cube."""

from typing import Annotated

import typer

from resim_dask.cli.output import JsonFlag, note, print_json
from resim_dask.errors import InputError

app = typer.Typer()
Store = Annotated[str, typer.Argument(metavar="STORE", help="A cube's folder or URL.")]


@app.command()
def summary(
    store: Store,
    format: Annotated[
        str | None, typer.Option(help="text (the default), csv, markdown or latex.")
    ] = None,
    json: JsonFlag = False,
) -> None:
    """Print means with 95% confidence intervals, and RMSE."""
    if json and format:
        raise InputError("give --json or --format, not both")
    from resim_dask.api.study import open_cube
    from resim_dask.report import cells
    from resim_dask.report.text import summary_document, summary_text

    cube = cells.finished(open_cube(store))
    if json:
        print_json(summary_document(cube))
    else:
        print(summary_text(cube, format or "text"))
    if json or format == "csv":
        note(cells.progress(cube))
