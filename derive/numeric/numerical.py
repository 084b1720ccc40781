"""What has no closed form, by quadrature: moments, evidence, masses, and the total of a user's density."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from flint import arb

from derive.algebra import split, tidy, with_indicator
from derive.errors import InputError
from derive.kernel import Context, between
from derive.kernel.balls import Evaluator, NoValue, Real
from derive.kernel.sampler import Sampler
from derive.model import Model
from derive.moves.formula import not_normalised
from derive.moves.match import narrowed
from derive.numeric.formulas import Formulas
from derive.numeric.quadrature import Axis, Function, Integral, integrate
from derive.numeric.values import Values
from derive.printing import source
from derive.terms import (
    INFINITY,
    MINUS_INFINITY,
    Apply,
    Density,
    Draw,
    Mass,
    Neg,
    Relation,
    Sym,
    Term,
    base_of,
    number,
)

_TOLERANCE, _CHECKED_POINTS = 1e-5, 3


class Quadrature:
    """Integrals over some variables, with everything else at the evaluator's point."""

    def __init__(self, context: Context, variables: Sequence[Sym], values: Values | Evaluator) -> None:
        self._context, self._variables, self._values = context, variables, values
        self._known = Formulas(context, values, variables)

    def _constant(self, term: Term) -> float:
        return float(self._known.fixed(term))

    def grid(self, integrand: Term, densities: Sequence[Density]) -> Integral | None:
        """Over the supports of the densities, narrowed by the integrand's indicators."""
        axes = []
        for density in densities:
            variable = base_of(density.at)
            limits = narrowed(self._context, density.limits, split(integrand, variable)) or density.limits
            ends = [
                end if end.free.isdisjoint(self._variables) else wide
                for end, wide in zip(limits, (MINUS_INFINITY, INFINITY), strict=True)
            ]
            lower, upper = (float(self._constant(end)) for end in ends)
            axes.append(Axis(lower, upper, density.law.discrete))
        try:
            integrand = self._values.pooled(integrand) if isinstance(self._values, Values) else integrand
            logarithm = self._known.pointwise(integrand, self._variables, log=True)
        except NoValue:
            return None
        return integrate(logarithm, axes, self._known.hints, self._known.work(integrand))

    def on(self, grid: Integral, term: Term) -> Function:
        return self._known.pointwise(term, self._variables)


def mass(evaluator: Evaluator, term: Mass) -> Real:
    """The estimate is given as an exact ball, so it is no certificate."""
    density = term.density
    ends = [Relation(term.lower, "<=", density.at), Relation(density.at, "<=", term.upper)]
    inside = tuple(end for end in ends if {INFINITY, MINUS_INFINITY}.isdisjoint(end.children))
    grid = Quadrature(Context(), [base_of(density.at)], evaluator).grid(
        with_indicator(density.formula, inside), [density]
    )
    if grid is None:
        raise InputError(f"the mass of an interval under {density.law.family} could not be computed")
    return arb(grid.log_total).exp()


def check_total(model: Model, draw: Draw) -> bool:
    """Refuse a user's density that does not add up to one. True if it did wherever it was tried."""
    context, density = model.context.forget(draw.variable), draw.density.moved(draw.variable)
    context = context.assume(*(fact for fact in density.support if draw.variable not in fact.free))
    integrand = with_indicator(tidy(density.formula), density.support)
    if any(symbol.shape for symbol in integrand.free) or any(
        isinstance(part, Apply) for part in integrand.walk()
    ):
        return False
    seen, agreed = set(), 0
    for point in Sampler(context, density.arguments).points(4 * _CHECKED_POINTS):
        place = ", ".join(f"{source(entry)} = {Evaluator(point)(entry)}" for entry in density.arguments)
        if place in seen or agreed == _CHECKED_POINTS:
            continue
        seen.add(place)
        quadrature = Quadrature(replace(context, sizes={}), [draw.variable], Evaluator(point))
        grid, where = quadrature.grid(integrand, [density]), f" (at {place})" if place else ""
        if grid and abs(grid.log_total) > _TOLERANCE:
            raise not_normalised(model, draw, f"{np.exp(grid.log_total):.6g}{where}")
        # Where the whole does not settle, a part may already be too much.
        for reach in () if grid else map(number, (10, 10**3, 10**12)):
            window = between(Neg(reach), draw.variable, reach, strict=False)
            part = quadrature.grid(with_indicator(integrand, window), [density])
            if part and part.log_total > _TOLERANCE:
                raise not_normalised(model, draw, f"more than {np.exp(min(part.log_total, 700)):.3g}{where}")
        agreed += grid is not None
    return agreed > 0
