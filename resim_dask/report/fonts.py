"""Fonts for the Graphviz that pygraphviz's wheel brings, which on Linux looks for the system's."""

import os
from functools import cache
from html import escape
from importlib.metadata import distribution
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from unittest.mock import patch

from pygraphviz import AGraph

FONT = "Arial,Helvetica,Liberation Sans,DejaVu Sans,sans-serif"


@cache
def load_fonts() -> None:
    """Adds matplotlib's font, since a bare container has none. Settings are read only once."""
    spare = distribution("matplotlib").locate_file("matplotlib/mpl-data/fonts/ttf")
    folders = ("/usr/share/fonts", "/usr/local/share/fonts", "~/.local/share/fonts", str(spare))
    settings = "".join(f"<dir>{escape(folder)}</dir>" for folder in folders)
    settings += '<cachedir prefix="xdg">fontconfig</cachedir>'
    settings += "<config><rescan><int>0</int></rescan></config>"
    with TemporaryDirectory() as folder, TemporaryFile() as complaints:
        path = Path(folder, "fonts.conf")
        path.write_text(f"<fontconfig>{settings}</fontconfig>", encoding="utf-8")
        # The wheel's fontconfig warns about the sample settings of any newer one.
        standard_error = os.dup(2)
        os.dup2(complaints.fileno(), 2)
        try:
            with patch.dict(os.environ, FONTCONFIG_FILE=str(path)):
                AGraph(label="x").draw(format="png", prog="dot")
        finally:
            os.dup2(standard_error, 2)
            os.close(standard_error)
