"""An evaluator of terms in mpmath that shares no code with the kernel."""

import itertools
import math
import operator
import zlib
from contextlib import suppress
from functools import reduce

from mpmath import MPContext
from scipy import integrate

from derive import terms as t
from derive.terms.vectors import Blocks, Unit

mp = MPContext()
mp.dps = 60
TINY = mp.mpf(10) ** -45


class Undefined(Exception):
    pass


class TooBig(Exception):
    """The value exists, but is beyond what the digits here can compare."""


def _positive(x):
    if x <= TINY:
        raise Undefined if x <= 0 else TooBig
    return x


def _gamma(x):
    return mp.gamma(_positive(x))


def _power(base, exponent):
    if abs(exponent) > 1e4:
        raise TooBig
    if (base < 0 and exponent != int(exponent)) or (base == 0 and exponent < 0):
        raise Undefined
    return mp.power(base, exponent)


def _sum(parts):
    """What cancels to rounding error is zero."""
    parts = list(parts)
    if any(isinstance(part, mp.matrix) for part in parts):
        return reduce(operator.add, (part for part in parts if isinstance(part, mp.matrix)))
    total = mp.fsum(parts)
    return mp.zero if abs(total) < TINY * max(map(abs, parts), default=0) else total


def _determinant(matrix):
    """By Leibniz's formula, since mpmath's fails on a column of zeros."""
    if matrix.rows > 4:
        # Blocks make matrices too large for that.
        with suppress(TypeError):
            return mp.chop(mp.det(matrix), TINY)
    orders = itertools.permutations(range(matrix.rows))
    return _sum(
        (-1) ** sum(a > b for a, b in itertools.combinations(order, 2))
        * mp.fprod(matrix[row, column] for row, column in enumerate(order))
        for order in orders
    )


def _definite(matrix):
    symmetric = mp.norm(matrix - matrix.T) < 1e-30
    return symmetric and all(_determinant(matrix[:k, :k]) > 1e-30 for k in range(1, matrix.rows + 1))


ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "=": operator.eq}
FUNCTIONS = {
    "exp": lambda x: _power(mp.e, x),
    "log": lambda x: mp.chop(mp.log(_positive(x)), TINY),
    "sqrt": lambda x: _power(x, mp.mpf(0.5)),
    "abs": abs,
    "gamma": _gamma,
    "factorial": lambda x: _gamma(x + 1),
    "beta": lambda a, b: _gamma(a) * _gamma(b) / _gamma(a + b),
    "binomial": lambda n, k: _gamma(n + 1) / _gamma(k + 1) / _gamma(n - k + 1),
    "multigamma": lambda d, a: (
        mp.pi ** (d * (d - 1) / 4) * math.prod(_gamma(a - k / 2) for k in range(int(d)))
    ),
    "digamma": lambda x: mp.psi(0, _positive(x)),
    "trigamma": lambda x: mp.psi(1, _positive(x)),
    "cos": mp.cos,
    "sin": mp.sin,
    "atan2": mp.atan2,
    "bessel0": lambda x: mp.besseli(0, x),
    "besselk": lambda order, x: mp.besselk(order, _positive(x)),
    "Phi": mp.ncdf,
    "det": _determinant,
    "trace": lambda matrix: _sum(matrix[k, k] for k in range(matrix.rows)),
    "max": max,
    "min": min,
}
BIG = {"sum": _sum, "prod": math.prod, "max": max, "min": min}


def _converted(value):
    if isinstance(value, list):
        return list(map(_converted, value))
    if hasattr(value, "nrows"):
        return mp.matrix(_converted(value.tolist()))
    return mp.mpf(int(value.p)) / int(value.q) if hasattr(value, "q") else mp.convert(value)


def floats(point):
    """One of the kernel's points, or one of plain numbers, in this module's types."""
    return {symbol: _converted(value) for symbol, value in point.items()}


def evaluate(term, point):
    try:
        return _value(term, point)
    except (ZeroDivisionError, IndexError, ValueError) as error:
        raise Undefined from error


def _value(term, point):
    found = _node(term, point)
    if (
        isinstance(found, mp.mpf)
        and mp.isfinite(found)
        and abs(found) > 1e25
        and isinstance(term, t.Pow | t.Call)
    ):
        raise TooBig
    return found


def _node(term, point):
    def v(inner):
        return _value(inner, point)

    def over(body, index, size):
        first, last = (int(v(end)) for end in t.ends_of(size))
        return [_value(body, point | {index: mp.mpf(k)}) for k in range(first, last + 1)]

    match term:
        case t.Num(value):
            return mp.mpf(value.numerator) / value.denominator
        case t.Sym():
            return point[term]
        case t.Constant(name):
            return +{"pi": mp.pi, "e": mp.e, "infinity": mp.inf}[name]
        case t.Indexed(whole, index) | t.Component(whole, index):
            return v(whole)[int(v(index)) - 1]
        case t.Entrywise(body, entries):
            return over(body, entries.index, entries.size)
        case t.Add(parts):
            return _sum(map(v, parts))
        case t.Neg(inner):
            return -v(inner)
        case t.Mul(factors):
            if any(isinstance(factor, t.Indicator) and not v(factor) for factor in factors):
                return mp.zero
            return reduce(operator.mul, map(v, factors))
        case t.Dot(factors):
            product = reduce(operator.mul, map(v, factors))
            return product if term.shape else product[0, 0]
        case t.Transpose(inner):
            return v(inner).T
        case t.Inverse(inner):
            return v(inner) ** -1
        case t.Identity(size):
            return mp.eye(int(v(size)))
        case Unit(index, size):
            return mp.matrix([int(k + 1 == v(index)) for k in range(int(v(size)))])
        case Blocks(entries, heights, widths):
            rows, columns = (
                [0, *itertools.accumulate(int(v(n)) for n in side)] for side in (heights, widths)
            )
            whole = mp.zeros(rows[-1], columns[-1])
            places = itertools.product(itertools.pairwise(rows), itertools.pairwise(columns))
            for entry, (down, across) in zip(entries, places, strict=True):
                whole[slice(*down), slice(*across)] = v(entry)
            return whole
        case t.Div(top, bottom):
            return v(top) / v(bottom)
        case t.Pow(base, exponent):
            return _power(v(base), v(exponent))
        case t.Call(function, arguments):
            return FUNCTIONS[function](*map(v, arguments))
        case t.Big(kind, body, index, size):
            return BIG[kind](over(body, index, size))
        case t.Relation(left, sign, right):
            lists = [t.range_of(part.whole) for part in term.walk() if isinstance(part, t.Component)]
            if lists and lists[0].index in term.free and lists[0].index not in point:
                return all(over(term, lists[0].index, lists[0].size))
            return (
                _definite(v(term.slack)) if term.slack.shape else ORDERS[sign](_sum([v(left), -v(right)]), 0)
            )
        case t.Indicator(conditions):
            return mp.mpf(all(map(v, conditions)))
        case t.Density():
            if not all(map(v, term.conditions)):
                raise Undefined
            return v(term.formula) if all(map(v, term.support)) else mp.zero
        case t.Brace(inner) | t.Group(inner):
            return v(inner)
        case t.Derivative(body, variable):
            h = mp.mpf(10) ** -12
            ahead, behind = (_value(body, point | {variable: point[variable] + step}) for step in (h, -h))
            return (ahead - behind) / (2 * h)
        case t.Integral(body, variable, lower, upper, discrete):
            if variable.shape:
                raise TooBig
            a, b = float(v(lower)), float(v(upper))

            def at(x):
                try:
                    return float(_value(body, point | {variable: mp.mpf(x)}))
                except TooBig:
                    return 0

            if discrete:
                return mp.fsum(map(at, range(int(a), int(min(b, a + 80)) + 1)))
            return mp.mpf(integrate.quad(at, a, b, full_output=1)[0])
        case t.Prob() | t.Moment() | t.Apply() | t.Mass():
            if term.shape:
                raise TooBig
            # An arbitrary positive, integrable function of what it mentions.
            spread = sum(_size(point[symbol]) for symbol in term.free if symbol in point)
            return (1 + zlib.crc32(repr(term).encode()) % 97 / mp.mpf(50)) * mp.exp(-spread / 20)
    raise TypeError(term)


def _size(value):
    return sum(map(_size, value)) if isinstance(value, list | mp.matrix) else value**2


def linked(link, first, second, tolerance=1e-5):
    """Whether pairs of values, at two points that differ only in the unknowns, are linked."""
    (a, b), (c, d) = first, second

    def close(x, y, floor=1e-3):
        return _size(x - y) <= tolerance**2 * max(_size(x), _size(y), floor**2)

    if link == "eq":
        return close(a, b) and close(c, d)
    if link == "const":
        return close(a + d, b + c, max(1e-3, *map(abs, (a, b, c, d))))
    return mp.sign(a) == mp.sign(b) and mp.sign(c) == mp.sign(d) and close(a * d, b * c, 0)
