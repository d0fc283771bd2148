"""Read a job or a cluster's description, within limits."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, MappingNode, Node, ScalarNode, YAMLError
from ruamel.yaml.composer import MaxDepthExceededError

from resim_dask.errors import InputError

MAX_DEPTH = 32
# An alias counts as all that it stands for.
MAX_VALUES = 500_000
_TAG = "tag:yaml.org,2002:{}".format


def read_yaml(path: Path, names: Collection[str] = (), version: str = "1.2") -> Any:
    """Keys, dates, and the values under the keys in `names` stay text, as typed."""
    yaml = YAML(typ="safe", pure=True)
    yaml.version, yaml.max_depth = version, MAX_DEPTH
    try:
        with path.open("rb") as file:
            if (root := yaml.compose(file)) is None:
                return None
        _size(root, {}, 0)
        _as_meant(root, names)
        return yaml.constructor.construct_document(root)
    except MaxDepthExceededError:
        raise InputError(f"{path} is nested past the limit of {MAX_DEPTH} levels") from None
    # ruamel.yaml asserts that it knows the version that a file declares.
    except (YAMLError, OSError, ValueError, TypeError, AssertionError) as error:
        # Its note tells programmers how to switch a check off.
        if hasattr(error, "note"):
            error.note = None
        raise InputError(f"{path} is not one readable YAML document: {error}") from None


def _children(node: Node) -> list[Node]:
    if isinstance(node, MappingNode):
        return [each for pair in node.value for each in pair]
    return [] if isinstance(node, ScalarNode) else node.value


def _size(node: Node, known: dict[tuple[int, int], int], depth: int) -> int:
    if depth > MAX_DEPTH:
        raise MaxDepthExceededError()
    if (key := (id(node), depth)) not in known:
        known[key] = 1 + sum(_size(child, known, depth + 1) for child in _children(node))
    if known[key] > MAX_VALUES:
        raise ValueError(f"aliases included, it passes the limit of {MAX_VALUES:,} values")
    return known[key]


def _as_meant(node: Node, names: Collection[str], is_name: bool = False) -> Node:
    """Changed scalars are copies, since an alias may use the same one as a number."""
    if isinstance(node, MappingNode):
        node.value = [
            (_as_meant(key, (), True), _as_meant(value, (), str(key.value) in names))
            for key, value in node.value
        ]
    elif not isinstance(node, ScalarNode):
        node.value = [_as_meant(each, (), is_name) for each in node.value]
    elif node.tag == _TAG("timestamp") or (
        is_name and node.tag not in (_TAG("null"), _TAG("merge"))
    ):
        return ScalarNode(_TAG("str"), node.value, node.start_mark, node.end_mark)
    elif node.tag == _TAG("float") and _is_count(node.value):
        return ScalarNode(_TAG("int"), str(int(float(node.value))), node.start_mark, node.end_mark)
    return node


def _is_count(text: str) -> bool:
    """Such as 1e3, which YAML takes for a fraction."""
    return "e" in text.lower() and float(text).is_integer() and abs(float(text)) < 2**53
