"""An estimate as plain text."""

import textwrap
from typing import TYPE_CHECKING

from resim_dask.report import estimate_content as content
from resim_dask.report.page import Table
from resim_dask.wording import printable

if TYPE_CHECKING:
    from resim_dask.report.estimate_result import AccuracyEstimate

MOST_EDGES = 40


def estimate_text(result: "AccuracyEstimate", notes: bool = True) -> str:
    sections = [
        content.accuracy(result),
        content.linearity(result),
        content.edges(result, MOST_EDGES),
        *content.missed(result, MOST_EDGES // 4),
        *content.curve(result),
        *(content.notes(result) if notes else []),
    ]
    blocks = ["\n".join(map(_plain, content.lead(result)))]
    for title, parts in sections:
        body = "\n\n".join(map(_plain, parts))
        blocks.append(f"{title}\n{'=' * len(title)}\n{body}")
    return "\n\n".join(blocks)


def _plain(part: str | Table) -> str:
    if isinstance(part, str):
        return textwrap.fill(printable(part), 100, break_long_words=False, break_on_hyphens=False)
    return part.text()
