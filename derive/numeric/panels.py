"""An integral or sum over a bounded range, by halving panels until the function is a polynomial on each."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np

# For an array of points, log|f| and the sign of f. NaN means that f has no value in floating point.
Signed = Callable[[Any], tuple[Any, Any]]
NODES = 17
# Chebyshev's nodes include both ends of a panel, so a peak or a jump cannot hide between two panels.
_PLACES = -np.cos(np.linspace(0, np.pi, NODES))
# A panel of fewer whole numbers, or floats, than this cannot keep its rounded nodes apart.
_FEWEST = 256
_SETTLED = 1e-11


@dataclass(frozen=True)
class Panels:
    """A row for each panel, in order. On the integers a panel holds start ≤ x < stop."""

    starts: Any
    stops: Any
    points: Any
    logs: Any
    signs: Any
    # The rule of each panel, and the two that give its highest coefficients, which measure its error.
    rules: Any

    @cached_property
    def heights(self) -> Any:
        return np.where(np.isfinite(self.logs), self.logs, -np.inf)

    @cached_property
    def top(self) -> float:
        """The unit of the figures below is e^top."""
        return float(np.max(self.heights + np.log(self.stops - self.starts)[:, None], initial=-1e300))

    @cached_property
    def _terms(self) -> Any:
        widths = np.log(self.stops - self.starts)[:, None]
        return self.rules * (self.signs * np.exp(self.heights + widths - self.top))[:, None]

    @property
    def masses(self) -> Any:
        """Of each node."""
        return self._terms[:, 0]

    @cached_property
    def errors(self) -> Any:
        return abs(self._terms[:, 1:].sum(axis=-1)).sum(axis=-1)

    def rough(self) -> Any:
        """The panels whose error matters, and those where a peak may rise between the nodes."""
        sizes = abs(self.masses).sum(axis=-1)
        rounding = 1e-15 * np.max(abs(self.logs), axis=-1, where=self.masses != 0, initial=0)
        rough = self.errors > _SETTLED * sizes.sum() + rounding * sizes
        points, first = np.unique(self.points, return_index=True)
        logs = self.heights.ravel()[first]
        falls = np.array([logs[1:-1] - logs[:-2], logs[1:-1] - logs[2:]])
        # How high it rises is not known until its own slopes are resolved, however low it looks.
        steep = np.max(np.where(np.isfinite(falls), falls, 0), axis=0) > 3 + 1e-9 * abs(logs[1:-1])
        peaks = (falls.min(axis=0) >= 0) & steep
        return rough | np.isin(self.points, points[1:-1][peaks]).any(axis=-1)

    def lost(self) -> float:
        """About how much may lie where the function has no value, other than at single points."""
        points, first = np.unique(self.points, return_index=True)
        logs = self.logs.ravel()[first]
        void = np.isnan(logs) | np.isposinf(logs)
        border = np.zeros_like(void)
        border[2:] |= void[1:-1] & void[:-2]
        border[:-2] |= void[1:-1] & void[2:]
        border &= ~void
        return float(np.sum(np.exp(logs[border] - self.top + np.log(abs(points[border])))))


def _rules(places: Any, counts: Any) -> Any:
    """From values at these places in [−1, 1], three coefficients in the polynomials that are orthogonal on
    `counts` equally spaced points: Gram's, or in the limit Legendre's. The first is the mean."""
    basis, before = [np.zeros_like(places), np.ones_like(places)], 0.0
    for k in range(1, NODES):
        step = np.sqrt(k**2 * (1 - (k / counts) ** 2) / (4 * k**2 - 1))
        basis.append((places * basis[-1] - before * basis[-2]) / step)
        before = step
    return np.linalg.inv(np.stack(basis[1:], axis=-1))[:, [0, -2, -1]]


_PLAIN = _rules(_PLACES[None], np.inf)[0]


def _nodes(starts: Any, stops: Any) -> Any:
    return starts[..., None] + (stops - starts)[..., None] * (1 + _PLACES) / 2


def parts_of_panels(density: Callable[[Any], Any], starts: Any, stops: Any, discrete: bool) -> Any:
    """The integral or sum over each of some intervals, none of which crosses the edge of a refined panel."""
    if not discrete:
        return density(_nodes(starts, stops)) @ _PLAIN[0] * (stops - starts)
    masses, short = np.zeros(len(starts)), stops - starts < _FEWEST
    points = starts[short, None] + np.arange((stops - starts)[short].max(initial=0))
    masses[short] = np.where(points < stops[short, None], density(points), 0).sum(axis=-1)
    long = sampled(lambda x: (np.log(density(x)), np.ones(x.shape)), starts[~short], stops[~short], True)
    masses[~short] = long.masses.sum(axis=-1) * np.exp(long.top)
    return masses


def _divisible(starts: Any, stops: Any, discrete: bool) -> Any:
    grain = np.spacing(np.maximum(abs(starts), abs(stops)))
    return stops - starts > np.maximum(4 * grain, NODES if discrete else 0)


def _halves(starts: Any, stops: Any, discrete: bool) -> tuple[Any, Any]:
    middles = starts / 2 + stops / 2
    middles = np.floor(middles) if discrete else middles
    return np.concatenate([starts, middles]), np.concatenate([middles, stops])


def sampled(function: Signed, starts: Any, stops: Any, discrete: bool) -> Panels:
    while discrete and (short := _divisible(starts, stops, True) & (stops - starts < _FEWEST)).any():
        left, right = _halves(starts[short], stops[short], discrete)
        starts, stops = np.concatenate([starts[~short], left]), np.concatenate([stops[~short], right])
    widths, last = (stops - starts)[:, None], stops - discrete
    points = np.minimum(_nodes(starts, last), last[:, None])
    points[:, -1] = last
    rules = np.tile(_PLAIN, (len(starts), 1, 1))
    grains = widths[:, 0] / np.spacing(np.maximum(abs(starts), abs(stops)))
    moved = (grains >= _FEWEST) & (grains < 1e13)
    if discrete:
        few = widths[:, 0] <= NODES
        points, moved = np.rint(points), (grains >= _FEWEST) & ~few
        points[few] = np.minimum(starts[few, None] + np.arange(NODES), last[few, None])
        rules[few] = 0
        rules[few, 0] = (np.arange(NODES) < widths[few]) / widths[few]
    if moved.any():
        # Each rule is made for the nodes as they were rounded.
        places = (2 * (points - starts[:, None]) + discrete) / widths - 1
        rules[moved] = _rules(places[moved], widths[moved] if discrete else np.inf)
    return Panels(starts, stops, points, *function(points), rules)


def refined(function: Signed, starts: Any, stops: Any, discrete: bool, most: int) -> Panels:
    """With at most about `most` panels. Whether that was enough shows in their `errors`."""
    panels = sampled(function, starts, stops, discrete)
    while len(panels.starts) < most:
        rough = panels.rough() & _divisible(panels.starts, panels.stops, discrete)
        if not rough.any():
            break
        halves = sampled(function, *_halves(panels.starts[rough], panels.stops[rough], discrete), discrete)
        columns = ((getattr(panels, f.name)[~rough], getattr(halves, f.name)) for f in fields(Panels))
        panels = Panels(*map(np.concatenate, columns))
    order = np.argsort(panels.starts)
    return Panels(*(getattr(panels, f.name)[order] for f in fields(Panels)))
