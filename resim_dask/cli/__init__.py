"""The `resim` command. Each command imports its work inside its function, so `--help` is quick."""

import gc
import io
import sys

import typer

from resim_dask.cli import analyse, estimate, select, study, tune
from resim_dask.errors import InputError

app = typer.Typer(
    help="How much of a learned causal graph is right?",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for commands in (estimate, tune, select, study, analyse):
    app.add_typer(commands.app)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A column's name must not stop the output on a console that lacks one of its letters.
        sys.stdout.reconfigure(errors="backslashreplace")
    # Imports make millions of objects and no garbage; scanning them costs half a second a command.
    gc.set_threshold(1_000_000)
    try:
        app()
    except InputError as error:
        print(f"resim: {error}", file=sys.stderr)
        sys.exit(2)
    finally:
        gc.freeze()
