"""The marginal likelihood: the posterior's algebra again, this time keeping every constant."""

from contextlib import suppress
from dataclasses import replace

from derive.algebra import exponential, multiply
from derive.kernel import Derivation, Undecided, elimination, rules, start
from derive.moves.chain import Section, advance, because
from derive.moves.eliminate import Conditional, integrate_out
from derive.moves.finite import is_tabled
from derive.moves.integrate import by_kernel, compact
from derive.moves.joint import is_upstream, side_by_side
from derive.moves.planner import Elimination, by_statements
from derive.moves.posterior import Update
from derive.moves.residue import left_over, rescaling
from derive.terms import Mul, Prob, prob, rewrite


def _simplified(chain: Derivation) -> Derivation:
    result = compact(chain.last)
    with suppress(Undecided):
        if result.nodes < chain.last.nodes - 2:
            return advance(chain, "eq", result, because("simplify"))
    return chain


def of_elimination(done: Elimination) -> Section:
    """What the last integral of each connected set of unknowns leaves."""
    chain = elimination.density_of_the_rest(done.state, because("all-integrated"))
    if any(isinstance(part, Prob) for part in chain.last.walk()):
        # The density of data that involve no unknown.
        line = rewrite(chain.last, lambda part: rules.MODEL.apply(chain.context, part))
        chain = chain.then("eq", line, because("densities"), rules.MODEL)
    integrals = [step for step in done.steps if not step.neighbours]
    return Section("evidence", {"chain": _simplified(chain), "integrals": integrals})


def evidence(update: Update) -> Section:
    """For one unknown, whose law is known."""
    prior = update.prior.draw
    if not (prior.plates or is_tabled(prior) or is_upstream(update.context, [prior.variable], update.data)):
        return Section("evidence", {"chain": _simplified(_as_integral(update)), "integrals": []})
    opening = by_statements(update.context, [update.variable], update.data)
    samples = [part for part in update.samples if update.variable in part.draw.parents]
    found = Conditional(replace(update.collected, samples=samples), None, update)
    step = integrate_out(elimination.factorised(opening), found, update.names)
    return of_elimination(Elimination(opening, [step], step.state, []))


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
