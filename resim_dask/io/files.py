"""Opening and writing files, with errors that name them."""

import errno
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from charset_normalizer import from_bytes

from resim_dask.errors import InputError

FilePath = str | os.PathLike[str]
# For graphs and knowledge: a complete graph on 1,000 variables takes a quarter of this.
MAX_TEXT_BYTES = 50_000_000
_PROTECTED: set[tuple[int, ...]] = set()


@contextmanager
def reading(file: FilePath) -> Iterator[Path]:
    """Put the file's name in front of whatever goes wrong with it."""
    path = _expanded(file)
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


def protect(path: Path) -> None:
    """Keep this process from ever writing over a file that it has read, under any name."""
    _PROTECTED.add(_identity(path))


def check_output(file: FilePath, inputs: Iterable[FilePath | None] = ()) -> None:
    """Refuse an output before the work is done, rather than after."""
    path = _expanded(file)
    if path.is_dir() or not path.parent.is_dir():
        raise InputError(f"cannot write {file}: give a file in a folder that exists")
    sources = (_expanded(each) for each in inputs if each)
    _refuse_input(path, {_identity(source) for source in sources if source.is_file()})


@contextmanager
def writing(file: FilePath) -> Iterator[Path]:
    """A path to write to, with the file's suffix. It takes the file's place only once it is whole.

    Makes the folder, refuses a protected file, and reports a failure as bad input.
    """
    path = _expanded(file)
    try:
        if path.exists() and not path.is_file():
            # A pipe or a terminal has no content to lose, and cannot be replaced.
            yield path
            return
        _refuse_input(path, _PROTECTED)
        target = Path(os.path.realpath(path))
        if target.exists() and not os.access(target, os.W_OK):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(f".resim-{os.urandom(8).hex()}{path.suffix}")
        try:
            draft.touch(exist_ok=False)
            if target.exists():
                draft.chmod(target.stat().st_mode)
            yield draft
            # Some file systems report a full disk only now.
            with draft.open("rb+") as written:
                os.fsync(written.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        cause = error.strerror or error
        raise InputError(f"cannot write {file}: {cause}; choose another path") from None


def write_text(file: FilePath, text: str) -> None:
    with writing(file) as path:
        path.write_text(text, encoding="utf-8", newline="")


def _expanded(file: FilePath) -> Path:
    return Path(os.path.expanduser(file))


def _identity(path: Path) -> tuple[int, ...]:
    """With the time and size, since a deleted file's number is given to the next one."""
    status = path.stat()
    return status.st_dev, status.st_ino, status.st_mtime_ns, status.st_size


def _refuse_input(path: Path, inputs: set[tuple[int, ...]]) -> None:
    if path.is_file() and _identity(path) in inputs:
        raise InputError(f"{path} is one of the inputs; choose another name for the output")
