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
    """Checks that found nothing are left to the page."""
    sections = [*content.causes(result), content.accuracy(result)]
    if not result.edges.empty:
        sections.append(content.edges(result, MOST_EDGES))
    if not result.missed.empty:
        sections += content.missed(result, MOST_EDGES // 4)
    if result.linearity is not None and result.linearity["rejected"].any():
        sections.append(content.linearity(result))
    sections += content.curve(result)
    if notes:
        sections += content.notes(result)
    blocks = [content.lead(result), *([title, *parts] for title, parts in sections)]
    return "\n\n".join(
        "\n".join(map(_plain, each)) for each in [*blocks, [content.settings(result)]]
    )


def _plain(part: str | Table) -> str:
    if isinstance(part, str):
        return textwrap.fill(printable(part), 100, break_long_words=False, break_on_hyphens=False)
    return part.text()
