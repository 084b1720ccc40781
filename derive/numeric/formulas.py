"""A model's formulas at the user's numbers, as functions of many points at once."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
from flint import arb_mat, fmpq_mat

from derive.errors import InputError
from derive.kernel import Context, Derivation
from derive.kernel.balls import Evaluator, NoValue
from derive.numeric.arrays import Compiler, Function
from derive.numeric.precision import precisely, sharp
from derive.numeric.values import Values
from derive.printing import source
from derive.terms import (
    INFINITY,
    ONE,
    Big,
    Call,
    Component,
    Entrywise,
    Indexed,
    Range,
    Relation,
    Sym,
    Term,
    base_of,
    range_of,
)
from derive.terms.vectors import as_filled


def _floats(value: Any) -> Any:
    if isinstance(value, fmpq_mat | arb_mat):
        value = value.tolist()
    return list(map(_floats, value)) if isinstance(value, list) else float(value)


class Formulas:
    """The symbols in `moving` are read from arrays, and all others have these `values`.

    A number that does not move is worked out in ball arithmetic, or if `quick` only one without data.
    """

    def __init__(
        self, context: Context, values: Values | Evaluator, moving: Iterable[Sym], quick: bool = False
    ) -> None:
        self._context, self._values, self.moving = context, values, frozenset(moving)
        self._given = values.point | values.roots if isinstance(values, Values) else {}
        shapes = map(range_of, (*self._given, *context.draws))
        lists = {entries.index: entries.size for entries in shapes if entries}
        # The index of each size, in the order of the axes.
        self.plates = {draw.size: draw.index for draw in context.draws.values() if draw.size and draw.index}
        self.indices = {index for index, size in context.sizes.items() if size in self.plates} - lists.keys()
        self.compiler = Compiler(lists, self)
        self.quick, self._arrays = quick, dict[Sym, Any]()
        self._constants: dict[Term, Any] = {}

    def _exactly(self, task: Callable[[Evaluator], Any]) -> Any:
        if isinstance(values := self._values, Evaluator):
            return task(values)
        return precisely(lambda: sharp(task(values.evaluator(self._context))))

    def length(self, size: Term) -> int:
        if size not in self._constants:
            self._constants[size] = np.float64(self._exactly(lambda evaluator: evaluator(size)))
        return int(self._constants[size])

    def axis(self, size: Term, own: int) -> int:
        """Counted from the end, in a value that has so many axes of its own."""
        return list(self.plates).index(size) - len(self.plates) - own

    def own_shape(self, entry: Term) -> tuple[int, ...]:
        return tuple(self.length(axis.size if isinstance(axis, Range) else axis) for axis in entry.shape)

    def shape(self, entry: Term) -> tuple[int, ...]:
        """Of the value of θ or θ[i] at one point."""
        own = self._context.sizes[base_of(entry.index)] if isinstance(entry, Indexed) else None
        return (*(self.length(size) if size is own else 1 for size in self.plates), *self.own_shape(entry))

    def typed_shape(self, entry: Term) -> tuple[int, ...]:
        """The same as a user would give it, with a vector as a list."""
        own = self.own_shape(entry)[: 1 if entry.shape[1:] == (ONE,) else None]
        sizes = self._context.sizes
        return (self.length(sizes[base_of(entry.index)]), *own) if isinstance(entry, Indexed) else own

    def _array(self, symbol: Sym) -> Any:
        if symbol not in self._arrays:
            self._arrays[symbol] = self._read(symbol)
        return self._arrays[symbol]

    def _read(self, symbol: Sym) -> Any:
        try:
            array = np.array(_floats(self._given[symbol]))
        except OverflowError:
            raise InputError(f"{source(symbol)} is too large for floating point") from None
        return np.sqrt(array) if isinstance(self._values, Values) and symbol in self._values.roots else array

    def constant(self, term: Term, axes: int) -> Any:
        """The value of a term that does not move, or None if it is to be compiled from its parts."""
        if term not in self._constants:
            self._constants[term] = self._constant(term, axes)
        return self._constants[term]

    def _constant(self, term: Term, axes: int) -> Any:
        if isinstance(term, Indexed) and term.index in self.indices and term.base in self._given:
            return self._array(term.base).reshape(self.shape(term))
        if term in self.indices:
            shape = self.shape(Indexed(base_of(term), term))
            return np.arange(1.0, max(shape) + 1).reshape(shape)
        if isinstance(term, Sym) and term in self._given:
            return self._array(term)[()]
        if as_filled(term) and term.free.isdisjoint(self.indices):
            return np.array(_floats(self._exactly(lambda evaluator: evaluator(term))))
        long = self.quick and any(np.ndim(self._array(s)) for s in term.free & self._given.keys())
        if axes or long or not term.free.isdisjoint(self.indices) or INFINITY in (term, *term.children):
            return None
        # Balls hold Γ(500)/Γ(499), which floats do not.
        with suppress(NoValue, InputError, OverflowError):
            return np.float64(
                self._exactly(lambda e: e.true(term) if isinstance(term, Relation) else e(term))
            )
        return None

    def definition(self, symbol: Sym) -> Term:
        if symbol not in self._context.definitions:
            raise NoValue
        return self._context.definitions[symbol]

    @property
    def hints(self) -> list[float]:
        """Some of the numbers met so far, since a peak or a kink is often at one."""
        met = [
            np.sort(np.ravel(value))
            for term, value in self._constants.items()
            if value is not None and not isinstance(term, Call)
        ]
        chosen = (float(x) for values in met for x in values[:: 1 + len(values) // 10] if np.isfinite(x))
        # The peak of a function of x + c is at −c.
        return [sign * x for x in list(dict.fromkeys(map(abs, chosen)))[:50] for sign in (1, -1)]

    @cached_property
    def cost(self) -> int:
        """Roughly the work of one evaluation, in numbers read. A matrix product reads many at once."""
        sizes = [(self._array(symbol).size, bool(symbol.shape)) for symbol in self._given]
        return sum(size // 4 if matrix else size for size, matrix in sizes) + sum(
            map(self.length, self.plates)
        )

    def work(self, term: Term) -> int:
        """The same for one term, in terms of its sums."""
        sums = (
            part for part in term.walk() if isinstance(part, Big) and not part.free.isdisjoint(self.moving)
        )
        return 1 + sum(self.length(part.size) for part in sums)

    def fixed(self, term: Term) -> Any:
        """The value of a term that does not move, with any entries in one row. Raises `NoValue`."""
        value = self.compiler.value(term)({})
        return np.ravel(value) if self.compiler.axes(term) else np.ravel(value)[0]

    def function(self, term: Term, context: Context | None = None) -> Function:
        """With the definitions of `context` put in."""
        try:
            compiled = self.compiler.value(context.unfold(term) if context else term)
        except NoValue:
            raise InputError(f"{source(term)} cannot be evaluated in floating point") from None
        return lambda arrays: compiled(dict(arrays))

    def plain_function(self, term: Term) -> Function:
        """With a vector as a list and not as a column, which is how a law takes it."""
        function = self.function(term)
        return (lambda arrays: function(arrays)[..., 0]) if term.shape[1:] == (ONE,) else function

    def pointwise(self, term: Term, variables: Sequence[Sym], log: bool = False) -> Callable[..., Any]:
        """A number, or its logarithm, as a function of an array for each variable. Raises `NoValue`."""
        compiled = self.compiler.log(term) if log else self.compiler.value(term)

        def at(*points: Any) -> Any:
            pairs = list(zip(variables, (np.asarray(x, dtype=float) for x in points), strict=True))
            shape = np.broadcast_shapes(*(x.shape[: x.ndim - len(v.shape)] for v, x in pairs))
            added = [None] * len(self.plates)
            with np.errstate(all="ignore"):
                value = compiled({v: x[(..., *added, *[slice(None)] * len(v.shape))] for v, x in pairs})
            return np.broadcast_to(value, shape + (1,) * len(added)).reshape(shape)

        return at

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
