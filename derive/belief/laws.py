"""Distributions that SciPy lacks, built with the same methods as its own."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy import special, stats
from scipy.optimize import elementwise

from derive.errors import InputError
from derive.numeric.quadrature import Axis, Line, line

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(12)
_NEWTON_STEPS, _MODE_POINTS, _MODE_ZOOMS = 6, 33, 9


def log_density(law: Any, x: Any) -> Any:
    return law.logpmf(x) if hasattr(law, "logpmf") else law.logpdf(x)


def grid_of(logarithm: Callable[[Any], Any], axis: Axis, hints: Sequence[float] = ()) -> Line:
    if (grid := line(logarithm, axis, hints)) is None:
        raise InputError("the density could not be integrated for these numbers; it may be improper")
    return grid


def tabulated(logarithm: Callable[[Any], Any], axis: Axis, hints: Sequence[float] = ()) -> Any:
    """The distribution of one number whose log density is known up to a constant."""
    grid = grid_of(logarithm, axis, hints)
    points = np.unique([*grid.nodes[0], *filter(np.isfinite, (axis.lower, axis.upper))])
    if axis.discrete:
        points = np.arange(points[0], min(points[-1], points[0] + 2**21) + 1)
    moments = [np.nan if moment is None else moment for moment in grid.moments(lambda x: x)]

    def log(x: Any) -> Any:
        with np.errstate(all="ignore"):
            return (
                np.nan_to_num(logarithm(np.asarray(x, dtype=float)), nan=-np.inf, neginf=-np.inf)
                - grid.log_total
            )

    if axis.discrete:
        masses = np.exp(log(points))
        below = np.concatenate([[0], np.cumsum(masses)])

        class Counted(stats.rv_discrete):  # type: ignore[misc]
            _logpmf = staticmethod(log)
            _pmf = staticmethod(lambda x: np.exp(log(x)))
            _cdf = staticmethod(lambda x: below[np.searchsorted(points, x, "right")])
            _ppf = staticmethod(lambda q: points[np.searchsorted(below[1:-1], q)])
            _stats = staticmethod(lambda: (*moments, np.nan, np.nan))

        return Counted(a=axis.lower, b=axis.upper, name="tabulated")()

    def between(start: Any, end: Any) -> Any:
        half = (end - start)[..., None] / 2
        return (half * np.exp(log(start[..., None] + half * (1 + _NODES)))) @ _WEIGHTS

    cells = between(points[:-1], points[1:])
    below, above = (np.concatenate([[0], np.cumsum(run)]) for run in (cells, cells[::-1]))

    def tail(x: Any, upper: bool) -> Any:
        x = np.clip(x, points[0], points[-1])
        k = np.minimum(np.searchsorted(points, x, "right") - 1, len(cells) - 1)
        mass = (
            above[len(cells) - k - 1] + between(x, points[k + 1])
            if upper
            else below[k] + between(points[k], x)
        )
        return mass / below[-1]

    def quantile(q: Any) -> Any:
        k = np.clip(np.searchsorted(below, q * below[-1]), 1, len(cells))
        x = np.interp(q * below[-1], below, points)
        for _ in range(_NEWTON_STEPS):
            x = np.clip(
                x - (tail(x, False) - q) / np.maximum(np.exp(log(x)), 1e-300), points[k - 1], points[k]
            )
        return x

    class Tabulated(stats.rv_continuous):  # type: ignore[misc]
        _logpdf = staticmethod(log)
        _pdf = staticmethod(lambda x: np.exp(log(x)))
        _cdf = staticmethod(lambda x: tail(x, False))
        _sf = staticmethod(lambda x: tail(x, True))
        _ppf = staticmethod(quantile)
        _stats = staticmethod(lambda: (*moments, np.nan, np.nan))

    return Tabulated(a=axis.lower, b=axis.upper, name="tabulated")()


def by_mass(logarithm: Callable[[Any], Any], axis: Axis) -> Any:
    """A distribution on the integers whose moments are not known."""

    class Unbounded(stats.rv_discrete):  # type: ignore[misc]
        _logpmf = staticmethod(logarithm)
        _pmf = staticmethod(lambda x: np.exp(logarithm(x)))
        _stats = staticmethod(lambda: (np.nan,) * 4)

    return Unbounded(a=axis.lower, b=axis.upper, name="derived")()


def mixture(weights: Any, parts: Sequence[Any]) -> Any:
    """Of frozen distributions of one number."""
    weights, parts = weights[weights > 0], [part for part, w in zip(parts, weights, strict=True) if w > 0]
    discrete, ends = hasattr(parts[0], "pmf"), np.array([part.support() for part in parts])

    def averaged(method: str) -> Any:
        return staticmethod(
            lambda x: sum(w * getattr(p, method)(x) for w, p in zip(weights, parts, strict=True))
        )

    class Mixture(stats.rv_discrete if discrete else stats.rv_continuous):  # type: ignore[misc]
        _cdf, _sf = averaged("cdf"), averaged("sf")
        _pdf = _pmf = averaged("pmf" if discrete else "pdf")
        components = parts

        def _logpdf(self, x: Any) -> Any:
            return special.logsumexp(np.stack([log_density(part, x) for part in parts], -1), -1, weights)

        _logpmf = _logpdf

        def _stats(self) -> Any:
            means, variances = np.array([part.stats("mv") for part in parts]).T
            with np.errstate(invalid="ignore"):
                return weights @ means, weights @ (variances + (means - weights @ means) ** 2), np.nan, np.nan

        def _rvs(self, size: Any = None, random_state: Any = None) -> Any:
            chosen = random_state.choice(len(parts), size, p=weights)
            return np.choose(chosen, [part.rvs(size, random_state=random_state) for part in parts])

        def _ppf(self, q: Any) -> Any:
            if discrete:
                return super()._ppf(q)
            # The quantile lies among those of the components.
            own = np.array([part.ppf(q) for part in parts])
            found = elementwise.find_root(lambda x, q: self._cdf(x) - q, (own.min(0), own.max(0)), args=(q,))
            return np.where(found.success, found.x, own[np.argmax(weights)])

    return Mixture(a=ends.min(), b=ends.max(), name="mixture")()


def higher_end(law: Any) -> Any:
    """The end of the support towards which each density rises, or NaN if it does towards both or neither."""
    with np.errstate(all="ignore"):
        lower, upper = law.support()
        down, up = (law.logpdf(end) > law.logpdf(law.median()) for end in (lower, upper))
    return np.where(down == up, np.nan, np.where(down, lower, upper))


def mode_of(law: Any) -> Any:
    """The highest point of each density in a frozen law, or NaN where there is no single one."""
    spread = np.linspace(0, 1, _MODE_POINTS).reshape(-1, *[1] * np.ndim(law.median()))
    parts = getattr(law.dist, "components", [law])
    whole = np.rint if hasattr(law, "pmf") else np.asarray
    with np.errstate(all="ignore"):
        points = np.sort(np.concatenate([part.ppf(spread) for part in parts]), axis=0)
        logs = np.where(np.isfinite(points), log_density(law, points), -np.inf)
        top = logs.max(axis=0)
        # A flat density, or one that is infinite at both ends.
        tied = (logs[1] == top) & (logs[-2] == top) & (points[1] < points[-2]) | (
            logs[[0, -1]] == np.inf
        ).all(0)
        for _ in range(_MODE_ZOOMS):
            best = np.argmax(logs, axis=0)[None]
            low, peak, high = (
                np.take_along_axis(points, np.clip(best + step, 0, len(points) - 1), 0)[0]
                for step in (-1, 0, 1)
            )
            low, high = (np.where(np.isfinite(end), end, peak) for end in (low, high))
            points = whole(np.concatenate([low + (peak - low) * spread[:-1], peak + (high - peak) * spread]))
            logs = np.nan_to_num(log_density(law, points), nan=-np.inf, posinf=np.inf, neginf=-np.inf)
    return np.where(tied, np.nan, peak)


def mode_of_many(family: str, parameters: dict[str, Any], law: Any) -> Any:
    """Of a vector, list or matrix."""
    if family == "Dirichlet":
        excess = parameters["alpha"] - 1
        return excess / excess.sum() if excess.min() >= 0 < excess.max() else np.full_like(excess, np.nan)
    if "Wishart" in family:
        return np.broadcast_to(np.nan if (found := law.mode()) is None else found, parameters["scale"].shape)
    return parameters.get("mean", parameters.get("loc"))
