"""The model with one more observation, under the same assumptions as the old ones."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from derive.kernel import Context
from derive.moves.names import Names
from derive.terms import (
    Big,
    Density,
    Draw,
    Indexed,
    Prob,
    Sym,
    Term,
    base_of,
    range_of,
    rewrite,
    substitute,
)


@dataclass(frozen=True)
class Renewal:
    context: Context
    draws: list[Draw]
    # The new observations and covariates, by the names of the old.
    names: dict[Sym, Sym]

    @property
    def variables(self) -> list[Sym]:
        return [draw.variable for draw in self.draws]

    @property
    def covariates(self) -> tuple[Sym, ...]:
        used = frozenset[Sym]().union(*(draw.parents for draw in self.draws))
        rows = {draw.variable.shape[0] for draw in self.draws if draw.variable.shape}
        return tuple(new for new in self.names.values() if new in used and new not in rows)


def observed(draw: Draw, changing: Collection[Sym] = ()) -> Density:
    """The law of what happens: for a censored time that of the time itself, unless its event is given too."""
    density = draw.density
    if density.law.normalised or not density.law.parts or not density.arguments[-1].free.isdisjoint(changing):
        return density
    law = density.law.parts[0]
    return Density(law, density.at, density.arguments[: len(law.parameters)])


def covariates(draw: Draw) -> list[Sym]:
    """What varies with the index in a statement, the index itself included if it is used as a number."""
    found: list[Sym] = []

    def note(term: Term) -> Term | None:
        if isinstance(term, Indexed) or term is draw.index:
            found.append(base_of(term))
        return term if isinstance(term, Indexed | Big) else None

    for argument in observed(draw).arguments:
        rewrite(argument, note)
    return list(dict.fromkeys(found))


def extents(draw: Draw, unknowns: Collection[Sym]) -> list[Sym]:
    """The total of a list of counts, or the rows of a regression and all that has as many."""
    totals = [fact.right for fact in draw.density.support if fact.sign == "=" and isinstance(fact.right, Sym)]
    if (
        draw.index
        or len(draw.variable.shape) != 2
        or any(draw.variable.shape[0] in u.shape for u in unknowns)
    ):
        return totals
    rows = draw.variable.shape[0]
    # Rows that an index runs over keep their number.
    if not isinstance(rows, Sym) or any(isinstance(p, Big) and p.size is rows for p in draw.density.walk()):
        return totals
    return [rows, *sorted((s for s in draw.parents if rows in s.shape), key=lambda symbol: symbol.name)]


def renew(
    context: Context,
    draws: Sequence[Draw],
    unknowns: Collection[Sym],
    names: Names,
    changing: Collection[Sym],
) -> Renewal:
    """The constants in `changing` take new values too."""
    old = [
        s for draw in draws for s in (*extents(draw, unknowns), draw.variable, *covariates(draw), *changing)
    ]
    renewed: dict[Sym, Sym] = {}
    for symbol in dict.fromkeys(old):
        shape = (
            symbol.shape if range_of(symbol) else tuple(substitute(size, renewed) for size in symbol.shape)
        )
        renewed[symbol] = Sym(names.accented(symbol, "tilde").name, shape)

    def rule(term: Term) -> Term | None:
        if isinstance(term, Indexed | Sym):
            return renewed.get(base_of(term), term)
        # A sum over the old sample stays as it is; one over a list's entries does not.
        over_sample = isinstance(term, Big) and any(
            isinstance(part, Indexed) and part.index is term.index for part in term.walk()
        )
        return term if over_sample or isinstance(term, Prob) else None

    plates = {draw.index for draw in context.draws.values()}
    facts = [rewrite(fact, rule) for fact in context.facts if fact not in context.provisos]
    context = context.assume(*(fact for fact in facts if fact.free.isdisjoint(plates)))
    context = context.whole(*(new for symbol, new in renewed.items() if symbol in context.integers))
    fresh = [Draw(renewed[draw.variable], rewrite(observed(draw, changing), rule)) for draw in draws]
    for draw in fresh:
        context = context.drawing(draw)
    return Renewal(context, fresh, renewed)
