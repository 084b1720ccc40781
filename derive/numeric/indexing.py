"""Entries picked by a label or a lag, and sums over plates, by label where a label picks their terms."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from derive.algebra import as_product, from_product
from derive.terms import ONE, Big, Indicator, Range, Sym, Term, juxtaposed

if TYPE_CHECKING:
    from derive.numeric.arrays import Arrays, Function
    from derive.numeric.formulas import Formulas

# The key of a list's own axis, beside those of the plates, which are negative.
LIST = 0


def along(values: Any, axis: int) -> Any:
    return values.reshape(-1, *[1] * (-axis - 1))


def with_axes(value: Any, count: int) -> Any:
    """With the axes that were left out in front."""
    return np.array(value, copy=None, ndmin=count)


def _offsets(shape: Sequence[int], positions: Mapping[int, Any]) -> Any:
    """Into a flat array of this shape. Along an axis with no positions, each entry keeps its place."""
    offsets, stride = [], 1
    for axis in range(-1, -len(shape) - 1, -1):
        if shape[axis] > 1:
            place = positions[axis] if axis in positions else along(np.arange(shape[axis]), axis)
            offsets.append(place * stride if stride > 1 else place)
            stride *= shape[axis]
    return sum(sorted(offsets, key=np.size), np.intp(0))


def gathered(value: Any, positions: Mapping[int, Any], own: int) -> Any:
    """The entries at some positions, from 0, along some axes. The result has `own` axes of its own."""
    outer, inner = np.shape(value)[: np.ndim(value) - own], np.shape(value)[np.ndim(value) - own :]
    if LIST in positions:
        offsets = _offsets(outer[:-1], positions) * outer[-1] + positions[LIST]
    else:
        offsets = _offsets(outer, positions)
    return np.reshape(value, (-1, *inner)).take(offsets, axis=0, mode="clip")


def labels_in(body: Term, plates: Sequence[Range], known: Formulas) -> tuple[dict[Sym, Term], Term]:
    """Of 1[z[i] = k] f(i), summed over i: the label z[i] under its index k, and f(i)."""
    whole, summed = as_product(body), {plate.index for plate in plates}
    labels, factors, conditions = dict[Sym, Term](), [], []
    for base, exponent in whole.factors:
        if not (isinstance(base, Indicator) and exponent is ONE):
            factors.append((base, exponent))
            continue
        for condition in base.conditions:
            label, index = condition.children[:: -1 if condition.left in known.plates else 1]
            picks = condition.sign == "=" and index in known.plates and not label.free.isdisjoint(summed)
            if picks and isinstance(index, Sym) and index not in {*summed, *labels, *label.free}:
                labels[index] = label
            else:
                conditions.append(Indicator((condition,)))
    tangled = any(not part.free.isdisjoint(labels) for part in (*labels.values(), *(p.size for p in plates)))
    if not labels or tangled:
        return {}, body
    return labels, juxtaposed([from_product(whole._replace(factors=tuple(factors))), *conditions])


def hides(term: Term, indices: Mapping[Sym, Term]) -> bool:
    """Whether an inner sum uses one of the indices, and so would be taken again for each term."""
    return any(isinstance(part, Big) and not part.free.isdisjoint(indices) for part in term.walk())


class Summation:
    """Adds numbers over some plates. With labels there is a total for each value of their indices."""

    def __init__(self, known: Formulas, plates: Sequence[Range], labels: Mapping[Sym, Term]) -> None:
        self._summed = {known.axis(plate.index): known.length(plate.size) for plate in plates}
        self._masks = [mask for plate in plates if (mask := known.mask(plate.index)) is not None]
        self._labels: dict[int, Function] = {
            known.axis(k): known.compiler.value(z) for k, z in labels.items()
        }
        self._values = {known.axis(index): known.positions(index).ravel() for index in labels}
        self._block = tuple(self._summed.get(axis, 1) for axis in range(-len(known.plates), 0))

    def _positions(self, arrays: Arrays) -> tuple[dict[int, Any], list[Any]]:
        """And where the terms count: not in padding, nor where a label is no value of its index."""
        positions, masks = {}, list(self._masks)
        for axis, label in self._labels.items():
            place, last = label(arrays) - self._values[axis][0], len(self._values[axis]) - 1
            positions[axis] = np.asarray(place).astype(np.intp).clip(0, last)
            if not (met := positions[axis] == place).all():
                masks.append(met)
        return positions, masks

    def total(self, terms: Any, arrays: Arrays) -> Any:
        positions, masks = self._positions(arrays)
        for mask in masks:
            terms = np.where(mask, terms, 0.0)
        shape = np.broadcast_shapes(np.shape(terms), self._block, *(p.shape for p in positions.values()))
        terms = np.broadcast_to(terms, shape)
        if not positions:
            return terms.sum(tuple(self._summed), keepdims=True)
        lengths = dict.fromkeys(self._summed, 1) | {axis: len(v) for axis, v in self._values.items()}
        result: list[int] = [lengths.get(axis) or shape[axis] for axis in range(-len(shape), 0)]
        offsets = np.broadcast_to(_offsets(result, positions), shape)
        return np.bincount(offsets.ravel(), terms.ravel(), math.prod(result)).reshape(result)

    def spread(self, totals: Any, arrays: Arrays) -> Any:
        """For each term, the entry of its own group."""
        return gathered(totals, self._positions(arrays)[0], 0)
