"""From statements as typed to draws: definitions substituted, σ² made a symbol, indices given sizes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from graphlib import CycleError, TopologicalSorter
from typing import Literal, TypeVar, cast

from derive.algebra import isolate
from derive.errors import InputError
from derive.model.calls import check_functions, written_out
from derive.model.laws import LawReader
from derive.printing import source
from derive.syntax import Statement
from derive.syntax.limits import check_depth, check_size
from derive.terms import (
    ONE,
    TWO,
    Add,
    Apply,
    Big,
    Call,
    Density,
    Indexed,
    Num,
    Pow,
    Relation,
    Sym,
    Term,
    base_of,
    call,
    involves,
    rewrite,
    substitute,
    symbols,
)

_Node = TypeVar("_Node", bound=Term)
DEFAULT_SIZE = Sym("n")


def _squared(term: Term) -> Term | None:
    """`sigma` in sigma^2, and `s[i]` in s[i]^2."""
    is_square = isinstance(term, Pow) and term.exponent is TWO and isinstance(term.base, Sym | Indexed)
    return term.children[0] if is_square else None


def _subject(statement: Statement) -> Term:
    left = statement.terms[0]
    entry = _squared(left) or left
    if not isinstance(entry, Sym | Indexed):
        hint = "; pi is the number here, so choose another name" if not left.free else ""
        raise statement.error(f"the left side must be a name such as theta, x[i] or sigma^2{hint}")
    return entry


@dataclass(frozen=True)
class Definition:
    left: Term
    value: Term
    statement: Statement


class Resolver:
    """Reads all the statements, then turns any expression as typed into a term of the model."""

    def __init__(self, statements: Sequence[Statement]) -> None:
        self.abstract = {
            name.name for s in statements if s.kind == "abstract" for name in symbols(Add(s.terms))
        }
        statements = [part for s in statements if s.kind != "abstract" for part in _one_variable_each(s)]
        self._draws = [statement for statement in statements if statement.kind == "draw"]
        spreads = []
        for statement in statements:
            if statement.kind == "draw":
                reader = LawReader(statement.terms[0], statement, lambda term: term, self.abstract)
                _subject(statement)
                reader.read(statement.terms[1])
                spreads += reader.spreads
                continue
            spreads += statement.terms[1:] if statement.kind == "definition" else ()
            for side in (side for term in statement.terms for side in _sides(term)):
                check_functions(side, statement, self.abstract)
        self.sizes = _sizes(statements)
        self._squares = _squares(statements, spreads)
        self.definitions: dict[Sym, Definition] = {}
        self._define([statement for statement in statements if statement.kind == "definition"])
        self.draws: dict[Sym, tuple[Density, Statement]] = {}
        for statement in self._draws:
            density = self.density(statement)
            if base_of(density.at) in self.draws:
                raise statement.error(f"{source(base_of(density.at))} is given a distribution twice")
            self.draws[base_of(density.at)] = density, statement

    def density(self, statement: Statement) -> Density:
        """The statement's density, before any name has a shape."""
        _subject(statement)
        at = self._named(statement.terms[0])
        if not isinstance(at, Sym | Indexed):
            raise statement.error(f"the model has {source(at.children[0])}, not {source(statement.terms[0])}")

        def resolved(typed: Term) -> Term:
            # A claim about a defined name is in terms of that name.
            return self._expanded(self._named(typed), statement, kept=base_of(at))

        density = LawReader(at, statement, resolved, self.abstract).read(statement.terms[1])
        stray = [index for index in self.sizes if index in density.free - at.free]
        if stray:
            raise statement.error(f"the index {source(stray[0])} is not on the left side of this statement")
        return density

    def _named(self, term: _Node) -> _Node:
        def rule(part: Term) -> Term | None:
            entry = _squared(part) or part
            if not isinstance(entry, Sym | Indexed) or base_of(entry) not in self._squares:
                return None
            square = substitute(entry, {base_of(entry): Sym(f"{base_of(entry).name}^2")})
            return call("sqrt", square) if entry is part else square

        return rewrite(term, rule) if not term.free.isdisjoint(self._squares) else term

    def _define(self, statements: list[Statement]) -> None:
        random = {base_of(self._named(statement.terms[0])) for statement in self._draws}
        found: dict[Sym, Definition] = {}
        for statement in statements:
            _subject(statement)
            left, value = map(self._named, statement.terms)
            if base_of(left) in random:
                left, value = _turned_round(left, value, random, statement)
            if base_of(left) in found:
                raise statement.error(f"{source(left)} is defined twice")
            found[base_of(left)] = Definition(left, value, statement)
        try:
            order = list(
                TopologicalSorter({s: d.value.free & found.keys() for s, d in found.items()}).static_order()
            )
        except CycleError as cycle:
            raise found[cycle.args[1][0]].statement.error("a definition refers to itself") from None
        for symbol in sorted(found, key=order.index):
            left, value, statement = found[symbol].left, found[symbol].value, found[symbol].statement
            value = self._expanded(value, statement)
            if any(index in value.free and index not in left.free for index in self.sizes):
                raise statement.error("the right side has an index that the left side lacks")
            self.definitions[symbol] = Definition(left, value, statement)

    def term(self, typed: _Node, statement: Statement) -> _Node:
        return self._expanded(self._named(typed), statement)

    def _expanded(self, term: _Node, statement: Statement, kept: Sym | None = None) -> _Node:
        def rule(part: Term) -> Term | None:
            if part is kept:
                return part
            if isinstance(part, Sym | Indexed) and (definition := self.definitions.get(base_of(part))):
                if type(part) is not type(definition.left):
                    raise statement.error(f"{source(base_of(part))} is used both with and without an index")
                if isinstance(part, Indexed) and isinstance(definition.left, Indexed):
                    return substitute(definition.value, {cast(Sym, definition.left.index): part.index})
                return definition.value
            if isinstance(part, Call) and part.function in self.abstract:
                return Apply(Sym(part.function), tuple(rewrite(item, rule) for item in part.arguments))
            if isinstance(part, Call) and (formula := written_out(part)):
                return rewrite(formula, rule)
            if (
                isinstance(part, Call)
                and part.function in ("sum", "prod", "max", "min")
                and len(part.arguments) == 1
            ):
                body = rewrite(part.arguments[0], rule)
                indices = [index for index in self.sizes if index in body.free]
                if len(indices) != 1:
                    raise statement.error(
                        f"{part.function}(...) needs exactly one index, as in {part.function}(x[i])"
                    )
                return Big(cast(Literal["sum"], part.function), body, indices[0], self.sizes[indices[0]])
            return None

        result = rewrite(term, rule)
        if result is not term:
            try:
                check_depth(result)
                check_size(result)
            except InputError as error:
                raise statement.error(str(error)) from None
        return result


def _one_variable_each(statement: Statement) -> list[Statement]:
    """(a, b) ~ kernel(f, ...) as a flat kernel for a, and then f for b."""
    left = statement.terms[0]
    if statement.kind != "draw" or not (isinstance(left, Call) and left.function == ","):
        return [statement]
    right = statement.terms[1]
    if not (isinstance(right, Call) and right.function.lower() == "kernel" and right.arguments):
        raise statement.error("several variables can share a statement only with kernel(...)")
    parts, bounds = list[Statement](), right.arguments[1:]
    for position, variable in reversed(list(enumerate(left.arguments))):
        own = tuple(bound for bound in bounds if not position or involves(bound, variable))
        bounds = tuple(bound for bound in bounds if bound not in own)
        formula = ONE if parts else right.arguments[0]
        parts.append(replace(statement, terms=(variable, Call("kernel", (formula, *own)))))
    return parts[::-1]


def _sides(term: Term) -> tuple[Term, ...]:
    return term.children if isinstance(term, Relation) else (term,)


def _turned_round(left: Term, value: Term, random: set[Sym], statement: Statement) -> tuple[Term, Term]:
    """With a prior on tau, `tau = 1 / sigma^2` says what sigma^2 is."""
    others = [symbol for symbol in symbols(value) if symbol not in random]
    solution = isolate(value, left, others[0]) if len(others) == 1 and isinstance(left, Sym) else None
    if solution is None:
        raise statement.error(
            f"{source(left)} has both a distribution and a definition; "
            f"define the other parameter in terms of {source(left)} instead"
        )
    return others[0], solution


def _squares(statements: Sequence[Statement], spreads: Sequence[Term]) -> set[Sym]:
    """Names whose square is the quantity meant: on a left side, or in a spread and never on their own."""
    subjects = [(s.terms[0], base_of(_subject(s))) for s in statements if s.kind in ("draw", "definition")]
    declared = {name for left, name in subjects if _squared(left)}
    squared = {base_of(entry) for term in spreads for part in term.walk() if (entry := _squared(part))}
    bare = {name for left, name in subjects if not _squared(left)}
    for statement in statements:
        for term in statement.terms[1:] if statement.kind in ("draw", "definition") else ():
            bare |= rewrite(term, lambda part: ONE if _squared(part) else None).free
    assumed = (term for s in statements if s.kind in ("assumption", "integer") for term in s.terms)
    bare |= {
        symbol for term in assumed for symbol in rewrite(term, lambda p: ONE if _squared(p) else None).free
    }
    indices = {
        part.index for s in statements for t in s.terms for part in t.walk() if isinstance(part, Indexed)
    }
    sizes = {symbol for s in statements if s.span for symbol in s.span.last.free}
    return declared | (squared - bare - indices - sizes)


def _has_own_n(statements: Sequence[Statement]) -> bool:
    """In `xbar = sum(x[i]) / n` and `assume n >= 2`, n is the size. In Binomial(n, p) it is not."""
    used = frozenset[Sym]().union(*(t.free for s in statements if s.kind == "draw" for t in s.terms))
    definitions = [s.terms for s in statements if s.kind == "definition"]
    plain = [
        (left, value)
        for left, value in definitions
        if not any(isinstance(part, Call) and part.function == "sum" for part in value.walk())
    ]
    for _ in plain:
        used = used.union(*(value.free for left, value in plain if base_of(_squared(left) or left) in used))
    return DEFAULT_SIZE in used or any(left is DEFAULT_SIZE for left, _ in definitions)


def _sizes(statements: Sequence[Statement]) -> dict[Sym, Term]:
    users: dict[Sym, Statement] = {}
    stated: dict[Sym, Term] = {}
    for statement in statements:
        entries = [part for term in statement.terms for part in term.walk() if isinstance(part, Indexed)]
        for entry in entries:
            if not isinstance(entry.index, Sym):
                raise statement.error(f"the index in {source(entry)} must be a plain name, such as i")
            users.setdefault(entry.index, statement)
        if span := statement.span:
            if all(entry.index is not span.index for entry in entries):
                raise statement.error(f"this statement has no entry with the index {source(span.index)}")
            whole = isinstance(span.last, Num) and span.last.value.denominator == 1 and span.last.value >= 1
            if span.first is not ONE or not (whole or isinstance(span.last, Sym)):
                raise statement.error(
                    "an index runs from 1 to a name or a positive whole number, as in i = 1..N"
                )
            if stated.setdefault(span.index, span.last) is not span.last:
                raise statement.error(f"the index {source(span.index)} is given two different sizes")
    sizes = {index: stated.get(index, DEFAULT_SIZE) for index in users}
    for index, statement in users.items():
        if sizes[index] in sizes:
            raise statement.error(f"{source(sizes[index])} is used both as an index and as a size")
        if index in stated:
            continue
        shared = any(other is not index and size is DEFAULT_SIZE for other, size in sizes.items())
        if shared or _has_own_n(statements):
            cause = "another index runs to n too" if shared else "the model uses n for something else"
            raise statement.error(
                f"the size of this sample would be n, but {cause}; state it, as in `, {source(index)} = 1..N`"
            )
    return sizes
