"""A model's formulas at the user's numbers, as functions of many points at once."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from flint import fmpq_mat
from scipy import special

from derive.approximation.shortcuts import log_shortcut, shortcut
from derive.approximation.variates import has_masses, log_mass
from derive.errors import InputError
from derive.kernel import Context, Derivation
from derive.kernel.balls import NoValue
from derive.kernel.threads import working_precision
from derive.model import Model
from derive.numeric.arrays import Arrays, BatchCompiler, Function
from derive.numeric.values import Values
from derive.printing import source
from derive.terms import (
    ONE,
    Big,
    Call,
    Component,
    Entrywise,
    Indexed,
    Mass,
    Range,
    Sym,
    Term,
    base_of,
    call,
    range_of,
    substitute,
)

_BITS = 192


def _floats(value: Any) -> Any:
    if isinstance(value, fmpq_mat):
        value = value.tolist()
    return list(map(_floats, value)) if isinstance(value, list) else float(value)


class Compiled(BatchCompiler):
    """The leading axes of a value are one for the points and one for each sample size.

    An axis along which nothing varies has length one, or is left out.
    """

    def __init__(self, model: Model, values: Values, moving: Iterable[Sym]) -> None:
        context, shapes = model.context, (range_of(symbol) for symbol in model.entries)
        super().__init__({entries.index: entries.size for entries in shapes if entries})
        self._model, self._values, self.moving = model, values, frozenset(moving)
        self.sizes = list(dict.fromkeys(draw.size for draw in context.draws.values() if draw.size))
        self._known: dict[Sym, Any] = {}
        for symbol, value in (values.point | values.roots).items():
            try:
                array = np.array(_floats(value))
            except OverflowError:
                raise InputError(f"{source(symbol)} is too large for floating point") from None
            array = np.sqrt(array) if symbol in values.roots else array
            entry = model.entries.get(symbol, symbol)
            self._known[symbol] = (
                array.reshape(self.shape(entry)) if isinstance(entry, Indexed) else array[()]
            )
        for index, size in context.sizes.items():
            if size in self.sizes:
                positions = np.arange(1.0, self.length(size) + 1)
                self._known[index] = positions.reshape(self.shape(Indexed(index, index)))

    def length(self, size: Term) -> int:
        return int(float(self._values.evaluator(self._model.context)(size)))

    def own_shape(self, entry: Term) -> tuple[int, ...]:
        return tuple(self.length(axis.size if isinstance(axis, Range) else axis) for axis in entry.shape)

    def shape(self, entry: Term) -> tuple[int, ...]:
        """Of the value of θ or θ[i] at one point."""
        own = self._model.context.sizes[base_of(entry.index)] if isinstance(entry, Indexed) else None
        return (*(self.length(size) if size is own else 1 for size in self.sizes), *self.own_shape(entry))

    def typed_shape(self, entry: Term) -> tuple[int, ...]:
        """The same as a user would give it, with a vector as a list."""
        own = self.own_shape(entry)[: 1 if entry.shape[1:] == (ONE,) else None]
        sizes = self._model.context.sizes
        return (self.length(sizes[base_of(entry.index)]), *own) if isinstance(entry, Indexed) else own

    @property
    def cost(self) -> int:
        """Roughly the work of one evaluation, in numbers read. A matrix product reads many at once."""
        sizes = [(np.size(value), bool(symbol.shape)) for symbol, value in self._known.items()]
        return sum(size // 4 if matrix else size for size, matrix in sizes)

    def function(self, term: Term, context: Context | None = None) -> Function:
        """With the definitions of `context` put in."""
        try:
            compiled = self.value(context.unfold(term) if context else term)
        except NoValue:
            raise InputError(f"{source(term)} cannot be evaluated in floating point") from None
        return lambda arrays: compiled(dict(arrays))

    def assignments(self, definitions: Sequence[Derivation]) -> Callable[[dict[Sym, Any]], None]:
        """Puts the value of each defined name, in turn, among the arrays."""
        steps = []
        for definition in definitions:
            name, value = definition.first, definition.steps[0].right
            entries = range_of(base_of(name)) if isinstance(name, Component) else None
            steps.append((base_of(name), self.function(Entrywise(value, entries) if entries else value)))

        def assign(arrays: dict[Sym, Any]) -> None:
            for name, function in steps:
                arrays[name] = function(arrays)

        return assign

    def _exact(self, term: Term) -> Function | None:
        """Balls hold Γ(500)/Γ(499), which floats do not."""
        if term.shape or not all(
            symbol in self._known and not np.ndim(self._known[symbol]) for symbol in term.free
        ):
            return None
        try:
            with working_precision(_BITS):
                value = np.float64(float(self._values.evaluator(self._model.context)(term)))
        except (NoValue, OverflowError):
            return None
        return lambda _: value

    def _folded(self, term: Term, function: Function) -> Function:
        if not term.free.isdisjoint(self.moving):
            return function
        value = function(dict(self._known))
        return lambda _: value

    def value(self, term: Term) -> Function:
        if exact := self._exact(term):
            return exact
        return self._folded(term, shortcut(self, term) or self._special(term) or super().value(term))

    def log(self, term: Term) -> Function:
        return self._exact(call("log", call("abs", term))) or self._folded(term, super().log(term))

    def _special(self, term: Term) -> Function | None:
        match term:
            case Big(kind, body, index, size) if size in self.sizes:
                return self._reduced(kind, self.value(body), size, self.axes(term))
            case Big(kind, body, index, size) if index not in self._lists:
                own = next(other for other, length in self._lists.items() if length is size)
                return self.value(Big(kind, substitute(body, {index: own}), own, size))
            case Call("multidigamma", (size, argument)):
                inner, halves = self.value(argument), np.arange(self.length(size)) / 2
                return lambda arrays: special.digamma(np.asarray(inner(arrays))[..., None] - halves).sum(-1)
            case Mass():
                logarithm = self._log_of_base(term)
                return lambda arrays: np.exp(logarithm(arrays))
        return None

    def _log_of_base(self, base: Term) -> Function:
        if isinstance(base, Big) and base.operator == "prod" and base.size in self.sizes:
            return self._reduced("sum", self.log(base.body), base.size, self.axes(base))
        match base:
            case Mass(density, lower, upper):
                if not has_masses(density.law):
                    raise NoValue
                low, high, *arguments = map(self.value, (lower, upper, *density.arguments))
                return lambda at: log_mass(density.law, [a(at) for a in arguments], low(at), high(at))
        return log_shortcut(self, base) or super()._log_of_base(base)

    def axis(self, size: Term, own: int) -> int:
        """Counted from the end, in a value whose last `own` axes are those of a list or matrix."""
        return self.sizes.index(size) - len(self.sizes) - own

    def _reduced(self, kind: str, body: Function, size: Term, own: int) -> Function:
        axis, length = self.axis(size, own), self.length(size)
        operation = {"sum": np.add, "prod": np.multiply, "max": np.maximum, "min": np.minimum}[kind]

        def reduced(arrays: Arrays) -> Any:
            values = body(arrays)
            if np.ndim(values) >= -axis and values.shape[axis] == length:
                return operation.reduce(values, axis, keepdims=True)
            return values * length if kind == "sum" else values**length if kind == "prod" else values

        return reduced
