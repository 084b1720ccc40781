"""The numbers given for a model's names, fitted to their shapes."""

from collections.abc import Callable, Collection, Mapping
from fractions import Fraction
from typing import Any

from flint import arb, fmpq, fmpq_mat

from derive.errors import InputError
from derive.kernel import Context
from derive.kernel.balls import Evaluator, Real
from derive.model import Model
from derive.numeric.reading import read_value, symbol_for
from derive.printing import source
from derive.terms import ONE, Big, Indexed, Mass, Range, Sym, Term, base_of

_KINDS = ("one number", "a list of numbers", "a list of rows", "a list of matrices")


def _mapped(change: Callable[[Any], Any], value: Any) -> Any:
    return [_mapped(change, item) for item in value] if isinstance(value, list) else change(value)


def _depth(value: Any) -> int:
    return 1 + (_depth(value[0]) if value else 0) if isinstance(value, list) else 0


def extents_of(symbol: Term) -> list[Term]:
    return [axis.size if isinstance(axis, Range) else axis for axis in symbol.shape if axis is not ONE]


class Values:
    """A point for the evaluator. The root of a value given for σ² is taken only at the precision in use."""

    def __init__(self) -> None:
        self.point: dict[Sym, Any] = {}
        self.roots: dict[Sym, Any] = {}
        # Each value as nested lists, under the name that it was given by.
        self.typed: dict[Sym, tuple[Term, Any]] = {}
        self.mass: Callable[[Evaluator, Mass], Real] | None = None
        self._witnesses: dict[Term, str] = {}
        # Samples too long to keep, of which `pooled` uses the statistics.
        self.summarised: set[Sym] = set()

    def put(self, symbol: Sym, size: Term | None, exponent: Fraction, value: Any, name: str) -> None:
        """`size` is the length of the sample, if the symbol has an index."""
        if symbol in self.typed:
            raise InputError(f"{source(symbol)} is given a value twice")
        axes = [size, *extents_of(symbol)] if size else extents_of(symbol)
        if not axes and isinstance(value, list) and len(value) == 1:
            value = value[0]
        # One observation may be given without the list around it.
        while _depth(value) < len(axes):
            value = [value]
        self._measure(value, axes, name, _KINDS[len(axes)])
        shown = symbol if exponent == 1 else Sym(symbol.name[:-2] if exponent == 2 else symbol.name + "^2")
        self.typed[symbol] = shown, value

        def raised(entry: fmpq) -> fmpq:
            if entry < 0:
                raise InputError(f"{name} must not be negative")
            return entry * entry if exponent == 2 else entry

        value = value if exponent == 1 else _mapped(raised, value)
        if len(symbol.shape) == 2:
            matrices = [
                fmpq_mat([[x] for x in m] if symbol.shape[1] is ONE else m)
                for m in (value if size else [value])
            ]
            value = matrices if size else matrices[0]
        elif symbol in self.point and self.point[symbol] != value:
            raise InputError(f"the lengths differ: {name} is {value}, but {self._witnesses[symbol]}")
        (self.roots if exponent < 1 else self.point)[symbol] = value

    def _measure(self, value: Any, axes: list[Term], place: str, kind: str) -> None:
        if isinstance(value, list) != bool(axes):
            raise InputError(f"{place.partition('[')[0]} is {kind} in the model, and the value given is not")
        if not axes:
            return
        if not value:
            raise InputError(f"{place} is empty; it needs at least one value")
        size, length = axes[0], len(value)
        if isinstance(size, Sym) and size not in self.point:
            self.point[size], self._witnesses[size] = fmpq(length), f"{place} has {length}"
        wanted = Evaluator(self.point)(size)
        if wanted != length:
            other = self._witnesses.get(size) or f"the size {f'{source(size)} ' * bool(size.free)}is {wanted}"
            raise InputError(f"the lengths differ: {place} has {length} values, but {other}")
        if len(axes) > 1 or any(isinstance(item, list) for item in value):
            for position, item in enumerate(value, 1):
                self._measure(item, axes[1:], f"{place}[{position}]", kind)

    def complete_totals(self, context: Context) -> None:
        """The number of trials of a list of counts is their sum, unless it was given."""
        for fact in context.facts:
            if fact.sign == "=" and isinstance(fact.left, Big) and isinstance(total := fact.right, Sym):
                if total not in self.point and fact.left.free <= self.known:
                    self.point[total] = Evaluator(self.point)(fact.left)

    def pooled(self, term: Term) -> Term:
        """The term without sums over the samples that are `summarised`."""
        return term

    def exact_point(self) -> dict[Sym, Any]:
        """At the current precision."""
        roots = {symbol: _mapped(lambda x: arb(x).sqrt(), value) for symbol, value in self.roots.items()}
        return self.point | roots

    def evaluator(self, context: Context) -> Evaluator:
        return Evaluator(self.exact_point(), context.definitions, self.mass)

    @property
    def fixed(self) -> set[Sym]:
        return self.known | self.summarised

    @property
    def known(self) -> set[Sym]:
        return {*self.point, *self.roots}


def size_of(model: Model, symbol: Sym) -> Term | None:
    entry = model.entries.get(symbol)
    return model.context.sizes[base_of(entry.index)] if isinstance(entry, Indexed) else None


def read_values(model: Model, given: Mapping[str, Any], settable: Collection[Sym] = ()) -> Values:
    """`settable` are unknowns that may be given values, as the others of a full conditional."""
    values = Values()
    for name, typed in given.items():
        symbol, exponent = symbol_for(
            name, [*model.names - model.context.sizes.keys(), *model.entries], model.statements
        )
        if (symbol in model.unknowns and symbol not in settable) or symbol not in {
            *model.entries,
            *model.dimensions,
            *model.extras,
        }:
            role = "an unknown" if symbol in model.unknowns else "defined by the model"
            raise InputError(f"{name} is {role}, so it cannot be given a value")
        values.put(symbol, size_of(model, symbol), exponent, read_value(typed, name), name)
    values.complete_totals(model.context)
    return values
