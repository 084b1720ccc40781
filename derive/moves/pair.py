"""Two unknowns at once: complete the square in one, and recognise what is left in the other."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from derive.algebra import (
    MINUS_ONE,
    add,
    apart,
    as_product,
    beside,
    divide,
    dot,
    expansion,
    gathered,
    inverse,
    is_negative,
    multiply,
    negate,
    product_of,
    scale_of,
    scaled,
    split,
    subtract,
    tidy,
    trace,
)
from derive.kernel import Context, Derivation, Ground, define, refuted
from derive.kernel.theorems import distribution
from derive.moves.chain import (
    NoClosedForm,
    Section,
    advance,
    because,
    defined,
    gather_if_matrix,
    named,
    provided,
    written,
)
from derive.moves.forms import Square, gap, squares_of
from derive.moves.joint import Contribution, combined, contribution, multiplied
from derive.moves.match import matches
from derive.moves.names import Names
from derive.moves.posterior import Collected, Update
from derive.moves.sample_mean import Decomposition, decompose
from derive.moves.square import exponent_of, has_square, in_exponent, sorted_by_powers
from derive.terms import (
    ONE,
    TWO,
    ZERO,
    Draw,
    E,
    Indexed,
    Mul,
    Neg,
    Relation,
    Sym,
    Term,
    call,
    involves,
    joined,
    substitute,
)


def in_order(priors: Sequence[Draw]) -> list[Draw]:
    """An unknown whose prior involves another goes first, and so does a location."""
    unknowns = [draw.variable for draw in priors]
    return sorted(priors, key=lambda draw: (draw.parents.isdisjoint(unknowns), bool(draw.density.support)))


def collect_all(
    chain: Derivation, samples: Sequence[Draw], priors: Sequence[Draw], *grounds: Ground
) -> Collected:
    """`chain` ends in the product of the abstract densities of the samples and the priors."""
    variables = [draw.variable for draw in priors]
    parts = [contribution(draw, *variables) for draw in (*samples, *priors)]
    chain = multiplied(chain, parts, *grounds)
    joint = combined([part.whole for part in parts])
    # An exponent reads α + n/2, while the squares keep the order in which they stand.
    powers = dict(combined([part.whole for part in reversed(parts)]).factors) | {E: exponent_of(joint)}
    joint = replace(joint, factors=tuple((base, powers.get(base, own)) for base, own in joint.factors))
    chain = advance(chain, "eq", joint.kernel, because("collect"))
    return Collected(parts[: len(samples)], parts[len(samples) :], joint, chain)


@dataclass
class _Completed:
    """Q = (θ − m′)ᵀ A (θ − m′) + rest, and what was introduced on the way."""

    chain: Derivation
    square: Square
    rest: Term
    definitions: list[Derivation]
    provisos: tuple[Relation, ...]
    decompositions: list[Decomposition]
    statistics: list[Derivation]


def _shared(squares: Sequence[Square], outer: Sym) -> tuple[Term, list[Square]]:
    """The factor, such as 1/σ² or Σ⁻¹, through which the other unknown enters every square."""
    parts = [apart(as_product(square.precision), outer) for square in squares]
    scalings, shifts = (
        {tuple(varying) for _, varying in parts},
        any(involves(s.residual, outer) for s in squares),
    )
    if len(scalings) > 1 or (shifts and (scalings != {()} or outer.shape)):
        raise NoClosedForm("the other unknown does not scale every square alike")
    return product_of(parts[0][1]), [
        replace(s, precision=fixed) for s, (fixed, _) in zip(squares, parts, strict=True)
    ]


def _is_centred(square: Square, variable: Sym) -> bool:
    return square.design(variable)[0] is ONE and not (
        square.plate and square.plate.index in square.precision.free
    )


def _name_precision(
    context: Context, total: Term, earlier: Term | None, names: Names
) -> tuple[Derivation, Term]:
    """κ′ after κ, but V′ after V where the prior has V⁻¹: the definition, and the precision by that name."""
    flipped = earlier is not None and isinstance(inverse(earlier), Sym)
    own = inverse(earlier) if earlier and flipped else earlier
    name = names.updated(own, "Lambda" if total.shape else "kappa", total.shape)
    definition = define(
        context,
        name,
        inverse(total) if flipped else total,
        because("relative-spread" if flipped else "relative-precision"),
    )
    return definition, inverse(name) if flipped else name


def _name_centre(
    context: Context,
    precision: Term,
    pull: Term,
    earlier: Term | None,
    variable: Sym,
    other: Sym,
    names: Names,
) -> tuple[list[Derivation], Term]:
    """The centre by name. Where it moves with the other unknown, its intercept and slope each have one."""
    parts = gathered(expansion(pull, other)) if involves(pull, other) else [(pull, ONE)]
    definitions, terms = [], []
    for coefficient, statistic in sorted(parts, key=lambda part: part[1] is not ONE):
        if statistic not in (ONE, other):
            raise NoClosedForm("the centre is not linear in the other unknown")
        name = (
            names.updated(earlier, "m", variable.shape)
            if statistic is ONE
            else names.fresh("c", "g", shape=variable.shape)
        )
        falling = statistic is other and is_negative(coefficient)
        value = dot(inverse(precision), negate(coefficient) if falling else coefficient)
        reason = (
            because("parameter", parameter="mean") if statistic is ONE else because("slope", unknown=other)
        )
        definitions.append(define(context, name, value, reason))
        context = definitions[-1].context
        terms.append(multiply(MINUS_ONE if falling else ONE, name, statistic))
    return definitions, add(*terms)


def _complete(
    context: Context,
    name: Sym,
    squares: list[Square],
    metric: Term,
    inner: Contribution,
    other: Sym,
    names: Names,
) -> _Completed:
    variable = inner.draw.variable

    def full(square: Square) -> Term:
        return replace(square, precision=multiply(square.precision, metric)).term

    chain = define(context, name, joined(map(full, squares)), because("definition"))
    own = squares[-1] if exponent_of(inner.each) is not ZERO else None
    decompositions, statistics, rest = [], [], list[Term]()
    centred = len(squares) <= 2 and all(_is_centred(square, variable) for square in squares)
    for position, square in enumerate(squares if centred else ()):
        entry = square.design(variable)[1]
        if square.plate and isinstance(entry, Indexed):
            parts = decompose(chain.context, entry, square.plate, variable, names)
            scatter = define(
                parts.chain.context,
                names.fresh("S", shape=parts.within.shape),
                parts.within,
                because("scatter"),
            )
            decompositions.append(parts)
            statistics += [parts.mean, scatter]
            weight, others = (
                multiply(square.precision, metric),
                [full(other) for other in squares if other is not square],
            )
            chain = chain.within(scatter.context)
            if variable.shape:
                chain = chain.then(
                    "eq",
                    joined([trace(dot(weight, parts.chain.first)), *rest, *others]),
                    because("trace-trick"),
                )
            rest.append(trace(dot(weight, scatter.first)))
            squares[position] = Square(
                subtract(parts.mean.first, variable), multiply(square.plate.size, square.precision)
            )
            chain = chain.then("eq", joined([*rest, *map(full, squares)]), because("decomposition"))
    merging = centred and not any(square.plate for square in squares)
    curvatures = [square.curvature(variable) for square in (squares[::-1] if own else squares)]
    total, pull = gather_if_matrix(add(*(a for a, _ in curvatures))), add(*(b for _, b in curvatures))
    context, provisos = provided(chain.context, [Relation(total, ">", ZERO)])
    if merging and len(squares) == 1:
        alone = Square(subtract(variable, squares[0].design(variable)[1]), squares[0].precision)
        return _Completed(chain.within(context), alone, add(*rest), [], provisos, decompositions, statistics)
    spread, precision = _name_precision(context, total, own.precision if own else None, names)
    earlier = inner.draw.density.arguments[0] if own else None
    definitions, centre = _name_centre(spread.context, precision, pull, earlier, variable, other, names)
    final, chain = Square(subtract(variable, centre), precision), chain.within(definitions[-1].context)
    if merging:
        residual, variance = gap(squares[0], squares[1], variable)
        both = dot(squares[0].precision, inverse(precision), squares[1].precision)
        rest.append(full(Square(residual, inverse(variance) if variance.shape else both)))
        chain = chain.then("eq", joined([full(final), *rest]), because("merge-squares"))
    else:
        chain = sorted_by_powers(chain, variable, variable, keep_constant=True)
        constant = tidy(substitute(joined(map(full, squares)), {variable: ZERO}))
        line = subtract(add(full(final), *rest, constant), full(Square(centre, precision)))
        chain = chain.then("eq", line, because("complete-square"))
        rest += [full(replace(s, residual=substitute(s.residual, {variable: centre}))) for s in squares]
        chain = chain.then(
            "eq",
            joined([full(final), *rest]),
            because("value-at-centre", unknown=variable, centre=centre),
        )
    return _Completed(chain, final, add(*rest), [spread, *definitions], provisos, decompositions, statistics)


def update_pair(collected: Collected, names: Names) -> tuple[Section, Update]:
    """The first prior's unknown must enter through squares alone."""
    inner, outer = collected.priors
    variable, other, both = inner.draw.variable, outer.draw.variable, collected.joint.variable
    found = squares_of(scaled(exponent_of(collected.joint), Neg(TWO)), variable)
    powers = [factor for factor in collected.joint.factors if factor[0] is not E]
    if found is None or collected.joint.bounds or involves(product_of(powers), variable):
        raise NoClosedForm("neither unknown enters through squares alone")
    shared, squares = _shared(found[0], other)
    scale, metric = scale_of(shared)
    name = names.fresh("Q", "R", "W")
    done = _complete(collected.chain.context, name, squares, metric, inner, other, names)
    untouched = in_exponent(found[1])

    def exponential(*forms: Term) -> Term:
        return call("exp", add(*(in_exponent(multiply(scale, form)) for form in forms)))

    around = call("exp", add(untouched, in_exponent(multiply(scale, name))))
    chain = collected.chain.within(done.chain.context)
    chain = chain.then("eq", beside(product_of(powers, "none"), around), because("define-form", name=name))

    peak = replace(done.square, precision=multiply(done.square.precision, metric)).term
    law = inner.draw.density.law
    first = next(matches(split(exponential(peak), variable), inner.draw.density.limits, False, law), None)
    if first is None:
        raise NoClosedForm("the unknown does not range over the whole space")
    conditional = first.density(lambda term: tidy(gather_if_matrix(term)))
    kernel = split(written(conditional), both).smooth
    remaining = multiply(
        product_of(powers),
        call("exp", add(untouched, in_exponent(multiply(scale, done.rest)))),
        exponential(peak),
    )
    remainder = split(divide(remaining, kernel, sink="none"), other)
    finish = chain.restated(because("as-above")).then(
        "eq", Mul((kernel, remainder.smooth)), because("share-out", name=name)
    )
    remainder = remainder.gathered()
    finish = advance(
        finish, "eq", Mul((kernel, remainder.smooth)), because("trace-trick" if other.shape else "collect")
    )
    own = outer.draw.density
    second = next(matches(remainder, own.limits, own.law.discrete, own.law), None)
    if second is None:
        raise NoClosedForm("what is left is the kernel of no known family")
    if refuted(finish.context, map(tidy, second.density().conditions)):
        raise NoClosedForm("what is left is no distribution")
    context, definitions, marginal = named(finish.context, second, names, own)
    context, provisos = provided(context, marginal.conditions)
    reason = because("use-names", names=defined(definitions))
    named_line = Mul((kernel, split(written(marginal), other).smooth))
    squared = has_square(remainder)
    reason = because("complete-square") if squared else reason
    end = advance(finish.within(context), "propto" if squared else "eq", named_line, reason).restated(reason)
    end = end.then(
        "propto",
        Mul((conditional, marginal)),
        because("kernels-of", family=conditional.law.family, other=marginal.law.family),
    )
    known = distribution(end, because("both-normalised"))
    conjugate = all(
        a.law.family == b.draw.density.law.family for a, b in ((conditional, inner), (marginal, outer))
    )
    conjugate &= (other in inner.draw.parents) == involves(conditional, other)
    update = Update(
        collected, done.definitions + definitions, known, (*done.provisos, *provisos), names, conjugate
    )
    fields = {
        "inner": variable, "outer": other, "chain": chain, "form": name, "done": done, "finish": finish,
        "definitions": definitions, "end": end, "update": update,
        "proper_prior": all(prior.draw.density.law.normalised for prior in collected.priors),
    }  # fmt: skip
    return Section("pair", fields), update
