"""`resim estimate`."""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from resim_dask.cli.options import (
    DataFile,
    Decimal,
    DropMissing,
    Exclude,
    KnowledgeFile,
    MaxDegree,
    Seed,
    Sheet,
    check_output,
)
from resim_dask.cli.output import JsonFlag, print_json, print_notes
from resim_dask.errors import InputError
from resim_dask.wording import note

app = typer.Typer()

_LEARNERS = "fges, ges, boss, pc, cl-ges, grasp, direct-lingam, or your own module:function."
_METHODS = "posterior, fsim, hsim (the defaults), 'hsim(size=5)' or hsim-chained. Repeatable."


@app.command()
def estimate(
    data: DataFile,
    learner: Annotated[str, Option("--learner", metavar="L", help=_LEARNERS)] = "fges",
    penalty: Annotated[
        float | None, Option(metavar="C", help="Larger gives fewer edges.  [default: 2]")
    ] = None,
    max_degree: MaxDegree = None,
    alpha: Annotated[
        float | None, Option(metavar="A", help="The level of pc's tests.  [default: 0.05]")
    ] = None,
    method: Annotated[list[str] | None, Option(metavar="M", help=_METHODS)] = None,
    iterations: Annotated[
        int | None, Option(metavar="K", help="Resimulations per method.  [default: 100]")
    ] = None,
    seed: Seed = 0,
    graph: Annotated[
        Path | None, Option(metavar="FILE", help="Judge this graph: Tetrad text or CSV.")
    ] = None,
    graph_convention: Annotated[
        str | None,
        Option(metavar="NAME", help="For a matrix: row-to-column, column-to-row or causal-learn."),
    ] = None,
    knowledge: KnowledgeFile = None,
    exclude: Exclude = None,
    drop_missing: DropMissing = False,
    sheet: Sheet = None,
    decimal: Decimal = None,
    curve: Annotated[
        list[int] | None, Option(metavar="N", help="What accuracy with N rows? Repeatable.")
    ] = None,
    workers: Annotated[
        int | None, Option(metavar="N", help="Spread iterations over N workers.  [default: auto]")
    ] = None,
    cluster: Annotated[
        str | None, Option(metavar="FILE_OR_ADDRESS", help="Run the iterations on a Dask cluster.")
    ] = None,
    report: Annotated[
        Path | None, Option(metavar="FILE.html", help="Write a page with the graph drawn.")
    ] = None,
    save_graph: Annotated[
        list[Path] | None,
        Option(metavar="FILE", help="Write the graph as .txt (Tetrad), .csv or .dot. Repeatable."),
    ] = None,
    json: JsonFlag = False,
) -> None:
    """How accurate is the graph learned from this table?"""
    from dataclasses import replace

    from resim_dask.api.estimate import estimate_accuracy
    from resim_dask.io.graph_files import read_graph
    from resim_dask.io.tables import read_table

    _check_outputs(report, save_graph or [], [data, graph, knowledge])
    if graph_convention and not graph:
        raise InputError("--graph-convention describes the matrix of --graph, which is not given")
    table = read_table(data, exclude or (), drop_missing, sheet, decimal)
    given = graph and read_graph(graph, convention=graph_convention)  # type: ignore[arg-type]
    with ExitStack() as stack:
        client = None
        if cluster:
            from resim_dask.sweep.clusters import connect

            client, workers = stack.enter_context(connect(cluster, workers, 300, note)), None
        result = estimate_accuracy(
            table,
            learner,
            method or None,
            iterations,
            seed,
            penalty=penalty,
            max_degree=max_degree,
            alpha=alpha,
            graph=given,
            knowledge=knowledge,
            curve=curve or (),
            workers=workers,
            client=client,
        )
    files = {"data": str(data), "graph": str(graph or "learned"), "excluded": list(table.excluded)}
    result = replace(result, settings=result.settings | files)
    if json:
        print_json(result.to_dict())
    else:
        from resim_dask.report.estimate_text import estimate_text

        print(estimate_text(result, notes=False), flush=True)
    print_notes(result.notes)
    for path in save_graph or []:
        result.save_graph(path)
    if report:
        result.save_report(report)


def _check_outputs(report: Path | None, graphs: list[Path], inputs: list[Path | None]) -> None:
    from resim_dask.io.graph_files import graph_format

    if report and report.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--report writes a page, so {report} should end in .html")
    for path in graphs:
        graph_format(path)
    for path in filter(None, [report, *graphs]):
        check_output(path, inputs)
