"""How to run a job, as against what it computes."""

from pydantic import Field

from resim_dask.settings import Settings


class RunOptions(Settings):
    """None of these alters a value, though `redo` lets an edited function replace its own."""

    workers: int | None = Field(default=None, ge=1, le=10_000)
    cluster: str | None = None
    timeout: float = Field(default=3600, gt=0)
    wait: float = Field(default=300, gt=0)
    task_seconds: float = Field(default=0.75, gt=0)
    progress: bool = True
    redo: tuple[str, ...] = ()
