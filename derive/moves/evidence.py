"""The marginal likelihood: the posterior's algebra again, this time keeping every constant."""

from derive.algebra import beside, divide, exponential, multiply, split, subtract, tidy, total_over
from derive.kernel import Derivation, rules, start
from derive.moves.chain import advance, because, own_split, written
from derive.moves.integrate import by_kernel, compact, left_over, rescaling
from derive.moves.joint import side_by_side
from derive.moves.posterior import Update
from derive.moves.square import exponent_of, has_square
from derive.terms import ONE, ZERO, Div, Mul, Term, prob, repeated, substitute


def evidence(update: Update) -> Derivation:
    simple = len(update.densities) == 1 and not update.prior.draw.plates and not update.grounds
    chain = _as_integral(update) if simple else _as_ratio(update)
    result = compact(chain.last)
    return advance(chain, "eq", result, because("simplify")) if result.nodes < chain.last.nodes - 2 else chain


def _as_integral(update: Update) -> Derivation:
    variable, context = update.variable, update.context
    chain = start(context, prob(update.data))
    joint = Mul((prob(update.data, [variable]), prob([variable])))
    line = rules.integral_over(context, variable, joint)
    chain = chain.then("eq", line, because("total-probability"), rules.marginal(variable))
    densities = side_by_side([*update.samples, update.prior], lambda part: part.repeated(part.formula))
    chain = chain.then(
        "eq", rules.integral_over(context, variable, densities), because("densities"), rules.MODEL
    )
    extra = exponential(left_over(update.joint, update.density)), rescaling(update.joint, update.density)
    return by_kernel(
        chain, multiply(update.joint.constant, *extra, sink="all"), update.density, "keep-constants"
    )


def _as_ratio(update: Update) -> Derivation:
    """Bayes' theorem, solved for its denominator."""
    variables, context, data = update.collected.variables, update.context, update.data
    likelihood = rules.conditional(context, prob(data).of, prob(variables).of)
    chain = start(context, prob(data))
    line: Term = Div(Mul((likelihood, prob(variables))), update.known.first)
    chain = chain.then(
        "eq", line, because("bayes-rearranged"), rules.bayes(*data), rules.MODEL, *update.grounds
    )
    pairs = zip(update.densities, update.collected.priors, strict=True)
    posterior = split(
        beside(*(repeated(written(density), prior.draw) for density, prior in pairs)), update.joint.variable
    )
    constant = update.joint.constant
    if len(variables) == 1 and has_square(update.joint):
        exponent = left_over(update.joint, update.density)
        constant = multiply(constant, exponential(total_over(exponent, update.joint.plates)), sink="all")
    elif all(has_square(own_split(density)) for density in update.densities):
        # Both exponents are quadratic in every unknown, so they differ by what they are at zero.
        gap = subtract(exponent_of(update.joint), exponent_of(posterior))
        constant = multiply(
            constant, exponential(tidy(substitute(gap, dict.fromkeys(variables, ZERO)))), sink="all"
        )
    line = Mul((constant, divide(ONE, posterior.constant, sink="all")))
    return chain.then("eq", line, because("kernels-cancel"), rules.MODEL, update.known, *update.grounds)
