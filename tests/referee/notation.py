"""Expressions of the model language: substitution, and evaluation in floats or in mpmath."""

import ast
import functools
import itertools
import math
import re
from dataclasses import dataclass

import mpmath
import numpy as np
from scipy import special

# Its own context, since SymPy uses the global one. The digits survive cancellation among squares of 1e60.
mp = mpmath.mp.clone()
mp.dps = 160


class Unreadable(Exception):
    """An expression or a law that the referee has no meaning for."""


def parse(text):
    try:
        return ast.parse(text.replace("^", "**"), mode="eval").body
    except SyntaxError as error:
        raise Unreadable(text) from error


def show(node):
    return ast.unparse(node).replace(" ** ", "^")


def names(text):
    return set(re.findall(r"\b[A-Za-z]\w*\b(?!\()", text))


class _Substitution(ast.NodeTransformer):
    def __init__(self, values, row):
        self.values, self.row = values, row

    def visit_Name(self, node):
        return parse(str(self.values.get(node.id, node.id)))

    def visit_Subscript(self, node):
        if self.row is None or node.value.id not in self.values:
            return node
        return parse(str(self.values[node.value.id][self.row]))

    def visit_Call(self, node):
        node.args = [self.visit(argument) for argument in node.args]
        return node


class _Unrolling(_Substitution):
    def visit_Call(self, node):
        node = super().visit_Call(node)
        if node.func.id not in ("sum", "prod", "max", "min") or len(node.args) > 1:
            return node
        body = show(node.args[0])
        lists = [name for name in names(body) if isinstance(self.values.get(name), list)]
        if not lists:
            raise Unreadable(show(node))
        terms = [f"({substitute(body, self.values, row)})" for row in range(len(self.values[lists[0]]))]
        joint = {"sum": "+", "prod": "*"}.get(node.func.id)
        return parse(joint.join(terms) if joint else f"{node.func.id}({terms[0]}, {','.join(terms)})")


def substitute(text, values, row=None):
    """Replaces names, and with a row the entries of lists."""
    return show(_Substitution(values, row).visit(parse(text)))


def at_values(text, values):
    """Replaces names, and writes out sums, products and extremes over an index."""
    return show(_Unrolling(values, None).visit(parse(text)))


def without_constants(text, name):
    """A product without its factors that are free of the name."""

    def kept(node):
        if name not in names(show(node)):
            return ast.Constant(1)
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mult | ast.Div):
            return ast.BinOp(kept(node.left), node.op, kept(node.right))
        return node

    return show(kept(parse(text)))


_LOG_OF_CALL = {
    "exp": "{0}",
    "gamma": "lgamma({0})",
    "factorial": "lgamma({0} + 1)",
    "binomial": "(lgamma({0} + 1) - lgamma({1} + 1) - lgamma({0} - {1} + 1))",
    "beta": "(lgamma({0}) + lgamma({1}) - lgamma({0} + {1}))",
    "bessel0": "log_bessel0({0})",
    "Phi": "log_Phi({0})",
}
_OPERATORS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "**"}
_RELATIONS = {ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">="}


def _value(node):
    match node:
        case ast.Constant(value):
            return f"number('{value}')"
        case ast.Name("pi"):
            return "pi"
        case ast.Name(name):
            return f"point['{name}']"
        case ast.UnaryOp(ast.USub(), operand):
            return f"(-{_value(operand)})"
        case ast.BinOp(left, operator, right) if type(operator) in _OPERATORS:
            return f"({_value(left)} {_OPERATORS[type(operator)]} {_value(right)})"
        case ast.Compare(left, relations, rest):
            pairs = zip(itertools.pairwise([left, *rest]), relations, strict=True)
            return " & ".join(f"({_value(a)} {_RELATIONS[type(r)]} {_value(b)})" for (a, b), r in pairs)
        case ast.Call(ast.Name(name), arguments) if name in FLOATS:
            return f"{name}({', '.join(map(_value, arguments))})"
        case ast.Call(ast.Name(name)) if name in _LOG_OF_CALL:
            return f"exp({_log(node)})"
    raise Unreadable(show(node))


def _log(node):
    """The logarithm of the absolute value, taken factor by factor so that nothing overflows."""
    match node:
        case ast.BinOp(left, ast.Mult(), right):
            return f"({_log(left)} + {_log(right)})"
        case ast.BinOp(left, ast.Div(), right):
            return f"({_log(left)} - {_log(right)})"
        case ast.BinOp(left, ast.Pow(), right):
            return f"times({_value(right)}, {_log(left)})"
        case ast.Call(ast.Name("sqrt"), [argument]):
            return f"({_log(argument)} / 2)"
        case ast.Call(ast.Name(name), arguments) if name in _LOG_OF_CALL:
            return _LOG_OF_CALL[name].format(*map(_value, arguments))
    return f"log(abs({_value(node)}))"


def _exp(x):
    # An exponent of an exponent would fill the memory.
    if mp.mag(x) > 1000:
        return mp.inf if x > 0 else mp.zero
    return mp.exp(x)


def _steady(wave):
    # A bounded wave decides no integral's existence, but far out it would blur the slope.
    return lambda x: wave(x) if abs(x) < 1e8 else mp.one


def _lgamma(x):
    # Only large values of log Γ cancel.
    return mp.mpf(math.lgamma(x)) if 1e-300 < x < 1e3 else mp.loggamma(x)


def _log_Phi(x):
    if x > -1e3:
        return mp.mpf(special.log_ndtr(float(x)))
    return -x * x / 2 - mp.log(-x * mp.sqrt(2 * mp.pi)) - 1 / (x * x)


FLOATS = {
    "number": np.float64,
    "pi": np.pi,
    "abs": abs,
    "max": lambda *xs: functools.reduce(np.maximum, xs),
    "min": lambda *xs: functools.reduce(np.minimum, xs),
    "times": lambda power, log: np.where(power == 0, 0, power * log),
    "lgamma": special.gammaln,
    "log_bessel0": lambda x: abs(x) + np.log(special.i0e(x)),
    "log_Phi": special.log_ndtr,
    **{name: getattr(np, name) for name in ("exp", "log", "sqrt", "cos", "sin", "atan2")},
}
DIGITS = {
    "number": functools.lru_cache(4096)(mp.mpf),
    "pi": +mp.pi,
    "abs": abs,
    "max": max,
    "min": min,
    "times": lambda power, log: power * log if power else mp.zero,
    "lgamma": _lgamma,
    "log_bessel0": lambda x: abs(x) + math.log(special.i0e(float(x))),
    "log_Phi": _log_Phi,
    "exp": _exp,
    "log": functools.lru_cache(4096)(mp.log),
    "cos": _steady(mp.cos),
    "sin": _steady(mp.sin),
    "sqrt": mp.sqrt,
    "atan2": mp.atan2,
}


@functools.lru_cache(4096)
def _compiled(text, translate):
    return compile(translate(parse(text)), "<formula>", "eval")


def evaluate(text, space, point=None, translate=_value):
    try:
        with np.errstate(all="ignore"):
            return eval(_compiled(text, translate), space, {"point": point or {}})
    except KeyError as error:
        raise Unreadable(text) from error


@dataclass(frozen=True)
class Factor:
    """A formula where its conditions hold, and zero elsewhere."""

    formula: str
    conditions: tuple = ()

    def map(self, change):
        return Factor(change(self.formula), tuple(map(change, self.conditions)))

    def where(self, *conditions):
        return Factor(self.formula, self.conditions + conditions)

    def comparisons(self):
        """The conditions, with chains taken apart."""
        for chain in map(parse, self.conditions):
            for (a, b), relation in zip(
                itertools.pairwise([chain.left, *chain.comparators]), chain.ops, strict=True
            ):
                yield show(a), _RELATIONS[type(relation)], show(b)

    def holds(self, point):
        return functools.reduce(np.logical_and, [evaluate(c, FLOATS, point) for c in self.conditions], True)

    def log(self, point):
        """In floats, over arrays. What overflowed into NaN counts as zero."""
        log = evaluate(self.formula, FLOATS, point, _log)
        return np.where(self.holds(point) & ~np.isnan(log), log, -np.inf)

    def precise_log(self, point):
        if not all(evaluate(condition, DIGITS, point) for condition in self.conditions):
            return -mp.inf
        return evaluate(self.formula, DIGITS, point, _log)

    def edges(self):
        """Expressions whose zeros are the ends of the support and the kinks."""
        yield from (f"({a}) - ({b})" for a, _, b in self.comparisons())
        for text in (self.formula, *self.conditions):
            for node in ast.walk(parse(text)):
                match node:
                    case ast.Call(ast.Name("abs"), [argument]):
                        yield show(argument)
