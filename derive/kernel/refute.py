"""Looks for a small point at which a step certainly fails. Finding none proves nothing."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from derive.kernel.balls import Evaluator, NoValue, Point, Real
from derive.kernel.context import Context
from derive.kernel.field import Undecided
from derive.kernel.judge import Link, establish
from derive.kernel.proof import Ground, grounded
from derive.kernel.sampler import Sampler
from derive.kernel.tables import differ
from derive.kernel.threads import working_precision
from derive.terms import Sym, Term, unrolled

_POINTS, _PRECISION = 60, 128


@dataclass(frozen=True)
class Counterexample:
    """The two sides at each point. Refuting ∝ or "+ const" may take two, differing in the unknowns."""

    points: tuple[Point, ...]
    sides: tuple[tuple[Real, Real], ...]


@dataclass(frozen=True)
class Verdict:
    status: Literal["proved", "cited", "wrong", "undecided"]
    counterexample: Counterexample | None = None
    why: str = ""


def decide(
    context: Context,
    left: Term,
    link: Link,
    right: Term,
    about: Iterable[Sym] = (),
    grounds: Iterable[Ground] = (),
) -> Verdict:
    """Proved, wrong with a certified counterexample, or undecided."""
    unknowns = frozenset(about)
    try:
        left, right, laws, cites = grounded(context, left, link, right, unknowns, grounds)
    except Undecided as doubt:
        return Verdict("undecided", None, str(doubt))
    try:
        establish(context, left, link, right, unknowns, laws)
    except Undecided as doubt:
        found = counterexample(context, left, link, right, unknowns)
        return Verdict("wrong" if found else "undecided", found, str(doubt))
    return Verdict("cited" if cites else "proved")


def counterexample(
    context: Context, left: Term, link: Link, right: Term, about: frozenset[Sym]
) -> Counterexample | None:
    context = context.unsealed()
    left, right = unrolled(context.unfold(left)), unrolled(context.unfold(right))
    if link != "eq" and (left.shape or right.shape):
        return None
    sampler = Sampler(context, (left, right))
    with working_precision(_PRECISION):
        for attempt, point in enumerate(sampler.points(_POINTS)):
            try:
                a, b = first = Evaluator(point)(left), Evaluator(point)(right)
                if (link == "eq" and differ(a, b)) or (link == "propto" and _signs_differ(a, b)):
                    return Counterexample((point,), (first,))
                other = None if link == "eq" else sampler.redrawn(point, about, 4 + attempt)
                if other is not None:
                    c, d = second = Evaluator(other)(left), Evaluator(other)(right)
                    if a * d != b * c if link == "propto" else a - b != c - d:
                        return Counterexample((point, other), (first, second))
            except NoValue:
                continue
    return None


def _signs_differ(a: Real, b: Real) -> bool:
    return bool((a > 0 and b <= 0) or (a < 0 and b >= 0) or (a == 0 and b != 0))
