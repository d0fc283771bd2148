"""What all job files share."""

from itertools import product
from typing import Annotated, Any, TypeVar

from pydantic import BeforeValidator, Field

from resim_dask.settings import Settings

MAX_SCENARIOS = 10_000
MAX_REPLICATES = 1_000_000


def multiply_out(blocks: Any) -> Any:
    """Lists inside a block multiply out; a list of blocks is their union."""
    scenarios: list[dict[str, Any]] = []
    for block in blocks if isinstance(blocks, list | tuple) else [blocks]:
        if not isinstance(block, dict):
            raise ValueError(
                "give settings such as `samples: [100, 300]`, or a list of such blocks"
            )
        choices = {
            key: value if isinstance(value, list) else [value] for key, value in block.items()
        }
        for key, values in choices.items():
            if not values:
                raise ValueError(f"{key} is an empty list")
        for values in product(*choices.values()):  # type: ignore[assignment]
            scenarios.append(dict(zip(choices, values, strict=True)))
            if len(scenarios) > MAX_SCENARIOS:
                raise ValueError(f"more than the limit of {MAX_SCENARIOS:,} scenarios")
    return scenarios


S = TypeVar("S")
Scenarios = Annotated[tuple[S, ...], BeforeValidator(multiply_out), Field(min_length=1)]


class Job(Settings):
    study: str
    seed: int = Field(default=0, ge=0, strict=True)
    replicates: int = Field(ge=1, le=MAX_REPLICATES, strict=True)

    @property
    def kind(self) -> str:
        return self.study

    def job(self) -> dict[str, Any]:
        return self.model_dump(mode="json")
