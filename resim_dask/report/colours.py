"""A method has one colour and one marker everywhere, whatever is plotted beside it."""

import math
import re
from zlib import crc32

# Okabe and Ito's palette, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN, PURPLE = "#0072B2", "#E69F00", "#009E73", "#CC79A7"
VERMILION, SKY = "#D55E00", "#56B4E9"
INK, GREY, PALE = "#222222", "#777777", "#E9ECEF"

_LOOKS = {
    "fsim": (BLUE, "circle"),
    "hsim": (ORANGE, "square"),
    "hsim-chained": (PURPLE, "triangle"),
    "posterior": (GREEN, "diamond"),
    "lasso-cv": (PURPLE, "triangle"),
    "pseudo-lasso": (BLUE, "circle"),
    "fast-forward": (ORANGE, "square"),
    "bayes": (GREEN, "diamond"),
}
_SPARE_COLOURS = (VERMILION, SKY, "#332288", "#882255", "#999933", "#44AA99", INK)
MARKERS = ("circle", "square", "triangle", "diamond", "inverted_triangle", "star", "hex", "plus")


def hsim_size(method: str) -> float | None:
    """How many variables a method resimulates (infinity for all), if it is plain Hsim."""
    match = re.fullmatch(r"hsim(?:\(size=(\d+|all)\))?", method)
    return float((match[1] or "1").replace("all", "inf")) if match else None


def colour(method: str) -> str:
    if method in _LOOKS:
        return _LOOKS[method][0]
    if size := hsim_size(method):
        # Hsim's orange darkens as its size grows.
        shade = 1 / (1 + 0.2 * math.log2(size) ** 1.5)
        return "#" + bytes(round(part * shade) for part in bytes.fromhex(ORANGE[1:])).hex()
    return _SPARE_COLOURS[crc32(method.encode()) % len(_SPARE_COLOURS)]


def looks(methods: list[str]) -> dict[str, dict[str, str]]:
    """For methods that users name: a colour for each learner, and a marker for each of its
    settings, by their order in the cube."""
    names = [method.partition("(")[0] for method in methods]
    palette = (BLUE, ORANGE, GREEN, PURPLE, *_SPARE_COLOURS)
    found: dict[str, dict[str, str]] = {"colour": {}, "marker": {}}
    for at, (method, name) in enumerate(zip(methods, names, strict=True)):
        rank = list(dict.fromkeys(names)).index(name)
        found["colour"][method] = palette[rank % len(palette)]
        shape = names[:at].count(name) if names.count(name) > 1 else rank
        found["marker"][method] = MARKERS[shape % len(MARKERS)]
    return found


def marker(method: str) -> str:
    if method in _LOOKS:
        return _LOOKS[method][1]
    return "square" if hsim_size(method) else MARKERS[4 + crc32(method.encode()) % 4]
