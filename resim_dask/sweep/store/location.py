"""Where a store is: a folder, or a URL that fsspec understands."""

import errno
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import fsspec
from zarr.storage import FsspecStore, LocalStore

from resim_dask.errors import InputError

# What Zarr leaves when it is killed between writing a file and renaming it.
_HALF_WRITTEN = re.compile(r".*\.[0-9a-f]{32}\.partial")
# Object stores' clients raise their own errors, and are optional imports.
_CLIENTS = ("aiobotocore", "aiohttp", "azure", "botocore", "gcsfs", "google")


class Location:
    def __init__(self, store: str | os.PathLike[str]) -> None:
        self.name = os.fspath(store)
        self.folder: Path | None = None
        address = self.name.removeprefix("file://")
        if not address:
            raise InputError("the store's name is empty; give a folder or a URL")
        if "://" not in address:
            self.folder = Path(address).expanduser().resolve()
            self.files, self.path = fsspec.filesystem("file"), str(self.folder)
            return
        try:
            self.files, path = fsspec.url_to_fs(address, use_listings_cache=False)
        except (ImportError, ValueError) as error:
            raise InputError(f"cannot open {self}: {error} (S3 needs the extra `s3`)") from None
        self.path = path.rstrip("/")
        if "/" not in self.path:
            raise InputError(f"{self} is a whole bucket; add a name, such as /study.zarr")

    def __str__(self) -> str:
        return self.name

    def zarr(self, read_only: bool = False) -> LocalStore | FsspecStore:
        if self.folder:
            return LocalStore(self.folder, read_only=read_only)
        return FsspecStore.from_url(self.name.rstrip("/"), read_only=read_only)

    def is_vacant(self) -> bool:
        if not self.files.exists(self.path):
            return True
        if self.files.isfile(self.path):
            return False
        names = [name.rstrip("/") for name in self.files.ls(self.path, detail=False)]
        return all(name == self.path or _HALF_WRITTEN.fullmatch(name) for name in names)

    def tidy(self) -> None:
        for path in self.folder.rglob("*.partial") if self.folder else ():
            if _HALF_WRITTEN.fullmatch(path.name):
                path.unlink()

    @contextmanager
    def explaining(self, action: str) -> Iterator[None]:
        """Turn a failure of the disk or the object store into a short message."""
        try:
            yield
        except Exception as error:
            if not (isinstance(error, OSError) or type(error).__module__.startswith(_CLIENTS)):
                raise
            message = f"cannot {action} {self}: {error}"
            if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
                message = (
                    f"the disk that holds {self} is full. Stored cells are safe: "
                    "free some space, and run again to resume"
                )
            raise InputError(message) from None
