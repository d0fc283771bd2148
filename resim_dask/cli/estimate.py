"""`resim estimate`."""

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option
from typer.core import TyperCommand

from resim_dask.cli.options import (
    DataFile,
    Decimal,
    DropMissing,
    Exclude,
    Group,
    Kinds,
    KnowledgeFile,
    MaxDegree,
    Missing,
    Seed,
    Sheet,
    column_named,
)
from resim_dask.cli.output import JsonFlag, print_json, print_notes
from resim_dask.errors import InputError
from resim_dask.wording import note

app = typer.Typer()

_LEARNERS = "fges, ges, boss, posterior, pc, fci, cl-ges, grasp, direct-lingam, or module:function."
_METHODS = (
    "posterior, fsim, hsim (the defaults), posterior-ideal, bootstrap, 'hsim(size=5)' or "
    "hsim-chained. Repeatable."
)
_CONVENTIONS = (
    "For a matrix: row-to-column (bnlearn, gCastle, pcalg's ges), column-to-row (lingam, pcalg's "
    "amat) or causal-learn."
)
_SAVED = "Write the graph as .txt (Tetrad), .csv, .dot, .dagitty, .svg, .pdf or .png. Repeatable."


class _WithPairs(TyperCommand):
    """Typer has no type for an option that takes two values and can be repeated."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        next(each for each in self.params if each.name == "cause").nargs = 2


@app.command(cls=_WithPairs)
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
        Path | None, Option(metavar="FILE", help="Judge this graph: Tetrad, CSV, DOT or dagitty.")
    ] = None,
    graph_convention: Annotated[
        str | None,
        Option(metavar="NAME", help=_CONVENTIONS),
    ] = None,
    knowledge: KnowledgeFile = None,
    exclude: Exclude = None,
    drop_missing: DropMissing = False,
    kind: Kinds = None,
    missing: Missing = None,
    group: Group = None,
    sheet: Sheet = None,
    decimal: Decimal = None,
    cause: Annotated[
        list[tuple] | None,
        Option(
            metavar="X Y",
            parser=lambda pair: pair,
            help="Does X cause Y, and what to adjust for? Repeatable.",
        ),
    ] = None,
    curve: Annotated[
        list[int] | None, Option(metavar="N", help="What accuracy with N rows? Repeatable.")
    ] = None,
    workers: Annotated[
        int | None, Option(metavar="N", help="Spread the work over N workers.  [default: auto]")
    ] = None,
    cluster: Annotated[
        str | None, Option(metavar="FILE_OR_ADDRESS", help="Run the iterations on a Dask cluster.")
    ] = None,
    timeout: Annotated[
        float, Option(metavar="SECONDS", help="The longest that a task may take on a worker.")
    ] = 3600,
    wait: Annotated[
        float, Option(metavar="SECONDS", help="The longest to wait for a cluster's workers.")
    ] = 300,
    report: Annotated[
        Path | None, Option(metavar="FILE.html", help="Write a page with the graph drawn.")
    ] = None,
    save_graph: Annotated[
        list[Path] | None,
        Option(metavar="FILE", help=_SAVED),
    ] = None,
    json: JsonFlag = False,
) -> None:
    """How accurate is the graph learned from this table?"""
    from resim_dask.api.estimate import estimate_accuracy
    from resim_dask.estimators import make_estimator
    from resim_dask.io.graph_files import read_graph
    from resim_dask.io.tables import read_table
    from resim_dask.learners import resolve

    _check_outputs(report, save_graph or [], [data, graph, knowledge])
    if graph_convention and not graph:
        raise InputError("--graph-convention describes the matrix of --graph, which is not given")
    # Before a large file is read.
    resolve(learner, penalty=penalty, max_degree=max_degree, alpha=alpha)
    iterating = [make_estimator(each).iterates for each in method or []]
    if cause and method and all(iterating):
        raise InputError("--cause is rated by the posterior; add --method posterior")
    if cluster and not curve and not (any(iterating) if method else learner != "posterior"):
        raise InputError("--cluster runs iterations, and the posterior has none; leave it out")
    choices = {"kinds": kind, "missing": missing, "group": group}
    table = read_table(data, exclude or (), drop_missing, sheet, decimal, **choices)  # type: ignore[arg-type]
    for pair in cause or []:
        if len({column_named(table, name, "--cause") for name in pair}) == 1:
            raise InputError(f"{pair[0]!r} is both the cause and the effect; name two columns")
    given = graph and read_graph(graph, convention=graph_convention)  # type: ignore[arg-type]
    with ExitStack() as stack:
        client = None
        if cluster:
            from resim_dask.sweep.cluster.clients import connect

            client, workers = stack.enter_context(connect(cluster, workers, wait, note)), None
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
            timeout=timeout,
            wait=wait,
        )
    files = {"data": str(data), "graph": str(graph or "learned")}
    causes = tuple(result.cause(*pair) for pair in cause or [])
    result = replace(result, settings=result.settings | files, causes=causes)
    if json:
        print_json(result.to_dict())
    else:
        from resim_dask.report.estimate_text import estimate_text

        print(estimate_text(result, notes=False), flush=True)
    print_notes(result.notes[0 if json else len(result.findings) :])
    for path in save_graph or []:
        result.save_graph(path)
    if report:
        result.save_report(report)


def _check_outputs(report: Path | None, graphs: list[Path], inputs: list[Path | None]) -> None:
    from resim_dask.io.files import check_output
    from resim_dask.report.graph_export import is_picture

    if report and report.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--report writes a page, so {report} should end in .html")
    for path in graphs:
        is_picture(path)
    for path in filter(None, [report, *graphs]):
        check_output(path, inputs)
