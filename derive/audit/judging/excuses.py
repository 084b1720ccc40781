"""Why a refuted step may still be right as its author means it. Such a step is left undecided."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from fractions import Fraction
from itertools import count

from flint import arb

from derive.audit.judging.attempts import Attempt
from derive.audit.judging.claims import Claim
from derive.audit.judging.definitions import is_decorated
from derive.audit.reading.opaque import symbols_of, unknown_parts
from derive.audit.show import plain
from derive.kernel import Counterexample
from derive.kernel.balls import Evaluator, NoValue
from derive.kernel.refute import disagree
from derive.terms import ZERO, Big, Derivative, Div, Indexed, Moment, Mul, Num, Sym, Term, rewrite

# Words that stand for a formula, and never for a free number.
_TITLE = re.compile(r"(?i)^(log)?(posterior|lik(elihood)?|prior|evidence|joint)(density|kernel|function)?$")


@dataclass(frozen=True)
class Surroundings:
    """What bears on whether a refuted step is the author's mistake."""

    # The symbols of the chain's earlier lines, and those of them that appeared from nowhere.
    known: frozenset[Sym] = frozenset()
    unexplained: frozenset[Sym] = frozenset()
    # Symbols that the prose introduces in words.
    described: Collection[Sym] = ()
    # The symbols of each equation that was neither proved nor a definition, with its line.
    constraints: Collection[tuple[frozenset[Sym], int]] = ()
    opens_chain: bool = False
    # A second definition of a name, which needs no further evidence to be called wrong.
    redefines: bool = False


def _is_rounded(found: Attempt, example: Counterexample) -> bool:
    """Whether the gap closes if each decimal that one side alone has is off by a unit of its last place."""
    left, right = (
        {part for part in side.walk() if isinstance(part, Num) and part.decimal}
        for side in (found.left, found.right)
    )
    balls: dict[Term, tuple[Sym, arb]] = {}
    for k, decimal in enumerate(left ^ right):
        value = decimal.value
        unit = next(Fraction(1, 10**places) for places in count() if (value * 10**places).denominator == 1)
        balls[decimal] = Sym(f"#decimal{k}"), arb(str(float(value)), float(min(unit, value / 20)))
    if not balls:
        return False
    sides = [
        rewrite(side, lambda part: balls[part][0] if part in balls else None)
        for side in (found.left, found.right)
    ]
    try:
        values = [tuple(map(Evaluator({**point, **dict(balls.values())}), sides)) for point in example.points]
        signed = found.link == "propto" and len(values) == 1
        return not signed and not disagree(found.link, values)
    except NoValue:
        return True


def _relevant(found: Attempt) -> tuple[frozenset[Sym], frozenset[Sym]]:
    """The symbols of each side, but under ∝ not those of constant factors."""

    def relevant(term: Term) -> frozenset[Sym]:
        if found.link == "propto" and isinstance(term, Mul | Div):
            return frozenset[Sym]().union(*map(relevant, term.children))
        constant = found.link == "propto" and term.free.isdisjoint(found.about)
        return frozenset() if constant else frozenset(s for s in term.free if s.name[0] != "#")

    return relevant(found.left), relevant(found.right)


def _primitive(found: Attempt) -> set[Sym]:
    parts = [part for side in (found.left, found.right) for part in side.walk()]
    sizes = symbols_of(part.size for part in parts if isinstance(part, Big))
    dimensions = symbols_of(size for part in parts for size in part.shape)
    # The document knows its names without their shapes.
    known = {symbol.name for symbol in found.scope.definitions.primitive | found.scope.lexicon.random}
    shaped = [part for part in parts if isinstance(part, Sym) and part.name in known]
    return {
        *shaped,
        *found.scope.definitions.primitive,
        *found.about,
        *sizes,
        *dimensions,
        *found.scope.lexicon.random,
    } | {part.base for part in parts if isinstance(part, Indexed) and found.scope.lexicon.is_data(part.base)}


def one_sided(found: Attempt) -> frozenset[Sym]:
    left, right = _relevant(found)
    return ((left - found.right.free) | (right - found.left.free)) - _primitive(found)


def certain_excuse(claim: Claim, found: Attempt, example: Counterexample, around: Surroundings) -> str:
    """Why the step may be right as the author means it, however it is mended."""
    for name in sorted(symbol.name for symbol in found.left.free ^ found.right.free):
        if _TITLE.search(name):
            return f"it depends on {name}, for which no formula was found"
    for symbol in sorted(one_sided(found), key=lambda symbol: symbol.name):
        new = symbol not in found.left.free and around.known.isdisjoint((symbol, Sym(symbol.name)))
        if (
            new
            or symbol in around.unexplained
            or (is_decorated(symbol) and symbol not in found.read[0].term.free & found.read[1].term.free)
        ):
            return f"it depends on {plain(symbol)}, for which no definition was found"
    free = found.left.free | found.right.free
    ours, theirs = (
        {part.size for part in side.walk() if isinstance(part, Big) and isinstance(part.size, Sym)}
        - other.free
        for side, other in ((found.left, found.right), (found.right, found.left))
    )
    if ours and theirs:
        return f"{min(map(plain, ours))} and {min(map(plain, theirs))} may be two names for one size"
    for symbols, line in around.constraints:
        if symbols <= free:
            return f"it may rest on the equation of line {found.scope.line(line)}"
    read = [reading.term for reading in found.read]
    if _is_rounded(found, example):
        return "the sides agree only after rounding; ≈ would say so"
    first = around.opens_chain and not unknown_parts(read[0]) and not around.redefines
    solving = claim.chain.is_special_case
    vanishing = read[1] is ZERO and (
        first or solving or any(isinstance(p, Derivative | Moment) for p in claim.head.walk())
    )
    lone = len(claim.chain.signs) == 1
    if claim.chain.aside and solving and found.link == "eq":
        return "it may hold only in the case that the sentence is about"
    short = claim.chain.aside and read[0].nodes + read[1].nodes < 10
    if (
        found.link == "eq"
        and free
        and (vanishing or (first and ((solving and lone) or claim.chain.implied or short)))
    ):
        return "it is no identity; it may be an equation to solve, or a condition"
    return ""


def possible_excuse(claim: Claim, found: Attempt, around: Surroundings) -> str:
    """The same for a step that no small change mends, which makes a slip of the pen less likely."""
    if around.redefines:
        return ""
    left, right = _relevant(found)
    read = [reading.term for reading in found.read]
    for symbol in sorted(one_sided(found), key=lambda symbol: symbol.name):
        return f"it depends on {plain(symbol)}, for which no definition was found"
    numbers = [
        {part.value for part in side.walk() if isinstance(part, Num)} for side in (found.left, found.right)
    ]
    if left - right and (numbers[1] - numbers[0] - {0, 1, 2} or not found.scope.lexicon.model):
        return f"it may put in a value for {plain(min(left - right, key=lambda symbol: symbol.name))}"
    for symbol in (left | right) - _primitive(found):
        counts = [sum(part is symbol for part in side.walk()) for side in (found.left, found.right)]
        if symbol in around.described and counts[0] != counts[1]:
            return f"it depends on {plain(symbol)}, which the text describes in words"
    section, line = claim.chain.formula.section, found.scope.line
    earlier = [(item.line, item.section) for item in found.sources]
    far = [item.line for item in found.definitions if item.chain and item.chain.formula.section != section]
    restates = around.opens_chain and found.scope.knowledge.is_local(read[0])
    if earlier and (
        left != right or restates or (found.link != "eq" and any(own != section for _, own in earlier))
    ):
        return f"it does not follow from line {line(earlier[0][0])}, which may be about another model"
    if far and left != right:
        return f"it does not follow from the definition of line {line(far[0])}, which may no longer apply"
    lone = around.opens_chain and not unknown_parts(read[0]) and len(claim.chain.signs) == 1
    if lone and found.link == "eq" and left | right and (left != right or claim.chain.aside):
        return "it is no identity; it may be an equation to solve, or a condition"
    return ""
