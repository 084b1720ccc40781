"""Means under independent laws: by linearity, by independence, and from the families' records."""

from collections.abc import Sequence
from itertools import combinations

from derive.kernel.context import Context
from derive.kernel.field import Undecided
from derive.kernel.rules import Rule
from derive.kernel.seal import SEAL
from derive.kernel.theorems import on_support
from derive.terms import (
    ONE,
    TWO,
    Add,
    Big,
    Call,
    Component,
    Density,
    Div,
    Dot,
    Expected,
    Indexed,
    Inverse,
    Mul,
    Neg,
    Pow,
    Sym,
    Term,
    Transpose,
    as_number,
    base_of,
    call,
    joined,
    juxtaposed,
    minus,
    range_of,
    substitute,
)


class NoMean(Undecided):
    def __init__(self, term: Term) -> None:
        super().__init__("the mean of a term is not known")
        self.term = term


class Averages:
    """Every part whose mean is taken has one, since a record gives it, so the whole has one too."""

    def __init__(self, context: Context, laws: Sequence[Density]) -> None:
        self._context, self._laws = context, {base_of(law.at): law for law in laws}

    def random(self, term: Term) -> set[Sym]:
        return self._laws.keys() & term.free

    def _independent(self, *parts: Term) -> bool:
        return all(self.random(a).isdisjoint(self.random(b)) for a, b in combinations(parts, 2))

    def mean(self, term: Term) -> Term:
        if not self.random(term):
            return term
        match term:
            case Add() | Neg() | Transpose() | Big("sum") | Call("trace"):
                return term.map(self.mean)
            case Mul(parts) | Dot(parts) if self._independent(*parts):
                return term.map(self.mean)
            case Div(top, bottom) if not self.random(bottom):
                return Div(self.mean(top), bottom)
            case Div(top, bottom) if self._independent(top, bottom):
                return Mul((self._reciprocal(bottom), self.mean(top)))
        return self.statistic(term)

    def _reciprocal(self, term: Term) -> Term:
        if isinstance(term, Mul) and self._independent(*term.factors):
            return term.map(self._reciprocal)
        return self.statistic(Div(ONE, term)) if self.random(term) else Div(ONE, term)

    def statistic(self, term: Term) -> Term:
        """The mean of a term that linearity and independence cannot take apart."""
        match term:
            case Pow(base, exponent) if exponent is TWO:
                return Add((Pow(self.mean(base), TWO), self._variance(base)))
            case Pow(base, exponent) if as_number(exponent) == -1:
                return self._recorded(base, "mean_inverse", term)
            case Div(top, base) if top is ONE:
                return self._recorded(base, "mean_inverse", term)
            case Inverse(base):
                return self._recorded(base, "mean_inverse", term)
            case Call("log", (Add((first, Neg(base))),)) if first is ONE:
                return self._recorded(base, "mean_log_rest", term)
            case Call("log", (Call("det", (base,)),)) | Call("log", (base,)):
                return self._recorded(base, "mean_log", term)
            case Dot((left, Transpose(right))) if left is right and left.shape[1] is ONE:
                centre = self.mean(left)
                return Add((Dot((centre, Transpose(centre))), self._variance(left)))
            case Dot((Transpose(left), *middle, right)) if (
                left is right and left.shape[1] is ONE and self._independent(left, *middle)
            ):
                centre, weights = self.mean(left), list(map(self.mean, middle))
                spread = Dot((*weights, self._variance(left))) if weights else self._variance(left)
                return Add((Dot((Transpose(centre), *weights, centre)), call("trace", spread)))
        return self._recorded(term, "mean", term)

    def _variance(self, term: Term) -> Term:
        """Of a number, or the covariance of a column."""
        parts = [part for part in term.children if self.random(part)]
        match term:
            case Neg(inner):
                return self._variance(inner)
            case Add() if self._independent(*parts):
                return joined(map(self._variance, parts))
            case Mul(factors) if len(parts) == 1:
                fixed = juxtaposed(factor for factor in factors if factor is not parts[0])
                if not fixed.shape:
                    return Mul((Pow(fixed, TWO), self._variance(parts[0])))
            case Mul() if self._independent(*parts) and not term.shape:
                squares = term.map(lambda factor: self.mean(Pow(factor, TWO)))
                return minus(squares, Pow(self.mean(term), TWO))
            case Div(top, bottom) if not self.random(bottom):
                return Div(self._variance(top), Pow(bottom, TWO))
            case Dot((*fixed_factors, last)) if parts == [last] and last.shape[1] is ONE:
                mirrored = (f.term if isinstance(f, Transpose) else Transpose(f) for f in fixed_factors[::-1])
                return Dot((*fixed_factors, self._variance(last), *mirrored))
            case Call("log", (base,)):
                return self._recorded(base, "variance_log", term)
        return self._recorded(term, "variance", term)

    def _recorded(self, entry: Term, kind: str, asked: Term) -> Term:
        law = self._laws.get(base_of(entry)) if isinstance(entry, Sym | Indexed | Component) else None
        summary = law and law.summary(kind)
        if law is None or summary is None or not all(map(self._context.holds, summary.conditions)):
            raise NoMean(asked)
        entries = range_of(law.at)
        if entry is not (Component(law.at, entries.index) if entries else law.at):
            if not (isinstance(entry, Indexed) and isinstance(law.at, Indexed) and not entries):
                raise NoMean(asked)
            return substitute(summary.formula, {base_of(law.at.index): entry.index})
        return summary.formula


def _average(context: Context, term: Term) -> Term | None:
    if not isinstance(term, Expected):
        return None
    variables = {base_of(law.at) for law in term.laws}
    if len(variables) < len(term.laws) or context.opaque:
        raise Undecided("a variable has two laws, or may be hidden in a name")
    outside = context
    for variable in variables:
        outside = outside.forget(variable)
    for law in term.laws:
        variable = base_of(law.at)
        varying = variables | (context.sizes.keys() - law.at.free)
        fixed = all(varying.isdisjoint(argument.free) for argument in law.arguments)
        if not (fixed and context.is_normalised(law.law) and all(map(outside.holds, law.conditions))):
            raise Undecided("the laws are not independent distributions")
        # The body may have been rewritten under the facts, so they must hold wherever the law has mass.
        inside = on_support(outside, law)
        covered = all(inside.holds(fact) for fact in context.facts if variable in fact.free)
        if not covered or (variable in context.integers and not law.law.discrete):
            raise Undecided("a law puts mass outside the ranges")
    return Averages(outside, term.laws).mean(term.body)


AVERAGE = Rule(SEAL, "independent-means", _average)
