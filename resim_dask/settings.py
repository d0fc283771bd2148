"""Frozen, validated records: the same one serves a job file, the command line and provenance."""

from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from resim_dask.errors import InputError


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @classmethod
    def parse(cls, raw: Any) -> Self:
        """Validate what a user gave; every problem is reported with its field."""
        try:
            return cls.model_validate(raw)
        except ValidationError as error:
            problems = dict.fromkeys(_describe(problem) for problem in error.errors())
            raise InputError("; ".join(problems)) from None


class Named(Settings):
    """A learner or a method, with its options."""

    name: str

    @property
    def label(self) -> str:
        options = self.model_dump(exclude={"name"}, exclude_defaults=True)
        listed = ", ".join(f"{key}={value}" for key, value in options.items())
        return f"{self.name}({listed})" if listed else self.name


def _describe(problem: Any) -> str:
    if problem["type"] == "extra_forbidden":
        text = "unknown key"
    elif problem["type"] == "value_error":
        text = str(problem["ctx"]["error"])
    elif problem["type"] == "missing":
        text = "is required"
    else:
        text = f"{problem['msg']}, not {problem['input']!r:.60}"
    field = ".".join(str(part) for part in problem["loc"])
    return f"{field}: {text}" if field else text
