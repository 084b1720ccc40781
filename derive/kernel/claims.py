"""A stated law against the one that a chain ends in: proved, or wrong at the values that were set."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from derive.kernel.balls import NoValue, Point
from derive.kernel.existence import factors_of, integrability, kernel_of
from derive.kernel.field import TooLarge, Undecided
from derive.kernel.judge import Link, establish, opened, smooth
from derive.kernel.proof import Derivation, Ground, Reason, Step, check
from derive.kernel.refute import Counterexample, refutation
from derive.kernel.scope import Scope, Values
from derive.kernel.seal import SEAL, Sealed
from derive.kernel.supports import order, solve
from derive.kernel.theorems import on_support
from derive.terms import (
    Big,
    Density,
    Indexed,
    Indicator,
    Prob,
    Relation,
    Support,
    Term,
    base_of,
    juxtaposed,
)


@dataclass(frozen=True, eq=False)
class Judgement(Sealed):
    """A claim is wrong by a counterexample, a condition that fails, an improper posterior, or its kind."""

    status: Literal["proved", "wrong"]
    # For all values. One that holds only at those that were set has none.
    proof: Derivation | None = None
    counterexample: Counterexample | None = None
    failed: Relation | None = None
    improper: bool = False
    # What the counterexample refutes.
    link: Link = "propto"


class Comparison:
    """The chain is about the claim's variable, and perhaps others, on which the claim is then conditional."""

    def __init__(self, chain: Derivation, claim: Density, values: Values | None = None) -> None:
        self._chain, self._truth = chain, kernel_of(chain, values)
        self.variable, context = base_of(claim.at), self._truth.scope.context
        self._claim, draw = context.unfold(claim), context.draws.get(self.variable)
        own = draw.density.at if draw else self.variable
        if self.variable not in self._truth.variables or type(claim.at) is not type(own):
            raise Undecided("the claim is about another variable")
        if any(self.variable in argument.free for argument in self._claim.arguments):
            raise Undecided("a parameter depends on the variable itself")
        self._stated: Term = claim
        if isinstance(claim.at, Indexed):
            index = base_of(claim.at.index)
            self._stated = Big("prod", claim, index, context.sizes[index])
        self._discrete = self._truth.is_discrete(self.variable)
        self._is_number = claim.at is self.variable and not self.variable.shape
        self._ours = [c for c in self._truth.conditions if self.variable in c.free]
        self._scope = self._truth.scope.within(context.forget(self.variable))
        # A formula that claims its own constant is compared with that constant.
        self._exact = chain.relation == "eq" and claim.law.exact and len(self._truth.variables) == 1

    def on_its_face(self) -> Judgement | None:
        """Wrong where it is no distribution, or of the other kind."""
        failed = next((c for c in self._claim.conditions if self._scope.truth(c) is False), None)
        if failed or self._claim.law.discrete != self._discrete:
            return Judgement(SEAL, "wrong", failed=failed)
        return None

    def by_divergence(self) -> Judgement | None:
        """Wrong where it names a distribution, and there is none."""
        alone = self._claim.law.normalised and len(self._truth.variables) == 1
        if alone and integrability(self._truth).finite is False:
            return Judgement(SEAL, "wrong", improper=True)
        return None

    def confirm(self, reason: Reason, *grounds: Ground) -> Judgement:
        chain, law = self._chain, self._claim.law
        link: Link = "eq" if self._exact else "propto"
        if law.discrete != self._discrete or (law.exact and not self._exact and not law.recorded):
            raise Undecided("the claim's own constant has not been checked")
        if self._scope.values:
            self._agree_on_each_interval(link)
            return Judgement(SEAL, "proved")
        about = frozenset((self.variable,))
        try:
            check(chain.context, chain.last, link, self._stated, about, grounds)
            # Agreement on the prior's range is not enough: the claim must put no mass outside it.
            inside = on_support(self._scope.context, self._claim)
            if not all(inside.holds(fact) for fact in self._truth.ranges if self.variable in fact.free):
                raise Undecided("the supports may differ")
        except TooLarge:
            raise
        except Undecided:
            self._agree_on_each_interval(link)
        first = chain.subject
        assert isinstance(first, Prob)
        own = tuple(event for event in first.of if event.variable is self.variable)
        subject = Prob(own, tuple(event for event in first.of if event not in own) + first.given)
        step = Step(SEAL, chain.context, subject, link, self._stated, reason, "proved", about, (chain,))
        return Judgement(SEAL, "proved", Derivation(SEAL, chain.context, subject, about, (step,)))

    def _agree_on_each_interval(self, link: Link) -> None:
        scope, variable, numbers = self._scope, self.variable, self._scope.in_numbers
        if not all(map(scope.truth, self._claim.conditions)):
            raise Undecided("the claim may be no distribution")
        context = scope.context.assume(*map(numbers, scope.context.facts))
        if not self._is_number:
            self._agree_in_parameters()
            return
        ours, theirs = (
            solve(scope, map(numbers, bounds), variable, self._discrete)
            for bounds in (self._ours, self._claim.support)
        )
        if not ours.intervals or not _are_one(scope, ours, theirs):
            raise Undecided("the supports may differ")
        sides = [self._truth.term, self._claim] if link == "eq" else self._kernels()
        left, right = (numbers(smooth(side)) for side in sides)
        about = frozenset((variable,))
        for interval in ours.intervals:
            bounds = [numbers(bound) for bound in (*interval.conditions(variable), *ours.kept)]
            inside = context.whole(variable) if self._discrete else context
            establish(
                inside.assume(*(bounds if self._discrete else opened(context, bounds, about))),
                left,
                link,
                right,
                about,
            )

    def _agree_in_parameters(self) -> None:
        """For a vector, a list or a plate, at values: the same family with the same numbers."""
        truth = self._truth.term.body if isinstance(self._truth.term, Big) else self._truth.term
        if not (isinstance(truth, Density) and truth.law is self._claim.law and truth.at is self._claim.at):
            raise Undecided("the two laws could not be compared")
        if not all(map(self._scope.are_equal, truth.arguments, self._claim.arguments)):
            raise Undecided("the parameters may differ")

    def _kernels(self) -> list[Term]:
        """The factors of each side that vary."""
        sides = self._truth.term, self._scope.context.unfold(self._stated)
        return [juxtaposed(f for f in factors_of(side) if self.variable in f.free) for side in sides]

    def sides(self) -> list[tuple[Scope, Term, Link, Term]]:
        """What a counterexample may tell apart. A number is compared over the whole line."""
        kernels = self._kernels()
        found: list[tuple[Term, Link, Term]] = [(kernels[0], "propto", kernels[1])]
        if self._exact and not self._claim.law.recorded:
            found.append((smooth(self._truth.term), "eq", smooth(self._claim)))
        if not self._is_number:
            return [(self._truth.scope, *sides) for sides in found]
        scope = (
            self._scope.within(self._scope.context.whole(self.variable)) if self._discrete else self._scope
        )
        ours, theirs = (Indicator(tuple(bounds)) for bounds in (self._ours, self._claim.support))
        return [(scope, juxtaposed((ours, a)), link, juxtaposed((theirs, b))) for a, link, b in found]

    def refute(self, points: Sequence[Point]) -> Judgement | None:
        """The posterior must be positive at one of the points, or the data might be impossible."""
        for scope, left, link, right in self.sides():
            found = refutation(scope, left, link, right, frozenset((self.variable,)), points)
            if found and any(ours > 0 for ours, _ in found.sides) and not any(map(self._on_an_edge, points)):
                return Judgement(SEAL, "wrong", counterexample=found, link=link)
        return None

    def _on_an_edge(self, point: Point) -> bool:
        """One point of a boundary must not count as a difference."""
        evaluator = self._scope.evaluator().at(point)
        if self._is_number and not self._discrete:
            for bound in (*self._ours, *self._claim.support):
                with suppress(NoValue):
                    if self.variable in bound.free and not evaluator(bound.slack) != 0:  # noqa: SIM202 (balls)
                        return True
        return False


def _are_one(scope: Scope, first: Support, second: Support) -> bool:
    if len(first.intervals) != len(second.intervals):
        return False
    if {condition.ascending for condition in first.kept} != {
        condition.ascending for condition in second.kept
    }:
        return False
    ends = [(a.lower, b.lower) for a, b in zip(first.intervals, second.intervals, strict=True)]
    ends += [(a.upper, b.upper) for a, b in zip(first.intervals, second.intervals, strict=True)]
    return all(
        not order(scope, a.point, b.point) and (a.closed == b.closed or not first.discrete) for a, b in ends
    )
