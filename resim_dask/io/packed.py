"""Compressed files, told by their content."""

import bz2
import gzip
import lzma
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa

from resim_dask.errors import InputError
from resim_dask.wording import listed

# Twenty bytes for each value of the largest table.
MAX_UNPACKED_BYTES = 4 * 10**9
_OPENERS: dict[bytes, Callable[[Path], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"\xfd7zXZ": lzma.open,
    b"\x28\xb5\x2f\xfd": lambda path: pa.input_stream(path, compression="zstd"),
    **{b"BZh%d1AY" % level: bz2.open for level in range(1, 10)},
}
_WORKBOOK_PARTS = {"[Content_Types].xml", "content.xml"}


def first_bytes(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(32)


@contextmanager
def unpacked(path: Path) -> Iterator[Path]:
    """The file itself, or its content in a temporary file."""
    if (opener := _opener(path)) is None:
        yield path
        return
    with tempfile.TemporaryDirectory(prefix="resim-") as folder:
        plain = Path(folder) / "table"
        try:
            with opener(path) as source, plain.open("wb") as sink:
                while sink.write(source.read(2**22)):
                    if sink.tell() > MAX_UNPACKED_BYTES:
                        limit = f"{MAX_UNPACKED_BYTES / 10**9:g} GB"
                        raise InputError(f"unpacks to more than the limit of {limit}")
        except (EOFError, RuntimeError, lzma.LZMAError, zipfile.BadZipFile, zlib.error) as error:
            raise InputError(f"cannot be unpacked: {error}") from None
        yield plain


def _opener(path: Path) -> Callable[[Path], Any] | None:
    start = first_bytes(path)
    if not (start.startswith(b"PK\x03\x04") and zipfile.is_zipfile(path)):
        return next((each for magic, each in _OPENERS.items() if start.startswith(magic)), None)
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if name[-1:] != "/" and "__MACOSX" not in name]
    if _WORKBOOK_PARTS.intersection(names):
        return None
    if len(names) != 1:
        raise InputError(f"is an archive of {listed(names)}; unpack it, and give one table")
    return lambda path: zipfile.ZipFile(path).open(names[0])
