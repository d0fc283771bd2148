"""The fitted numbers, and the probabilities that they give."""

import json
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from resim_dask.realism.features import CROWD, JOINED

SHIPPED = Path(__file__).with_name("calibration.json")
# What a network says of a pair, as log odds. All but the first and the last suppose an edge.
OUTPUTS = ("joined", "forward", "both ways", "confounded if joined", "confounded if apart")
# Swapping a pair's ends turns its direction round, and changes nothing else.
MIRROR = np.array([1, -1, 1, 1, 1], np.float32)
# The sets of pairs whose errors go together: edges that the ideal posterior has, edges that it
# lacks, and directions.
SPREADS = ("seen", "unseen", "directions")

# Two hidden layers and an output layer, each a matrix and a bias; then a matrix that skips them.
Network = list[np.ndarray]


class Calibration(NamedTuple):
    # Per feature: the lowest and highest value that was met, and the mean and standard deviation.
    scales: np.ndarray
    networks: list[Network]
    # Spread × (1 + the table's features): the log odds of the correlation between two errors.
    spreads: np.ndarray

    def scaled(self, features: np.ndarray) -> np.ndarray:
        """The last features, or all. Nothing is extrapolated beyond what the fit has met."""
        low, high, mean, deviation = self.scales[:, -features.shape[-1] :]
        return np.asarray((features.clip(low, high) - mean) / deviation, np.float32)

    def log_odds(self, features: np.ndarray) -> np.ndarray:
        """Network × pair × output, from pair × direction × feature."""
        scaled, start = self.scaled(features), offset(features)
        return np.array([forward(network, scaled)[0] + start for network in self.networks])

    def correlations(self, table: np.ndarray) -> np.ndarray:
        return np.asarray(expit(self.spreads @ np.append(1, self.scaled(table))))

    def as_text(self) -> str:
        def plain(values: np.ndarray) -> list[object]:
            return list(np.vectorize(lambda value: float(f"{value:.4g}"))(values).tolist())

        fields = {name: plain(own) for name, own in self._asdict().items() if name != "networks"}
        fields["networks"] = [list(map(plain, network)) for network in self.networks]
        return json.dumps(fields, separators=(",", ":")) + "\n"


@cache
def load(path: Path = SHIPPED) -> Calibration:
    fields = json.loads(path.read_text())
    networks = [[np.array(part, np.float32) for part in own] for own in fields.pop("networks")]
    arrays = {name: np.array(values, np.float32) for name, values in fields.items()}
    return Calibration(networks=networks, **arrays)


def offset(features: np.ndarray) -> np.ndarray:
    """Pair × output. A variable has few edges however many others there are: unseen ones thin."""
    start = np.zeros((len(features), len(OUTPUTS)), np.float32)
    start[:, 0] = start[:, -1] = -(1 - features[:, 0, JOINED]) * features[:, 0, CROWD]
    return start


def forward(network: Network, scaled: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
    """Pair × output, and each layer's input. The network sees a pair from both ends."""
    first, first_bias, second, second_bias, last, last_bias, skip = network
    inputs = scaled.reshape(-1, scaled.shape[-1])
    wide = np.maximum(inputs @ first + first_bias, 0)
    narrow = np.maximum(wide @ second + second_bias, 0)
    outputs = narrow @ last + last_bias + inputs @ skip
    return outputs[0::2] + MIRROR * outputs[1::2], [inputs, wide, narrow]
