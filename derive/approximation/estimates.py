"""What a method finds once every known has a value, and how the page lists it."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from flint import arb

from derive.model import Model
from derive.moves.chain import Section
from derive.numeric.formulas import Formulas
from derive.printing.boxes import Box
from derive.render.figures import figure
from derive.terms import ONE, Component, Indexed, Sym, Term, base_of, number

_MOST_ROWS, _NONE = 10, "–"


@dataclass(frozen=True)
class Estimates:
    section: Section
    # As in the JSON.
    numbers: dict[str, Any]
    settled: bool
    # The approximate marginal density of an unknown number, at some points.
    density: Callable[[Sym, Any], Any] | None = None
    # By chain, then by draw.
    draws: dict[str, Any] = field(default_factory=dict)


def plain(values: Any) -> Any:
    """Nested lists of floats, with None for what is not finite."""
    return np.where(np.isfinite(values), np.asarray(values, dtype=float), np.array(None)).tolist()


def shown(value: float, digits: int = 6, places: int | None = None) -> Box | None:
    if not math.isfinite(value):
        return None
    return figure(arb(float(f"{value:.{digits}g}") if places is None else round(float(value), places)))[1]


class Flat:
    """Every number of every unknown, in one list."""

    def __init__(self, model: Model, compiled: Formulas) -> None:
        self._typed = model.as_typed
        self._entries = [draw.density.at for draw in model.priors]
        self.shapes = {base_of(entry): compiled.typed_shape(entry) for entry in self._entries}
        ends = np.cumsum([0, *map(math.prod, self.shapes.values())]).tolist()
        self.places = {variable: slice(*ends[k : k + 2]) for k, variable in enumerate(self.shapes)}
        self.size: int = ends[-1]

    def by_name(self, values: Any) -> dict[str, Any]:
        return {
            self._typed(v): plain(values[self.places[v]].reshape(shape)) for v, shape in self.shapes.items()
        }

    def among(self, variables: Collection[Sym]) -> Any:
        """For each number, whether it belongs to one of the variables."""
        return np.concatenate([np.full(math.prod(shape), v in variables) for v, shape in self.shapes.items()])

    def covariances(self, between: Callable[[slice], Any]) -> dict[str, Any]:
        """Of each vector, as `derive posterior` gives it."""
        vectors = (entry for entry in self._entries if isinstance(entry, Sym) and entry.shape[1:] == (ONE,))
        found = {
            self._typed(vector): plain(np.atleast_2d(between(self.places[vector]))) for vector in vectors
        }
        return {"covariance": found} if found else {}

    def label(self, position: int) -> Term:
        variable = next(v for v, place in self.places.items() if position < place.stop)
        found: Term = Sym(variable.name)
        for k in np.unravel_index(position - self.places[variable].start, self.shapes[variable]):
            found = (
                Indexed(found, number(int(k) + 1))
                if isinstance(found, Sym)
                else Component(found, number(int(k) + 1))
            )
        return found

    def rows(self, cells: Callable[[int], Sequence[Box | None]]) -> Mapping[str, Any]:
        """The fields of a table with a row for each number, or for the first few of a long unknown."""
        listed = [k for place in self.places.values() for k in range(place.start, place.stop)[:_MOST_ROWS]]
        return {
            "rows": [[[self.label(k)], *([cell or _NONE] for cell in cells(k))] for k in listed],
            "shortened": len(listed) < self.size,
        }
