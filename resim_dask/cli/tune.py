"""`resim tune`."""

from typing import Annotated

import typer
from typer import Option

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
)
from resim_dask.cli.output import JsonFlag, print_json, print_notes

app = typer.Typer()


@app.command()
def tune(
    data: DataFile,
    learner: Annotated[
        list[str] | None,
        Option(metavar="L", help="A learner to try. Repeatable.  [default: fges, boss, posterior]"),
    ] = None,
    penalty: Annotated[
        list[float] | None,
        Option(metavar="C", help="A penalty to try. Repeatable.  [default: 0.5 to 16]"),
    ] = None,
    score: Annotated[str, Option(metavar="F1|OF1", help="F1 of adjacencies, or of arrows.")] = "F1",
    method: Annotated[
        str, Option(metavar="M", help="The judge: posterior or posterior-ideal.")
    ] = "posterior",
    max_degree: MaxDegree = None,
    seed: Seed = 0,
    knowledge: KnowledgeFile = None,
    exclude: Exclude = None,
    drop_missing: DropMissing = False,
    kind: Kinds = None,
    missing: Missing = None,
    group: Group = None,
    sheet: Sheet = None,
    decimal: Decimal = None,
    json: JsonFlag = False,
) -> None:
    """Which learner and penalty give the best graph from this table?"""
    from resim_dask.api.tune import tune_learner
    from resim_dask.io.tables import read_table

    tuning = tune_learner(
        read_table(
            data,
            exclude or (),
            drop_missing,
            sheet,
            decimal,
            kinds=kind,
            missing=missing,
            group=group,
        ),
        learner or None,
        penalty or None,
        score=score,
        seed=seed,
        method=method,
        max_degree=max_degree,
        knowledge=knowledge,
    )
    if json:
        print_json(tuning.to_dict())
    else:
        print(tuning, flush=True)
    print_notes(tuning.notes)
