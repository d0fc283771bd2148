"""Opening and writing files, with errors that name them."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from charset_normalizer import from_bytes

from resim_dask.errors import InputError

FilePath = str | os.PathLike[str]
# For graphs and knowledge: a complete graph on 1,000 variables takes a quarter of this.
MAX_TEXT_BYTES = 50_000_000


@contextmanager
def reading(file: FilePath) -> Iterator[Path]:
    """Put the file's name in front of whatever goes wrong with it."""
    path = Path(os.path.expanduser(file))
    try:
        if path.is_dir():
            raise InputError("is a folder; give a file")
        if not path.is_file():
            raise InputError("is not a regular file" if path.exists() else "no such file")
        yield path
    except (InputError, OSError) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', None) or error}") from None


def decode(content: bytes) -> tuple[str, str]:
    """The text, and the name of its encoding."""
    readings = from_bytes(
        content,
        cp_isolation=["utf_8", "utf_16", "cp1252"],
        threshold=100,
        preemptive_behaviour=False,
    )
    # Almost any bytes pass for Windows-1252, so it comes last.
    match = min(readings, key=lambda reading: reading.encoding == "cp1252", default=None)
    if match is None or "\0" in str(match):
        raise InputError("is not text in UTF-8, UTF-16 or Windows-1252; save it as UTF-8 text")
    return str(match), match.encoding


def read_text(path: Path) -> str:
    if path.stat().st_size > MAX_TEXT_BYTES:
        raise InputError(f"is larger than the limit of {MAX_TEXT_BYTES // 10**6} MB")
    return decode(path.read_bytes())[0]


def is_comment(line: str) -> bool:
    return line.lstrip().startswith(("#", "//", "```"))


@contextmanager
def writing(file: FilePath) -> Iterator[Path]:
    """Make the file's folder, and report a failure to write as bad input."""
    path = Path(os.path.expanduser(file))
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield path
    except OSError as error:
        raise InputError(f"cannot write {file}: {error.strerror}; choose another path") from None


def write_text(file: FilePath, text: str) -> None:
    with writing(file) as path:
        path.write_text(text, encoding="utf-8", newline="")
