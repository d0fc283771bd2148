"""The options that every command that reads a table shares."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from resim_dask.errors import InputError

if TYPE_CHECKING:
    from resim_dask.data.table import Table

DataFile = Annotated[
    Path,
    Argument(metavar="DATA", help="Text, Excel, Parquet, Stata, SPSS, SAS, R or a covariance."),
]
Exclude = Annotated[
    list[str] | None,
    Option("--exclude", metavar="COLUMN", help="Leave a column out; * is a wildcard. Repeatable."),
]
DropMissing = Annotated[bool, Option("--drop-missing", help="Use only the complete rows.")]
Kinds = Annotated[
    list[str] | None,
    Option(
        "--kind",
        metavar="COLUMN=KIND",
        help="continuous, binary, ordinal, categorical, or the order: low,mid,high. Repeatable.",
    ),
]
Missing = Annotated[
    list[str] | None,
    Option("--missing", metavar="CODE", help="A code for no value, or COLUMN=CODE. Repeatable."),
]
Group = Annotated[
    str | None,
    Option("--group", metavar="COLUMN", help="Rows that share its value are not independent."),
]
Sheet = Annotated[str | None, Option("--sheet", metavar="NAME", help="The workbook's sheet.")]
Decimal = Annotated[
    str | None, Option("--decimal", metavar=".|,", help="The decimal mark, if no number tells.")
]
KnowledgeFile = Annotated[
    Path | None,
    Option("--knowledge", metavar="FILE", help="Tiers, forbidden and required edges (Tetrad)."),
]
Seed = Annotated[int, Option("--seed", metavar="S", help="The same seed gives the same result.")]
MaxDegree = Annotated[
    str | None, Option("--max-degree", metavar="D", help="Most edges at a variable, or log-n.")
]


def column_named(table: "Table", name: str, option: str) -> str:
    """As the table spells it."""
    from resim_dask.graphs.names import Columns

    if Columns(table.excluded).find(name) is not None:
        role = "the target" if option == "--target" else f"{option}'s column"
        raise InputError(f"--exclude leaves out {role} {name!r}; keep it in")
    frame: Any = table.frame
    names = list(table.covariance.names if table.covariance else frame.columns)
    return str(names[Columns(names).position(name, option)])
