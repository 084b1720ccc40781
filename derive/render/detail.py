"""Fewer lines or more. Each is proposed here and checked by the kernel; if it declines, the step stays."""

from collections.abc import Callable, Iterator, Sequence

from derive.algebra import beside, coefficient_of, collected, multiply, over_sample, split, subtract, tidy
from derive.kernel import Link, Reason, Step, Undecided
from derive.moves.chain import written
from derive.render.replay import AND, checked, in_turn
from derive.terms import (
    ONE,
    TWO,
    ZERO,
    Add,
    Big,
    Brace,
    Call,
    Density,
    E,
    Group,
    Indicator,
    Mul,
    Neg,
    Num,
    Pow,
    Prob,
    Sym,
    Term,
    call,
    joined,
    juxtaposed,
    number,
    repeated,
    rewrite,
)

# Lines to put within a step, each with its link from the line before and its reason. The last is its end.
Lines = Iterator[tuple[Link, Term, str]]
_LONGEST_RUN = 4
# A line that introduces a name or recalls a result is read for itself.
_KEPT = {"define-form", "as-above", "use-names", "kernel-of", "split-fraction", "add-and-subtract"}


def _factors(term: Term) -> tuple[Term, ...]:
    return tuple(f for part in term.factors for f in _factors(part)) if isinstance(term, Mul) else (term,)


def _raised(factor: Term) -> tuple[Term, Term]:
    if isinstance(factor, Call) and factor.function == "exp":
        return E, factor.arguments[0]
    return (factor.base, factor.exponent) if isinstance(factor, Pow) else (factor, ONE)


def _big(term: Term, operator: str, change: Callable[[Big], Term | None]) -> Term:
    return rewrite(
        term, lambda part: change(part) if isinstance(part, Big) and part.operator == operator else None
    )


def _over(big: Big, body: Term) -> Term:
    return Big(big.operator, body, big.index, big.size)


def _named_densities(step: Step, _: Sym | None) -> Lines:
    def named(term: Term) -> Term | None:
        if not isinstance(term, Prob):
            return None
        draws = [step.context.draws.get(event.variable) for event in term.of]
        parts = [repeated(draw.density, draw) for draw in draws if draw]
        return juxtaposed(parts) if len(parts) == len(draws) else term

    several = step.reason.key.startswith("independence")
    yield "eq", rewrite(step.left, named), "independent-draws" if several else "stated-laws"
    yield "eq", step.right, "write-densities"


def _constants_apart(step: Step, unknown: Sym | None) -> Lines:
    if unknown:
        parts = [
            over_sample(split(part.body, unknown), part.index, part.size)
            if isinstance(part, Big)
            else split(part, unknown)
            for part in _factors(step.left)
        ]
        constant = multiply(*(part.constant for part in parts), sink="all")
        yield "eq", Mul((Brace(constant, "constant"), step.right)), "constants-apart"
        yield "propto", step.right, "constant-factor"


def _terms_apart(step: Step, unknown: Sym | None) -> Lines:
    if unknown:
        constant = subtract(
            *(coefficient_of(collected(side, unknown), ONE) for side in (step.left, step.right))
        )
        if constant is not ZERO:
            shown = Group(constant) if isinstance(constant, Neg) else constant
            rest = step.right.terms if isinstance(step.right, Add) else (step.right,)
            yield (
                "eq",
                Add((*rest, Brace(shown, "constant"))),
                "terms-apart" if step.reason.key == "absorb" else "",
            )
            yield "const", step.right, "absorb"


def _as_exponentials(step: Step, unknown: Sym | None) -> Lines:
    def opened(term: Term) -> Term | None:
        if isinstance(term, Pow) and unknown in term.exponent.free - term.base.free and term.base is not E:
            return Pow(Group(call("exp", call("log", term.base))), term.exponent)
        return None

    yield "eq", rewrite(step.left, opened), "exp-of-log"
    yield "eq", step.right, "power-of-power"


def _product(step: Step, _: Sym | None) -> Lines:
    def added(big: Big) -> Term | None:
        base, exponent = _raised(big.body)
        if big.index in base.free or isinstance(base, Indicator):
            return None
        total = Big("sum", exponent, big.index, big.size)
        return call("exp", total) if base is E else Pow(base, total)

    apart = _big(
        step.left, "prod", lambda big: juxtaposed(_over(big, factor) for factor in _factors(big.body))
    )
    yield "eq", apart, "split-product"
    yield "eq", _big(apart, "prod", added), "product"
    yield "eq", step.right, "extreme-datum" if "indicators" in step.reason.key else "work-out-sums"


def _like_factors(step: Step, _: Sym | None) -> Lines:
    groups: dict[Term, list[Term]] = {}
    for factor in _factors(step.left):
        groups.setdefault(_raised(factor)[0], []).append(factor)
    if any(len(group) > 1 for group in groups.values()) and not any(
        isinstance(base, Indicator) for base in groups
    ):
        yield "eq", juxtaposed(map(juxtaposed, groups.values())), "side-by-side"
        yield "eq", step.right, "add-exponents"


def _pair(term: Term) -> tuple[Term, Term, bool] | None:
    """a, b and whether the square is that of a − b, for the square of two terms."""
    if (
        isinstance(term, Pow)
        and term.exponent is TWO
        and isinstance(term.base, Add)
        and len(term.base.terms) == 2
    ):
        first, second = term.base.terms
        return first, second.term if isinstance(second, Neg) else second, isinstance(second, Neg)
    return None


def _binomial(term: Term) -> Add | None:
    if not (pair := _pair(term)):
        return None
    a, b, minus = pair
    cross = beside(TWO, a, b)
    return Add((Pow(a, TWO), Neg(cross) if minus else cross, Pow(b, TWO)))


def _each_term(big: Big) -> Term | None:
    if not isinstance(big.body, Add):
        return None
    return joined(Neg(_over(big, t.term)) if isinstance(t, Neg) else _over(big, t) for t in big.body.terms)


def _square_as_product(step: Step, unknown: Sym | None) -> Lines:
    def twice(term: Term) -> Term | None:
        return (
            Mul((term.base, term.base))
            if isinstance(term, Pow) and _pair(term) and unknown in term.free
            else None
        )

    yield "eq", rewrite(step.left, twice), "square-as-product"
    yield "eq", step.right, "multiply-out"


def _sum_termwise(step: Step, _: Sym | None) -> Lines:
    opened = _big(step.left, "sum", lambda big: _over(big, _binomial(big.body) or big.body))
    if step.reason.key.startswith("expand"):
        yield "eq", opened, "square-under-sum"
    yield (
        "eq",
        _big(opened if step.reason.key.startswith("expand") else step.left, "sum", _each_term),
        "split-sum",
    )
    yield "eq", step.right, "work-out-sums"


def _add_and_subtract(step: Step, _: Sym | None) -> Lines:
    def opened(term: Term) -> Term | None:
        square = _binomial(term.terms[0]) if isinstance(term, Add) else None
        return square and Add((*square.terms, *term.children[1:]))

    yield "eq", rewrite(step.right, opened), "add-missing-square"
    yield "eq", step.right, "perfect-square"


def _normalising(step: Step, unknown: Sym | None) -> Lines:
    if unknown and isinstance(step.right, Density):
        yield "propto", written(step.right, unknown), "restore-constant"
        yield "eq", step.right, "is-density"


def _recurrence(step: Step, _: Sym | None) -> Lines:
    def lowered(term: Term) -> Term | None:
        if (
            isinstance(term, Call)
            and term.function == "gamma"
            and isinstance(total := term.arguments[0], Add)
        ):
            last, rest = total.terms[-1], joined(total.terms[:-1])
            if isinstance(last, Num) and last.value in (1, 2):
                steps = [tidy(joined((rest, number(k)))) for k in reversed(range(int(last.value)))]
                return Mul((*steps, call("gamma", rest)))
        return None

    yield "eq", rewrite(step.left, lowered), "gamma-step"
    yield "eq", step.right, "cancel"


_REFINEMENTS: dict[str, Callable[[Step, Sym | None], Lines]] = {
    "independence": _named_densities,
    "independence-alone": _named_densities,
    "drop-factors": _constants_apart,
    "collect-powers": _terms_apart,
    "absorb": _terms_apart,
    "exponentials": _as_exponentials,
    "product": _product,
    "product-of-indicators": _product,
    "collect": _like_factors,
    "expand-squares": _square_as_product,
    "sum-termwise": _sum_termwise,
    "expand-and-sum": _sum_termwise,
    "complete-square": _add_and_subtract,
    "kernel-of": _normalising,
    "gamma-recurrence": _recurrence,
}


def refined(step: Step) -> list[Step]:
    """The step spelled out, or the step alone."""
    key, *further = step.reason.key.split(AND)
    if key not in _REFINEMENTS or set(further) - {"in-terms-of"}:
        return [step]
    unknown = next(iter(step.about)) if len(step.about) == 1 else None
    terms = ({"unknown": unknown} if unknown else {}) | dict(step.reason.terms)
    steps: list[Step] = []
    try:
        for link, line, said in _REFINEMENTS[key](step, unknown):
            before = steps[-1].right if steps else step.left
            if _factors(line) != _factors(before):
                keys = [said or key, *(name for name in further if _arrives(step, before, line))]
                steps.append(checked(step, before, link, line, Reason(AND.join(keys), terms)))
    except Undecided:
        return [step]
    return steps if len(steps) > 1 and _factors(steps[-1].right) == _factors(step.right) else [step]


def _arrives(step: Step, before: Term, line: Term) -> bool:
    """Whether this is the line in which the step's named statistics first appear."""
    names = step.reason.terms["statistics"]
    return isinstance(names, tuple) and any(name in line.free - before.free for name in names)


def _joins(run: list[Step], step: Step) -> bool:
    first, key = run[0], step.reason.key.split(AND)[0]
    if first.status == "cited":
        return key == "drop-evidence"
    free = step.status == first.status == "proved" and {key, first.reason.key}.isdisjoint(_KEPT)
    return free and len(run) < _LONGEST_RUN and step.about == first.about


def merged(steps: Sequence[Step]) -> list[tuple[Step, list[Step]]]:
    """Each run of plain algebra as one step, with the steps that it stands for."""
    runs: list[list[Step]] = []
    for step in steps:
        if runs and _joins(runs[-1], step):
            runs[-1].append(step)
        else:
            runs.append([step])
    found = []
    for run in runs:
        first, last = run[0], run[-1]
        link: Link = next((step.relation for step in run if step.relation != "eq"), "eq")
        try:
            if len(run) > 1:
                reason = in_turn(*(step.reason for step in run))
                found.append((checked(first, first.left, link, last.right, reason, last.context), run))
                continue
        except Undecided:
            pass
        found += [(step, [step]) for step in run]
    return found
