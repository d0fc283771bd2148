"""Frozen, validated records: the same one serves a job file, the command line and provenance."""

import re
from collections.abc import Mapping
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from resim_dask.errors import InputError

_UNION_MEMBER = re.compile(r"constrained-|literal\[|function-|(int|float|str|bool)$")


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @classmethod
    def parse(cls, raw: Any) -> Self:
        """Validate what a user gave; every problem is reported with its field."""
        try:
            return cls.model_validate(_plain(raw))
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


def name_and_options(given: Any) -> dict[str, Any]:
    """From a name, a label such as hsim(size=5), or a mapping with a name."""
    if isinstance(given, Mapping) and "name" in given:
        return {**given, "name": str(given["name"])}
    if not isinstance(given, str):
        raise InputError(f"give a name, or a mapping with `name` and options, not {given!r:.60}")
    if not (match := re.fullmatch(r"([\w-]+)\((.*)\)", given.replace(" ", ""))):
        return {"name": given}
    options = (option.partition("=") for option in match[2].split(",") if option)
    values = {key: int(value) if value.isdecimal() else value for key, _, value in options}
    return values | {"name": match[1]}


def _plain(value: Any) -> Any:
    """What people write in Python, such as numpy's numbers and ranges, as YAML would give it."""
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [_plain(item) for item in value]
    return value.tolist() if hasattr(value, "tolist") else value


def _describe(problem: Any) -> str:
    if problem["type"] == "extra_forbidden":
        text = "unknown key"
    elif problem["type"] == "value_error":
        text = str(problem["ctx"]["error"])
    elif problem["type"] == "missing":
        text = "is required"
    else:
        text = f"{problem['msg']}, not {problem['input']!r:.60}"
    # pydantic also lists which member of a union it was trying.
    field = ".".join(str(part) for part in problem["loc"] if not _UNION_MEMBER.match(str(part)))
    return f"{field}: {text}" if field else text
