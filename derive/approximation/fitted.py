"""Proposals from a law fitted to the warm-up."""

from typing import Any

import numpy as np

_TAILS = 7
# The share of such proposals that must be accepted for them to be relied on.
CLOSE = 0.4


class Fitted:
    """Proposes from a Student t fitted to the warm-up, wherever the walker is."""

    def __init__(self, points: Any) -> None:
        self._centre, self._scale = points.mean(axis=0), points.std(axis=0)
        spectrum, axes = np.linalg.eigh(np.atleast_2d(np.corrcoef(points.T)))
        lengths = np.sqrt(np.maximum(spectrum, 1e-14))
        self._root, self._inverse = (axes * lengths).T * self._scale, axes / lengths / self._scale[:, None]
        self._freedom = max(_TAILS, points.shape[1])

    def _log(self, points: Any) -> Any:
        distance = (((points - self._centre) @ self._inverse) ** 2).sum(axis=1)
        return -(self._freedom + points.shape[1]) / 2 * np.log1p(distance / self._freedom)

    def __call__(self, points: Any, random: Any) -> tuple[Any, Any]:
        widths = np.sqrt(self._freedom / random.chisquare(self._freedom, (len(points), 1)))
        proposed = self._centre + widths * random.standard_normal(points.shape) @ self._root
        return proposed, self._log(points) - self._log(proposed)
