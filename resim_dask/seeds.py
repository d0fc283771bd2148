"""Random streams that depend on the seed and on labels, never on a position in a grid or batch."""

import hashlib
import json
from typing import Any

import numpy as np

Label = str | int | float | dict[str, Any]


def seed_sequence(seed: int, *labels: Label) -> np.random.SeedSequence:
    digest = hashlib.sha256(json.dumps([seed, *labels], sort_keys=True).encode()).digest()
    return np.random.SeedSequence(int.from_bytes(digest[:16]))


def stream(seed: int, *labels: Label) -> np.random.Generator:
    return np.random.default_rng(seed_sequence(seed, *labels))
