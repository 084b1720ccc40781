"""A model: which variables are unknown and which observed, and the context that its proofs start from."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from graphlib import CycleError, TopologicalSorter
from itertools import product
from typing import cast

from derive.algebra import tidy
from derive.errors import InputError
from derive.kernel import Context
from derive.model.jeffreys import OPEN, filled_in, open_ranges
from derive.model.laws import UNSTATED
from derive.model.ranges import Ranges, entries
from derive.model.resolve import Definition, Resolver
from derive.model.shapes import Shapes
from derive.printing import source
from derive.syntax import Statement
from derive.syntax.typed import plain, spelled
from derive.terms import ONE, Density, Draw, Indexed, Range, Relation, Sym, Term, base_of
from derive.terms.names import GREEK, Name, read_name

MAX_STATEMENTS, _MAX_OPEN = 100, 4
Draws = dict[Sym, tuple[Draw, Statement]]


@dataclass(frozen=True)
class Model:
    statements: tuple[Statement, ...]
    priors: tuple[Draw, ...]
    samples: tuple[Draw, ...]
    definitions: tuple[Definition, ...]
    # Every symbol that is not an index, as it is used: x[i] or mu.
    entries: dict[Sym, Term]
    assumptions: tuple[Relation, ...]
    context: Context
    # Reads one more statement, such as a claim, in the model's names.
    read: Callable[[Statement], Density]
    # The statement that gave each variable its distribution.
    origins: dict[Sym, Statement]

    @property
    def unknowns(self) -> tuple[Sym, ...]:
        return tuple(draw.variable for draw in self.priors)

    @property
    def data(self) -> tuple[Sym, ...]:
        return tuple(draw.variable for draw in self.samples)

    @property
    def constants(self) -> list[Term]:
        varying = {*self.context.draws, *self.context.sizes.values()}
        return [entry for symbol, entry in self.entries.items() if symbol not in varying]

    @property
    def names(self) -> set[Sym]:
        defined = (base_of(item.left) for item in self.definitions)
        return {*self.entries, *self.extras, *self.context.sizes, *self.dimensions, *defined, *self.abstract}

    @property
    def extras(self) -> list[Sym]:
        """Constants that only a definition uses."""
        used = {symbol.name for symbol in (*self.entries, *self.context.sizes)}
        found = (entry for item in self.definitions for entry in entries(item.value))
        return [entry for entry in dict.fromkeys(found) if isinstance(entry, Sym) and entry.name not in used]

    @property
    def abstract(self) -> list[Sym]:
        """Functions about which nothing is known."""
        return [base_of(name) for s in self.statements if s.kind == "abstract" for name in s.terms]

    @property
    def dimensions(self) -> list[Sym]:
        extents = (extent for symbol in self.entries for extent in symbol.shape if extent is not ONE)
        return list(dict.fromkeys(base_of(e.size if isinstance(e, Range) else e) for e in extents))

    def as_typed(self, variable: Sym) -> str:
        """Its name as the user wrote it left of ~, such as λ or σ², without an index."""
        typed = self.origins[variable].typed if variable in self.origins else ""
        names = (re.sub(r"\[.*?\]|[ᵢⱼₖ\s()]", "", part) for part in re.split("[~∼˜,]", typed))
        return next(
            (n for n in names if spelled(plain(n)).replace("**", "^") == variable.name), variable.name
        )

    def children(self, variable: Sym) -> list[Draw]:
        """The statements that use the variable."""
        return [draw for draw in (*self.samples, *self.priors) if variable in draw.parents]


def build_model(statements: Sequence[Statement]) -> Model:
    if len(statements) > MAX_STATEMENTS:
        raise InputError(f"the model has {len(statements)} statements; the limit is {MAX_STATEMENTS}")
    resolver = Resolver(statements)
    if not resolver.draws:
        example = '"x[i] ~ Poisson(lambda)" "lambda ~ Gamma(a, b)"'
        raise InputError(f"a model needs a likelihood and a prior, such as {example}")
    unknowns = _unknowns(resolver)
    typed = [term for statement in statements for term in statement.terms]
    taken = {*resolver.sizes, *(s for term in (*typed, *resolver.sizes.values()) for s in term.free)}
    shapes = Shapes(list(resolver.draws.values()), taken, unknowns)

    def finished(density: Density, statement: Statement) -> Density:
        # 10^2 stays as typed, unless a definition was substituted into the statement.
        return density if statement.terms[1].free.isdisjoint(resolver.definitions) else tidy(density)

    draws: dict[Sym, tuple[Draw, Statement]] = {}
    for density, (_, statement) in zip(shapes.densities, resolver.draws.values(), strict=True):
        index = base_of(density.at.index) if isinstance(density.at, Indexed) else None
        draw = Draw(
            base_of(density.at),
            finished(density, statement),
            (Range(index, resolver.sizes[index]),) if index else (),
        )
        draws[draw.variable] = draw, statement
    assumed = [(term, s) for s in statements if s.kind == "assumption" for term in s.terms]
    stated = [(shapes.shaped(resolver.term(term, s), s), s) for term, s in assumed]
    hidden = {variable for variable in draws if Sym(variable.name) in unknowns}
    whole = [
        (shapes.shaped(resolver.term(t, s), s), s) for s in statements if s.kind == "integer" for t in s.terms
    ]
    _count_where_needed(draws, whole)
    ranges = _with_open_priors(lambda: _start(resolver.sizes, shapes, draws, stated, whole), draws, hidden)
    used = _entries(resolver.sizes, draws, stated)
    for entry, statement in whole:
        if not entry.free <= used.keys() | resolver.sizes.keys():
            raise statement.error(f"no other statement uses {source(entry)}")

    def last_mentioned(fact: Relation) -> int:
        return max((position for position, symbol in enumerate(used) if symbol in fact.free), default=0)

    def read(statement: Statement) -> Density:
        density = cast(Density, shapes.shaped(resolver.density(statement), statement))
        counted = not density.law.exact and base_of(density.at) in ranges.context.integers
        return _on_integers(density) if counted else density

    return Model(
        statements=tuple(statements),
        priors=tuple(draw for variable, (draw, _) in draws.items() if variable in hidden),
        samples=tuple(draw for variable, (draw, _) in draws.items() if variable not in hidden),
        definitions=tuple(resolver.definitions.values()),
        entries=used,
        assumptions=tuple(sorted(ranges.assumed, key=last_mentioned)),
        context=ranges.context,
        read=read,
        origins={variable: statement for variable, (_, statement) in draws.items()},
    )


def _on_integers(density: Density) -> Density:
    return Density(replace(density.law, discrete=True), density.at, density.arguments)


def _count_where_needed(draws: Draws, stated: list[tuple[Term, Statement]]) -> None:
    """A kernel for a number of trials, or for a name that is said to be whole, is one on the integers."""
    whole = [d.density.instance(name) for d, _ in draws.values() for name in d.density.law.integers]
    counted = frozenset[Sym]().union(*(term.free for term in (*whole, *(entry for entry, _ in stated))))
    for variable, (draw, statement) in draws.items():
        if variable in counted and (not draw.density.law.exact or draw.density.law.family == UNSTATED):
            draws[variable] = replace(draw, density=_on_integers(draw.density)), statement
    for entry, statement in stated:
        if not isinstance(entry, Sym | Indexed):
            raise statement.error(f"only a name can be said to be an integer, and {source(entry)} is none")
        if base_of(entry) in draws and not draws[base_of(entry)][0].density.law.discrete:
            raise statement.error(
                f"{source(entry)} cannot be an integer, since its distribution is continuous"
            )


def _unknowns(resolver: Resolver) -> set[Sym]:
    """The variables that another statement uses."""
    draws = resolver.draws
    parents = {
        v: [other for other in draws if any(other in a.free for a in d.arguments)]
        for v, (d, _) in draws.items()
    }
    try:
        TopologicalSorter(parents).prepare()
    except CycleError as cycle:
        variable = cycle.args[1][0]
        raise draws[variable][1].error(f"the distribution of {source(variable)} depends on itself") from None
    unknowns = {parent for found in parents.values() for parent in found}
    idle = [variable for variable in draws if variable not in unknowns and not parents[variable]]
    if not idle:
        return unknowns
    # Of a likelihood and a prior that miss each other, the prior is the one to point at.
    variable = min(reversed(idle), key=lambda variable: isinstance(draws[variable][0].at, Indexed))
    others = [density for other, (density, _) in draws.items() if other is not variable or len(draws) == 1]
    arguments = [entry for density in others for argument in density.arguments for entry in entries(argument)]
    free = dict.fromkeys(entry for entry in arguments if isinstance(entry, Sym) and entry not in draws)
    without = f" No prior is given for {source(*free)}." if free else ""
    raise draws[variable][1].error(
        f"no other statement uses {source(variable)}, and this one involves no unknown; "
        f"if it is a prior, check the name.{without}"
    )


def _start(
    sizes: dict[Sym, Term],
    shapes: Shapes,
    draws: Draws,
    stated: list[tuple[Term, Statement]],
    whole: list[tuple[Term, Statement]],
) -> Ranges:
    """The sizes and the stated assumptions."""
    context = Context().whole(*(base_of(entry) for entry, _ in whole))
    for index, size in sizes.items():
        if size in draws:
            raise draws[base_of(size)][1].error(
                f"{source(size)} is the size of a sample, so it must be known"
            )
        context = context.indexing(index, size)
        if any(index in entries(a) for draw, _ in draws.values() for a in draw.density.arguments):
            context = context.assume(Relation(index, ">=", ONE)).whole(index)
    for listed in shapes.ranges:
        context = context.indexing(listed.index, listed.size)
    context = context.whole(*shapes.dimensions).assume(*(Relation(d, ">=", ONE) for d in shapes.dimensions))
    ranges = Ranges(context, draws)
    for fact, statement in stated:
        if not fact.free.isdisjoint(draws):
            name = source(*(variable for variable in draws if variable in fact.free))
            raise statement.error(
                f"`assume` is for constants; the range of {name} comes from its distribution"
            )
        assert isinstance(fact, Relation)
        ranges.assume(fact, statement)
    return ranges


def _with_open_priors(start: Callable[[], Ranges], draws: Draws, unknowns: set[Sym]) -> Ranges:
    """Admit every statement. A prior with no stated range gets the widest that the likelihood allows."""
    waiting = [draw for draw, _ in draws.values() if draw.density.law.family in OPEN]
    if len(waiting) > _MAX_OPEN:
        raise InputError(f"at most {_MAX_OPEN} unknowns can have a Jeffreys prior")
    choices = sorted(product(*map(open_ranges, waiting)), key=lambda choice: sum(map(len, choice)))
    order = list(
        TopologicalSorter({v: draw.parents & draws.keys() for v, (draw, _) in draws.items()}).static_order()
    )
    for choice in choices:
        for draw, support in zip(waiting, choice, strict=True):
            statement = draws[draw.variable][1]
            users = [other for other, _ in draws.values() if draw.variable in other.parents]
            draws[draw.variable] = (
                replace(draw, density=filled_in(draw, support, users, statement)),
                statement,
            )
        try:
            ranges = start()
            for variable in order:
                ranges.admit(*draws[variable], unknown=variable in unknowns)
        except InputError as error:
            if choice is not choices[-1]:
                continue
            if any(draw.density.law.family == UNSTATED for draw in waiting) and "puts mass" in str(error):
                raise InputError(
                    "a conjugate prior is sought for parameters that each range over the line, the positive "
                    f"numbers or (0, 1), and here {str(error).partition(', but')[0]}"
                ) from None
            raise
        else:
            break
    return ranges


def _entries(sizes: dict[Sym, Term], draws: Draws, stated: list[tuple[Term, Statement]]) -> dict[Sym, Term]:
    """Each name is used in one way, and no two names print alike."""
    found: dict[Sym, Term] = {}
    printed: dict[Name, Sym] = {}
    for term, statement in [*((draw.density, s) for draw, s in draws.values()), *stated]:
        indices = [index for index in sizes if index in term.free]
        for entry in [*entries(term), *indices, *(e for size in sizes.values() for e in entries(size))]:
            symbol = base_of(entry)
            earlier = found.setdefault(symbol, entry)
            if type(earlier) is not type(entry):
                raise statement.error(f"{source(symbol)} is used both with and without an index")
            if isinstance(entry, Indexed) and isinstance(earlier, Indexed):
                if sizes[base_of(entry.index)] is not sizes[base_of(earlier.index)]:
                    raise statement.error(
                        f"{source(earlier)} and {source(entry)} would have different lengths"
                    )
            name = read_name(symbol.name).root
            if not all(word.isascii() or word in GREEK for word in (name.stem, *name.subscripts)):
                raise statement.error(f"the name {symbol.name} cannot be typeset; use Latin or Greek letters")
            if (twin := printed.setdefault(name, symbol)) is not symbol:
                raise statement.error(
                    f"{twin.name} and {symbol.name} would print alike; are they one quantity?"
                )
    for index in sizes:
        if index in draws:
            raise draws[index][1].error(f"{source(index)} is already an index")
        found.pop(index, None)
    return found
