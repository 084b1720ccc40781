"""Coordinate ascent on the derived mean-field updates."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from derive.approximation.factors import MeanField
from derive.approximation.space import Space
from derive.approximation.starts import scattered
from derive.terms import Sym, base_of

MAX_SWEEPS = 20_000
_SETTLED, _ROUNDING, _STARTS, _WORK = 1e-9, 1e-13, 6, 4e9
_APART, _RIVAL = 1e-4, 0.01


@dataclass(frozen=True)
class Ascent:
    parameters: dict[Sym, Any]
    # The evidence lower bound after each sweep.
    bounds: list[float]
    converged: bool
    # Whether another start ended elsewhere, with a bound almost as high.
    rivalled: bool


def moving(field: MeanField) -> list[Sym]:
    """The symbols whose values change during the ascent."""
    definitions = (item for f in field.factors for item in (*f.definitions, *f.conditional.definitions))
    return [base_of(definition.first) for definition in definitions]


def _initial(field: MeanField, space: Space) -> dict[Sym, Any]:
    """Each factor starts as the full conditional at a point. There are several starts, side by side."""
    compiled, parameters = space.compiled, {}
    point, _ = space.point(scattered(space, _STARTS, np.random.default_rng(0)))
    for factor in field.factors:
        state = dict(point)
        compiled.assignments(factor.conditional.definitions)(state)
        for name, value in zip(factor.density.arguments, factor.conditional.density.arguments, strict=True):
            parameters[base_of(name)] = compiled.function(value)(state)
    return parameters


def ascend(field: MeanField, space: Space) -> Ascent:
    compiled = space.compiled
    shapes = {base_of(name): compiled.shape(name) for f in field.factors for name in f.density.arguments}
    sweep = compiled.assignments([item for factor in field.factors for item in factor.definitions])
    bound, state = compiled.function(field.bound), _initial(field, space)

    def rows() -> list[Any]:
        return [
            np.broadcast_to(state[name], (_STARTS, *shape)).reshape(_STARTS, -1)
            for name, shape in shapes.items()
        ]

    bounds, before, change = [], rows(), np.full(_STARTS, np.inf)
    settled = np.zeros(_STARTS, dtype=bool)
    for _ in range(max(100, min(MAX_SWEEPS, int(_WORK / (_STARTS * space.cost))))):
        sweep(state)
        bounds.append(np.broadcast_to(np.ravel(bound(state)), _STARTS))
        after, earlier = rows(), change
        change = np.max([_relative(old, new) for old, new in zip(before, after, strict=True)], axis=0)
        # Where the changes shrink slowly, those still to come add up to many times the last.
        settled |= (change < _ROUNDING) | (change < _SETTLED * (1 - change / earlier))
        before = after
        if np.all(settled | ~np.isfinite(bounds[-1])):
            break
    last = np.nan_to_num(bounds[-1], nan=-math.inf, posinf=-math.inf, neginf=-math.inf)
    level = last >= last.max() - 1e-9 * abs(last.max())
    best = int(np.argmax(1 * level + (level & settled)))
    found = {
        name: row[best].reshape(1, *shape) for (name, shape), row in zip(shapes.items(), before, strict=True)
    }
    elsewhere = np.max([_relative(row, row[best][None]) for row in before], axis=0) > _APART
    rivalled = bool(np.any(settled & elsewhere & (last > last[best] + math.log(_RIVAL))))
    converged = bool(settled[best] and math.isfinite(last[best]))
    return Ascent(found, [float(row[best]) for row in bounds], converged, rivalled)


def _relative(old: Any, new: Any) -> Any:
    """The largest change in a parameter, against its largest entry. One that tends to zero has an end too."""
    return abs(new - old).max(axis=1) / (abs(new).max(axis=1) + 1e-150)
