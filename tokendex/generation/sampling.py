"""How a decoding loop turns one step's scores into each token's chance."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class Sampling(NamedTuple):
    """The defaults are greedy search."""

    temperature: float = 0.0
    top_k: int = 0
    top_p: float = 1.0
    min_p: float = 0.0

    def weights(self, scores: NDArray[np.float64]) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
        """The tokens that may be drawn, and weights in proportion to their chances."""
        best = scores.argmax()
        if self.temperature == 0 or not np.isfinite(scores[best]):
            return np.array([best]), np.ones(1)

        ids = np.flatnonzero(scores > -np.inf)
        with np.errstate(over="ignore", under="ignore"):
            weights = np.exp((scores[ids] - scores[best]) / self.temperature)  # the best one's is 1
        nucleus = self.top_p * weights.sum()
        # Each filter keeps the likeliest few, so they commute. Min-p is first as it needs no sort.
        if self.min_p:
            likely = weights >= self.min_p
            ids, weights = ids[likely], weights[likely]
        if 0 < self.top_k < len(ids) or self.top_p < 1:
            ranked = _ranked(weights, self.top_k)
            if self.top_p < 1:
                ranked = ranked[: np.searchsorted(np.cumsum(weights[ranked]), nucleus) + 1]
            ids, weights = ids[ranked], weights[ranked]
        return ids, weights


def _ranked(weights: NDArray[np.float64], count: int) -> NDArray[np.intp]:
    """The places of the `count` largest weights, or of all if it is 0. The lower id wins a tie."""
    if not 0 < count < len(weights):
        return np.argsort(-weights, kind="stable")
    places = np.flatnonzero(weights >= np.partition(weights, -count)[-count])
    return places[np.argsort(-weights[places], kind="stable")[:count]]
