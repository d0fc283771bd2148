"""The options that every command that reads a table shares."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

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
