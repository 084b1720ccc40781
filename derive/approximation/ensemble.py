"""Independent ensembles of emcee's walkers on the compiled log density."""

from typing import Any

import emcee
import numpy as np

from derive.approximation.settings import check_room
from derive.approximation.space import Space
from derive.approximation.starts import explored, nearby
from derive.errors import InputError

MAX_NUMBERS = 200
_EXPLORING, _LEAST_WALKERS, _TAILS = 3e8, 16, 7
# The share of proposals from the fitted t above which they are relied on, and the work of emcee's own move.
_CLOSE, _MOVE = 0.4, 1e5
_THINNEST, _STRAYS = 1e-13, 0.002


class _Fitted:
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


class Ensembles:
    first = 120

    def __init__(self, space: Space, chains: int, random: np.random.Generator) -> None:
        if space.size > MAX_NUMBERS:
            raise InputError(
                f"the general sampler takes up to {MAX_NUMBERS} unknown numbers, not {space.size}; "
                "Gibbs sampling takes more, but needs every full conditional to be a known family"
            )
        space.require_rectangular("the ensemble sampler")
        self._space, self._random = space, random
        self.walkers = max(_LEAST_WALKERS, 2 * space.size + 2)
        check_room(space.size, chains * self.walkers, self.first)
        self._points = explored(space, chains * self.walkers, random, _EXPLORING)
        self._recent: list[Any] = []
        self.adapt()

    def adapt(self) -> None:
        space, random = self._space, self._random
        heights = space.log_density(self._points)
        # A walker far below the rest would take very long to join them, and stands for no mass.
        lost = heights < heights.max() - 20 - 2 * space.size
        if lost.any():
            rest = self._points[~lost]
            spread = rest.std(axis=0) / 10 + 1e-9 * (abs(rest).max(axis=0) + 1e-9)
            self._points[lost] = nearby(space, random.choice(rest, lost.sum()), spread, random)
        # A full difference between two walkers is a jump between modes.
        moves = [(emcee.moves.DEMove(sigma=0.3), 0.9), (emcee.moves.DEMove(gamma0=1.0), 0.1)]
        # A walker needs more of those moves to forget where it was as the dimension grows.
        self._thinning = 1 + space.size // 3
        if self._recent:
            points = np.concatenate(self._recent[len(self._recent) // 2 :])[:, ~lost].reshape(-1, space.size)
            if np.isfinite(np.corrcoef(points.T)).all():
                fitted = _Fitted(points)
                close = self._acceptance(fitted) > _CLOSE
                moves.append((emcee.moves.MHMove(fitted), 3.0 if close else 1.0))
                self._thinning = 1 if close else self._thinning
        self._recent, self._ensembles = [], []
        for points in self._points.reshape(-1, self.walkers, space.size):
            sampler = emcee.EnsembleSampler(*points.shape, space.log_density, moves=moves, vectorize=True)
            seeded = np.random.RandomState(random.integers(2**32)).get_state()
            start = emcee.State(points, random_state=seeded)
            self._ensembles.append(
                sampler.sample(
                    start, iterations=None, store=False, thin_by=self._thinning, skip_initial_state_check=True
                )
            )

    def _acceptance(self, fitted: _Fitted) -> float:
        proposed, correction = fitted(self._points, self._random)
        gain = self._space.log_density(proposed) - self._space.log_density(self._points) + correction
        return float(np.mean(np.exp(np.minimum(gain, 0))))

    @property
    def astray(self) -> bool:
        """At the limits of floating point the walkers meet a wall that the posterior does not have."""
        points = np.concatenate(self._recent[-5:]).reshape(-1, self._space.size)
        correlations = np.atleast_2d(np.corrcoef(points.T))
        if not np.isfinite(correlations).all() or np.linalg.eigvalsh(correlations)[0] < _THINNEST:
            return True
        return bool(self._space.near_limits(points).mean() > _STRAYS)

    @property
    def work(self) -> float:
        return float(self._thinning * (len(self._ensembles) * _MOVE + len(self._points) * self._space.cost))

    def advance(self, steps: int) -> Any:
        points = np.array([np.concatenate([next(e).coords for e in self._ensembles]) for _ in range(steps)])
        self._points = points[-1].copy()
        self._recent.append(points)
        arrays, _ = self._space.point(points.reshape(-1, self._space.size))
        return self._space.flat(arrays).reshape(*points.shape[:2], -1)
