"""Statements that choose among laws: by a 0 or 1 that turns one off, or by the stretch of a sample."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from derive.algebra import add, tidy
from derive.catalogue.composite import switched
from derive.kernel import Context, refuted
from derive.model.ranges import entries
from derive.terms import (
    ONE,
    ZERO,
    Density,
    Draw,
    Range,
    Relation,
    Span,
    Sym,
    Term,
    base_of,
    ends_of,
    minus,
    rewrite,
)


def _at(density: Density, entry: Term, value: Term) -> Density:
    return tidy(rewrite(density, lambda part: value if part is entry else None))


def with_switch(density: Density, binary: Collection[Sym]) -> Density:
    """Poisson(z r) is no Poisson law where z is 0. A law on the integers with no variance is a point mass."""
    law = density.law
    if not (law.discrete and law.recorded and law.normalised) or density.at.shape:
        return density
    for entry in (e for argument in density.arguments for e in entries(argument) if base_of(e) in binary):
        for off, on in ((ZERO, ONE), (ONE, ZERO)):
            limit = _at(density, entry, off)
            mean, variance = (limit.summary(kind) for kind in ("mean", "variance"))
            closed = [condition for condition in map(tidy, limit.conditions) if not condition.free]
            if mean and variance and refuted(Context(), closed) and tidy(variance.formula) is ZERO:
                switch = entry if on is ONE else minus(ONE, entry)
                arguments = (*_at(density, entry, on).arguments, switch, tidy(mean.formula))
                return Density(switched(law), density.at, arguments)
    return density


def in_stretches(draw: Draw) -> list[Draw]:
    """A statement for each stretch of a sample. Any other statement is its own."""
    laws, arguments = draw.density.law.cases, list(draw.density.arguments)
    if len(laws) < 2:
        return [draw]
    (plate,) = draw.plates
    first, last = ends_of(plate.size)
    ends = arguments[-len(laws) : -1]
    parts = []
    for law, start, end in zip(laws, (first, *(add(end, ONE) for end in ends)), (*ends, last), strict=True):
        density = Density(law, draw.density.at, tuple(arguments.pop(0) for _ in law.keywords))
        parts.append(replace(draw, density=density, plates=(Range(plate.index, Span(start, end)),)))
    return parts


def fixed_ends(stretches: Sequence[Draw], drawn: Collection[Sym]) -> list[Relation]:
    """That no stretch is empty, where its ends are known. Those of an unknown come from its distribution."""
    ends = (ends_of(part.plates[0].size) for part in stretches if len(stretches) > 1)
    facts = (Relation(last, ">=", first) for first, last in ends)
    return [fact for fact in facts if fact.free and fact.free.isdisjoint(drawn)]
