"""Integrates one unknown out of a kernel, where its part of the kernel is a family's."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace

from derive.algebra import (
    Split,
    divide,
    exponential,
    factored,
    multiply,
    over_sample,
    product_over,
    split,
    tidy,
)
from derive.kernel import Derivation, Scope, TooLarge, Undecided
from derive.kernel.existence import Integrand, integrated, marginal, product_of
from derive.moves.chain import NoClosedForm, because, gather_if_matrix, own_split, written
from derive.moves.integrate import left_over, rescaling
from derive.moves.joint import combined
from derive.moves.match import matches, narrowed
from derive.moves.square import exponent_of, has_square
from derive.terms import (
    ONE,
    Big,
    Density,
    Indicator,
    Mass,
    Mul,
    Sym,
    Term,
    base_of,
    juxtaposed,
    repeated,
    rewrite,
    substitute,
    together,
)


def _flattened(term: Term) -> Iterator[Term]:
    if isinstance(term, Mul):
        for factor in term.factors:
            yield from _flattened(factor)
    else:
        yield term


def _split(factor: Term, variable: Sym) -> Split:
    def formula(part: Term) -> Term | None:
        return (
            written(part, variable) if isinstance(part, Density) else part if isinstance(part, Mass) else None
        )

    factor = rewrite(factor, formula)
    if isinstance(factor, Big) and factor.operator == "prod":
        return over_sample(split(tidy(factor.body), variable), factor.index, factor.size)
    return split(tidy(factor), variable).as_exponentials()


def _residue(joint: Split, density: Density) -> Term:
    """The kernel over the density. A completed square leaves its value at the centre: a sum of squares."""
    family = own_split(density)
    exponent = left_over(joint, density)
    if has_square(family) and density.at in exponent_of(family).walk() and not joint.plates:
        centre = density.summary("mean")
        if centre and centre.formula in density.arguments:
            exponent = substitute(exponent_of(joint), {base_of(density.at): centre.formula})
    own = multiply(
        exponential(exponent), rescaling(joint, density), divide(ONE, family.constant), sink="none"
    )
    own = product_over(own, joint.plates)
    return tidy(multiply(joint.constant, own, sink="none"))


def without(integrand: Integrand, variable: Sym) -> Integrand:
    context = integrand.scope.context
    draw, factors = context.draws[variable], list(_flattened(integrand.term))
    parts = [_split(factor, variable) for factor in factors if variable in factor.free]
    if not parts:
        raise NoClosedForm("the kernel does not involve the unknown")
    others = [other for other in integrand.variables if other is not variable]
    bounds = (c for c in integrand.conditions if c not in integrand.ranges and not c.free.isdisjoint(others))
    moving = tuple(c for c in bounds if c.free.isdisjoint((variable, *context.sizes)))
    fixed = [factor for factor in factors if variable not in factor.free]
    fixed += [Indicator(moving)] if moving else []
    whole, law = combined(parts).gathered(), draw.density.law
    trials = [(whole, 0)]
    if integrand.function is variable:
        # The θ of a mean may belong to no family's kernel, and then the family's own mean takes its place.
        unweighted = tuple(factor for factor in whole.factors if factor[0] is not variable)
        trials.append((replace(whole, factors=unweighted), integrand.power))
    limits = narrowed(context, draw.density.limits, whole)
    for joint, power in trials:
        for match in matches(joint, limits, law.discrete, law) if limits else ():
            density = match.density(lambda value: gather_if_matrix(value) if value.shape else factored(value))
            try:
                rest = juxtaposed((*fixed, _residue(joint, density)))
                return integrated(integrand, repeated(density, draw), rest, power)
            except TooLarge:
                raise
            except Undecided:
                continue
    raise NoClosedForm("the unknown's part of the kernel is no family's")


def in_order(integrand: Integrand, variables: Collection[Sym]) -> list[Sym]:
    """Plates and vectors go first, since only single numbers can be left to the end."""
    draws = integrand.scope.context.draws
    return sorted(variables, key=lambda variable: not (variable.shape or draws[variable].plates))


def marginalised(scope: Scope, unknowns: Collection[Sym], kept: Collection[Sym]) -> Derivation:
    """The posterior of the unknowns in `kept`, up to a constant."""
    integrand = product_of(scope, list(unknowns))
    while hidden := [variable for variable in integrand.variables if variable not in kept]:
        for variable in in_order(integrand, hidden):
            with suppress(NoClosedForm):
                integrand = without(integrand, variable)
                break
        else:
            raise NoClosedForm("an unknown cannot be integrated out")
    chain = marginal(integrand, because("integrate-out", unknown=integrand.removed))
    kernel = split(tidy(chain.last), together(integrand.variables)).kernel
    with suppress(Undecided):
        return chain.then("propto", kernel, chain.steps[0].reason).restated(
            chain.steps[0].reason, citing=True
        )
    return chain
