"""The law in numbers of a density, or of a formula, at the user's numbers."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from derive.algebra import split
from derive.kernel import Context
from derive.kernel.balls import NoValue
from derive.moves.chain import written
from derive.moves.match import narrowed
from derive.numeric.formulas import Formulas
from derive.numeric.law import NumericLaw
from derive.numeric.laws import has_numbers, law_of
from derive.numeric.quadrature import Axis
from derive.numeric.tabulated import Tabulated
from derive.numeric.values import Values
from derive.terms import Density, Sym, Term, base_of


def range_of_density(known: Formulas, density: Density, ends: Sequence[Term] = ()) -> Axis:
    """An end that depends on an unknown bounds nothing."""
    values = [-np.inf, np.inf]
    for side, end in enumerate(ends or density.limits):
        with suppress(NoValue):
            if end.free.isdisjoint(known.moving):
                values[side] = float(known.fixed(end))
    return Axis(values[0], values[1], density.law.discrete)


def law_of_formula(
    formula: Term, density: Density, context: Context, values: Values, normalised: bool = False
) -> Tabulated:
    """`density` gives the variable and its range."""
    variable = base_of(density.at)
    known = Formulas(context, values, [variable])
    formula = context.unsealed().unfold(formula)
    kernel = split(formula, variable)
    pieces = [range_of_density(known, density, narrowed(context, density.limits, kernel) or ())]
    integrand = values.pooled(formula if normalised else kernel.kernel)
    logarithm = known.pointwise(integrand, [variable], log=True)
    return Tabulated(logarithm, pieces, lambda _: pieces, known.hints, known.work(integrand), normalised)


def law_at(density: Density, context: Context, values: Values) -> NumericLaw:
    """Of one number. Raises `NoValue` unless the density's parameters have values, and legal ones."""
    if not isinstance(density.at, Sym) or density.at.shape:
        raise NoValue
    if not has_numbers(density.law):
        return law_of_formula(written(density, density.at), density, context, values)
    known = Formulas(context, values, [])
    # Floats cannot show an equality, such as that derived weights add up to one.
    if not all(np.all(known.fixed(c)) for c in density.conditions if c.sign != "="):
        raise NoValue
    return law_of(density.law, list(map(known.fixed, density.arguments)))
