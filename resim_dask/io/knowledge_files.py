"""Tetrad's knowledge files."""

import re
from itertools import product

from resim_dask.errors import InputError
from resim_dask.graphs.knowledge import Knowledge, Pair, Tier
from resim_dask.io.files import FilePath, is_comment, protect, read_text, reading

_SECTIONS = ("addtemporal", "forbiddirect", "requiredirect", "forbiddengroup", "requiredgroup")
_TIER = re.compile(r"([0-9]{1,4})([*-]{0,2})(?:\s+(.*))?")
_NAME = re.compile(r'"((?:[^"]|"")*)"|([^\s,;]+)')
Lines = list[tuple[int, str]]


def read_knowledge(path: FilePath) -> Knowledge:
    with reading(path) as file:
        protect(file)
        return parse_knowledge(read_text(file))


def parse_knowledge(text: str) -> Knowledge:
    sections = _split_sections(text)
    return Knowledge(
        _tiers(sections["addtemporal"]),
        _pairs(sections["forbiddirect"]) + _groups(sections["forbiddengroup"]),
        _pairs(sections["requiredirect"]) + _groups(sections["requiredgroup"]),
    )


def _split_sections(text: str) -> dict[str, Lines]:
    sections: dict[str, Lines] = {title: [] for title in _SECTIONS}
    current, lines = None, [line.strip() for line in text.splitlines()]
    # The knowledge may follow a covariance matrix.
    start = next((i for i, line in enumerate(lines) if line.lower() == "/knowledge"), 0)
    if any(line.lower() in sections for line in lines[:start]):
        start = 0
    for number, line in enumerate(lines[start:], start + 1):
        if not line or is_comment(line) or line.lower() == "/knowledge":
            continue
        if line.lower() in sections:
            current = sections[line.lower()]
        elif current is None:
            raise _bad_line(number, line, "addtemporal, forbiddirect or requiredirect")
        else:
            current.append((number, line))
    if current is None:
        raise InputError("holds no knowledge: it needs addtemporal, forbiddirect or requiredirect")
    return sections


def _tiers(lines: Lines) -> list[Tier]:
    found: dict[int, Tier] = {}
    for number, line in lines:
        if not (match := _TIER.fullmatch(line)):
            raise _bad_line(number, line, "a tier's number and then its variables: 1 Age Sex")
        level, flags, names = int(match[1]), match[2], _names(match[3] or "")
        earlier = found.get(level, Tier(()))
        found[level] = Tier(
            [*earlier.names, *names],
            earlier.forbid_within or "*" in flags,
            earlier.next_tier_only or "-" in flags,
        )
    levels = range(min([1, *found]), max(found, default=0) + 1)
    return [found.get(level, Tier(())) for level in levels]


def _pairs(lines: Lines) -> list[Pair]:
    pairs = []
    for number, line in lines:
        match _names(line):
            case [cause, effect] | [cause, "-->" | "->", effect]:
                pairs.append((cause, effect))
            case _:
                expected = 'a cause and an effect, with quotes round spaces: Age "body mass"'
                raise _bad_line(number, line, expected)
    return pairs


def _groups(lines: Lines) -> list[Pair]:
    if len(lines) % 2:
        raise _bad_line(*lines[-1], "a line of causes to be followed by a line of effects")
    names = [_names(line) for _, line in lines]
    return [pair for i in range(0, len(names), 2) for pair in product(names[i], names[i + 1])]


def _names(line: str) -> list[str]:
    return [bare or quoted.replace('""', '"') for quoted, bare in _NAME.findall(line)]


def _bad_line(number: int, line: str, expected: str) -> InputError:
    return InputError(f"line {number} is {line!r:.80}; expected {expected}")
