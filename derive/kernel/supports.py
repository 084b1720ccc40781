"""Solves conditions on one number for its support.

An expression changes sign only where it is zero or undefined. So the line is cut at all such points, and
one point of each cell decides the cell.
"""

from collections.abc import Iterable, Iterator
from fractions import Fraction
from functools import cmp_to_key, partial
from itertools import pairwise
from typing import Any, cast

from flint import fmpq, fmpq_poly

from derive.kernel.field import NEGATIVE, NIL, NON_POSITIVE, POSITIVE, Undecided
from derive.kernel.scope import Scope
from derive.terms import (
    HALF,
    INFINITY,
    MINUS_INFINITY,
    ONE,
    TWO,
    ZERO,
    Add,
    Call,
    Div,
    E,
    End,
    Interval,
    Mul,
    Neg,
    Pow,
    Relation,
    Support,
    Sym,
    Term,
    call,
    joined,
    juxtaposed,
    minus,
    number,
    substitute,
    support_of,
)
from derive.terms.support import whole_end

_MAX_DEGREE = 24


def order(scope: Scope, first: Term, second: Term) -> int:
    """−1, 0 or 1 as the first point lies before, at or after the second."""
    if first is second:
        return 0
    if first is MINUS_INFINITY or second is INFINITY:
        return -1
    if first is INFINITY or second is MINUS_INFINITY:
        return 1
    return _direction(scope, minus(first, second))


def _direction(scope: Scope, term: Term) -> int:
    sign = scope.sign(term)
    if sign not in (NEGATIVE, NIL, POSITIVE):
        raise Undecided("two points could not be put in order")
    return {NEGATIVE: -1, NIL: 0, POSITIVE: 1}[sign]


def ascending(scope: Scope, points: Iterable[Term]) -> list[Term]:
    """Each point once, as a number where it is rational."""
    plain = (point if (value := scope.rational(point)) is None else number(value) for point in points)
    ordered = sorted(dict.fromkeys(plain), key=cmp_to_key(partial(order, scope)))
    return ordered[:1] + [second for first, second in pairwise(ordered) if order(scope, first, second)]


def level(scope: Scope, term: Term, target: Term, variable: Sym) -> list[Term]:
    """Every point at which the term equals the target or stops being defined, and perhaps some more."""
    if term is variable:
        return [target]
    moving = [child for child in term.children if variable in child.free]
    if len(moving) == 1:
        values = _preimages(scope, term, target, moving[0])
        if not values and any(needs(scope, moving[0], variable)):
            # Any target leads to the points at which the argument is undefined.
            values = [ZERO]
        return [point for value in values for point in level(scope, moving[0], value, variable)]
    if isinstance(term, Mul | Div) and scope.sign(target) == NIL:
        return [point for part in moving for point in level(scope, part, ZERO, variable)]
    if not moving:
        return []
    return [point for part in _quotient(scope, minus(term, target), variable) for point in _roots(part)]


def _preimages(scope: Scope, term: Term, target: Term, inner: Term) -> list[Term]:
    """The same for one operation, as values of its argument `inner`."""
    others = [child for child in term.children if child is not inner]
    match term:
        case Add():
            return [minus(target, joined(others))]
        case Neg():
            return [Neg(target)]
        case Mul():
            return [Div(target, juxtaposed(others))] if _is_non_zero(scope, juxtaposed(others)) else []
        case Div(top, bottom) if top is inner:
            return [Mul((target, bottom))]
        case Div(top, _):
            return [ZERO, Div(top, target)] if _is_non_zero(scope, target) else [ZERO]
        case Call("abs"):
            return [target, Neg(target)]
        case Call("exp"):
            return [call("log", target)] if _direction(scope, target) > 0 else []
        case Call("log"):
            return [ZERO, E if scope.rational(target) == 1 else call("exp", target)]
        case Call("sqrt"):
            return [ZERO, Pow(target, TWO)]
        case Pow(base, power) if base is inner and _is_non_zero(scope, power):
            if not (direction := _direction(scope, target)):
                return [ZERO]
            root = _root(scope, target if direction > 0 else Neg(target), power)
            return [ZERO, root, Neg(root)]
        case Pow(base, _) if base is not inner and _direction(scope, call("log", base)):
            return [Div(call("log", target), call("log", base))] if _direction(scope, target) > 0 else []
    raise Undecided("an equation could not be solved")


def _is_non_zero(scope: Scope, term: Term) -> bool:
    return not scope.sign(term) & NIL or bool(_direction(scope, term))


def _root(scope: Scope, radicand: Term, degree: Term) -> Term:
    value, power = scope.rational(radicand), scope.rational(degree)
    if value is not None and power is not None and power.denominator == 1 and power > 0:
        exact = fmpq(value.numerator, value.denominator)
        root = Fraction(int(exact.p.root(int(power))), int(exact.q.root(int(power))))
        if root**power == value:
            return number(root)
    radicand = radicand if value is None else number(value)
    return call("sqrt", radicand) if power == 2 else Pow(radicand, Div(ONE, degree))


def _quotient(scope: Scope, term: Term, variable: Sym) -> tuple[fmpq_poly, fmpq_poly]:
    """A rational function with rational coefficients. Nothing is cancelled, so each pole is a root."""
    one = fmpq_poly([1])
    if term is variable:
        return fmpq_poly([0, 1]), one
    if variable not in term.free and (value := scope.rational(term)) is not None:
        return one * fmpq(value.numerator, value.denominator), one
    power = scope.rational(term.exponent) if isinstance(term, Pow) else None
    if power is not None and power.denominator == 1 and abs(power) <= _MAX_DEGREE:
        top, bottom = _quotient(scope, term.children[0], variable)
        if power < 0:
            top, bottom = bottom * bottom, top * bottom
        return top ** abs(int(power)), bottom ** abs(int(power))
    if not isinstance(term, Add | Mul | Div | Neg):
        raise Undecided("an equation could not be solved")
    (top, bottom), *rest = (_quotient(scope, child, variable) for child in term.children)
    for above, below in rest:
        if isinstance(term, Div):
            above, below = below * below, above * below
        top, bottom = top * below + above * bottom if isinstance(term, Add) else top * above, bottom * below
    if max(top.degree(), bottom.degree()) > _MAX_DEGREE:
        raise Undecided("an equation could not be solved")
    return -top if isinstance(term, Neg) else top, bottom


def _roots(polynomial: fmpq_poly) -> Iterator[Term]:
    for factor, _ in polynomial.factor()[1]:
        *lower, lead = (Fraction(int(c.p), int(c.q)) for c in factor.coeffs())
        if len(lower) == 1:
            yield number(-lower[0] / lead)
        elif len(lower) == 2:
            centre = -lower[1] / lead / 2
            if (square := centre**2 - lower[0] / lead) > 0:
                reach = call("sqrt", number(square))
                yield from (joined((number(centre), side)) for side in (Neg(reach), reach))
        elif any(root.imag.contains(0) for root, _ in cast(Any, factor.complex_roots())):
            raise Undecided("a root has no formula")


def _domain(scope: Scope, term: Term) -> Iterator[tuple[Term, int]]:
    """What one operation asks of its arguments."""
    match term:
        case Div(_, bottom):
            yield bottom, NIL
        case Call("log" | "gamma" | "beta" | "digamma" | "trigamma", arguments):
            yield from ((argument, NON_POSITIVE) for argument in arguments)
        case Call("factorial", (argument,)):
            yield Add((argument, ONE)), NON_POSITIVE
        case Call("binomial", (whole, part)):
            yield from ((Add((count, ONE)), NON_POSITIVE) for count in (whole, part, minus(whole, part)))
        case Call("besselk", (_, argument)):
            yield argument, NON_POSITIVE
        case Call("sqrt", (argument,)):
            yield argument, NEGATIVE
        case Pow(base, power):
            if scope.sign(power) & NEGATIVE:
                yield base, NIL
            if (value := scope.rational(power)) is None or value.denominator != 1:
                yield base, NEGATIVE


def needs(scope: Scope, term: Term, variable: Sym) -> Iterator[tuple[Term, int]]:
    """Each part that must avoid some signs for the term to be defined, and those signs. Inner ones first."""
    for operation in reversed(list(term.walk())):
        if variable in operation.free:
            yield from (need for need in _domain(scope, operation) if variable in need[0].free)


def _holds_at(scope: Scope, condition: Relation, variable: Sym, point: Term) -> bool:
    for part, forbidden in needs(scope, condition, variable):
        if not scope.sign(substitute(part, {variable: point})) & ~forbidden:
            return False
    truth = scope.truth(substitute(condition, {variable: point}))
    if truth is None:
        raise Undecided("a condition could not be decided at a point")
    return truth


def inside(lower: Term, upper: Term) -> Term:
    """Some point between two."""
    if lower is MINUS_INFINITY:
        return ZERO if upper is INFINITY else minus(upper, ONE)
    return Add((lower, ONE)) if upper is INFINITY else Mul((HALF, Add((lower, upper))))


def _solved(scope: Scope, condition: Relation, variable: Sym) -> list[Interval]:
    if not condition.free.isdisjoint(scope.context.sizes):
        raise Undecided("a condition on every entry is not solved")
    points = level(scope, minus(condition.left, condition.right), ZERO, variable)
    found: list[Interval] = []
    for lower, upper in pairwise([MINUS_INFINITY, *ascending(scope, points), INFINITY]):
        low, high = (
            End(end, End(end).finite and _holds_at(scope, condition, variable, end)) for end in (lower, upper)
        )
        parts = [Interval(high, high)] if high.closed else []
        if _holds_at(scope, condition, variable, inside(lower, upper)):
            parts = [Interval(found.pop().lower if low.closed else low, high)]
        found += parts
    return found


def _tighter(scope: Scope, first: End, second: End, inward: int, discrete: bool) -> End:
    """On the reals, an end that may be either is taken as open: one point has no weight."""
    try:
        side = inward * order(scope, first.point, second.point)
    except Undecided:
        if discrete and first.closed != second.closed:
            raise
        return End(
            call("max" if inward > 0 else "min", first.point, second.point), first.closed and second.closed
        )
    return first if side > 0 else second if side < 0 else End(first.point, first.closed and second.closed)


def _intersection(
    scope: Scope, first: Iterable[Interval], second: list[Interval], discrete: bool
) -> list[Interval]:
    return [
        Interval(
            _tighter(scope, a.lower, b.lower, 1, discrete), _tighter(scope, a.upper, b.upper, -1, discrete)
        )
        for a in first
        for b in second
    ]


def _on_integers(scope: Scope, end: End, inward: int) -> End:
    if (value := scope.rational(end.point)) is not None:
        end = End(number(value), end.closed)
    elif end.finite and (below := scope.floor(end.point)) is not None:
        end = End(number(below + Fraction(1, 2)))
    return whole_end(end, inward, scope.context.is_integer)


def _is_empty(scope: Scope, interval: Interval) -> bool:
    if not (interval.lower.finite and interval.upper.finite):
        return False
    room = scope.sign(minus(interval.upper.point, interval.lower.point))
    return room == NEGATIVE or (not room & POSITIVE and not (interval.lower.closed and interval.upper.closed))


def solve(scope: Scope, conditions: Iterable[Relation], variable: Sym, discrete: bool) -> Support:
    """A condition that cannot be solved is kept whole."""
    scope = scope.within(scope.context.forget(variable))
    intervals, kept = [Interval()], []
    for condition in (entry for whole in conditions for entry in scope.by_entry(whole)):
        plain = support_of([condition], variable, discrete=False)
        try:
            if plain.is_interval and condition.free.isdisjoint(scope.context.sizes):
                own = list(plain.intervals)
            else:
                own = _solved(scope, condition, variable)
            intervals = _intersection(scope, intervals, own, discrete)
        except Undecided:
            kept.append(condition)
    if discrete:
        intervals = [
            Interval(_on_integers(scope, part.lower, 1), _on_integers(scope, part.upper, -1))
            for part in intervals
        ]
    left = tuple(part for part in intervals if not _is_empty(scope, part))
    return Support(left, discrete, tuple(kept))
