"""The distribution of a new observation, after the data and before them."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from derive.algebra import factored, multiply, shortest, split, tidy
from derive.catalogue import BINARY, FAMILIES
from derive.catalogue.composite import components
from derive.kernel import Context, Derivation, Ground, TooLarge, Undecided, rules, start, theorems
from derive.moves.average import Averaged, Marginals
from derive.moves.chain import NoClosedForm, Section, advance, because, written
from derive.moves.integrate import Integrated, compact, integrate
from derive.moves.match import matches
from derive.moves.names import Names
from derive.moves.posterior import Update
from derive.moves.renew import Renewal, renew
from derive.moves.square import has_square
from derive.terms import (
    ONE,
    ZERO,
    Add,
    Density,
    Draw,
    Entrywise,
    Event,
    Integral,
    Moment,
    Mul,
    Sym,
    Term,
    base_of,
    events,
    juxtaposed,
    prob,
    range_of,
    substitute,
)


@dataclass(frozen=True)
class Prediction:
    section: Section
    # Ends in p(new | data) itself, not in something proportional to it.
    chain: Derivation
    known: Derivation | None
    # The new observation and covariates, by the names of the old.
    renewed: dict[Sym, Sym]


def _averaged(
    context: Context, new: Sequence[Sym | Event], variable: Sym, given: Sequence[Sym]
) -> Derivation:
    line = rules.integral_over(context, variable, Mul((prob(new, [variable]), prob([variable], given))))
    reason = because("average-over-posterior" if given else "average-over-prior", unknown=variable)
    return start(context, prob(new, given)).then("eq", line, reason, rules.marginal(variable))


def _families_of(context: Context, formula: Term, draw: Draw, posterior: Density) -> Iterator[Density]:
    """Candidates for the law that has this formula."""
    variable, law = draw.variable, draw.density.law
    support = rules.integral_over(context, variable, formula)
    if entries := range_of(posterior.at):
        # A law of categories or counts has one list among its parameters: try the posterior's, and its mean.
        summary = posterior.summary("mean")
        lists = [*posterior.arguments, *([Entrywise(summary.formula, entries)] if summary else [])]
        for family in FAMILIES.values():
            if family.discrete and family.ranks and family.support == FAMILIES[law.family].support:
                for values in lists:
                    yield Density(
                        family.law(family.forms[0]), variable, (*draw.density.arguments[:-1], values)
                    )
    elif law.discrete and (support.lower, support.upper) == (ZERO, ONE):
        at_one = shortest(compact(tidy(substitute(formula, {variable: ONE}))))
        yield Density(BINARY.law(BINARY.forms[0]), variable, (at_one,))
    else:
        kernel = split(formula, variable).as_exponentials()
        for match in matches(kernel, (support.lower, support.upper), law.discrete, law):
            yield match.density(shortest)


def _in_closed_form(
    integrated: Integrated, draws: Sequence[Draw], posterior: Density
) -> tuple[Derivation, Derivation | None]:
    chain = integrated.chain
    formula = compact(chain.last)
    for density in _families_of(chain.context, formula, draws[0], posterior) if len(draws) == 1 else ():
        binary = density.law.discrete and density.limits == (ZERO, ONE)
        reason = because(
            "two-values" if binary else "put-in-names" if integrated.definitions else "rearrange"
        )
        try:
            if all(map(chain.context.holds, density.conditions)):
                named = advance(chain, "eq", written(density), reason)
                named = named.then("eq", density, because("density-of", family=density.law.family))
                return named, theorems.distribution(named, because("as-above"))
        except TooLarge:
            raise
        except Undecided:
            continue
    return advance(chain, "eq", formula, because("simplify")), None


def _before_data(
    update: Update, integrated: Integrated, result: Derivation, new: list[Sym]
) -> dict[str, object]:
    """The same formula with the prior's parameters, checked afresh against the prior."""
    law, own = update.density.law, update.prior.draw.density
    match = None if own.law is law else next(matches(update.prior.whole, own.limits, law.discrete, law), None)
    if (
        update.grounds
        or not own.law.exact
        or not update.prior.draw.parents.isdisjoint(update.data)
        or (own.law is not law and (match is None or match.law is not law))
    ):
        return {"before": None}
    arguments = match.density().arguments if match else own.arguments
    introduced = [base_of(definition.first) for definition in update.definitions]
    pairs = [
        (new, old) for new, old in zip(update.density.arguments, arguments, strict=True) if new is not old
    ]
    if any(not name.free for name, _ in pairs):
        # A parameter that is a plain number has left no name in the formula.
        return {"before": None}
    values = {base_of(name): value for name, value in pairs if name in introduced}
    formula = result.last
    for definition in reversed(integrated.definitions):
        formula = substitute(formula, {base_of(definition.first): definition.last})
    chain = _averaged(result.context, new, update.variable, ())
    reason = because("same-integral")
    inner = substitute(integrated.density, values)
    if not all(map(chain.context.holds, inner.conditions)):
        return {"before": None}
    chain = chain.then("eq", tidy(substitute(formula, values)), reason, rules.MODEL, inner)
    return {"before": chain, "updated": tuple(values), "original": tuple(values.values())}


def _two_values(update: Update, known: Derivation, draw: Draw, mean: Derivation | None) -> dict[str, object]:
    """For an outcome that is 0 or 1: each probability, and the mean, which is the probability of 1."""
    context, variable, new = known.context, update.variable, draw.variable
    assert known.density
    masses = []
    for value in (ONE, ZERO):
        chance = tidy(substitute(draw.density.formula, {new: value}))
        chain = _averaged(context, [Event(new, value)], variable, update.data)
        line = rules.integral_over(context, variable, Mul((chance, prob([variable], update.data))))
        chain = chain.then("eq", line, because("mass-at", value=value), rules.MODEL)
        expectation = Moment("mean", chance, events(update.data))
        chain = chain.then("eq", expectation, because("expectation"), rules.EXPECTATION)
        mass = factored(tidy(substitute(known.density.formula, {new: value})))
        if mean and mean.first is expectation:
            chain = chain.then("eq", mass, because("posterior-mean"), mean)
        else:
            body = multiply(chance, written(update.density, variable), sink="none")
            inner = integrate(chain, body, update.density, None, rules.EXPECTATION, update.known)
            chain = chain.then(
                "eq", mass, because("same-way"), rules.EXPECTATION, update.known, inner.density
            )
        masses.append(chain)
    chain = start(context, Moment("mean", new, events(update.data)))
    line = Integral(Mul((new, prob([new], update.data))), new, ZERO, ONE, True)
    chain = chain.then("eq", line, because("expectation"), rules.EXPECTATION)
    chain = chain.then("eq", masses[0].first, because("zero-term"))
    return {"masses": masses, "own_mean": chain.then("eq", masses[0].last, because("as-above"), masses[0])}


def predictive(
    update: Update,
    draws: Sequence[Draw],
    names: Names,
    mean: Derivation | None,
    changing: Collection[Sym] = (),
    laws: Marginals | None = None,
) -> Prediction:
    """For one new observation of each of `draws`. The constants in `changing` take new values too.

    `laws` may hold marginals that shorten the way.
    """
    variable, laws = update.variable, laws or Marginals(update, update.sealed)
    renewal = renew(laws.context, draws, update.collected.variables, names, changing)
    context, fresh, new = renewal.context, renewal.draws, renewal.variables
    fields: dict[str, object] = {"draws": fresh, "new": new, "covariates": renewal.covariates}
    fields["unknown"] = update.collected.variables
    if len(update.densities) > 1 or len(variable.shape) == 2:
        stages = _in_stages(laws, renewal)
        section = Section("predictive-in-stages", fields | {"stages": stages})
        return Prediction(section, stages[-1].known, stages[-1].known, renewal.names)
    chain = _averaged(context, new, variable, update.data)
    if len(update.density.law.parts) > 1:
        integrals, chain = _by_components(chain, update, fresh, names)
        section = Section("predictive-mixture", fields | {"integrals": integrals, "chain": chain})
        return Prediction(section, chain, None, renewal.names)
    formulas = [written(draw.density, variable) for draw in fresh] + [written(update.density, variable)]
    line = rules.integral_over(context, variable, juxtaposed(formulas))
    chain = chain.then("eq", line, because("densities"), rules.MODEL, update.known)
    # α′ + x̃ in an exponent, but (x̃ − μ′)² in a square.
    factors = formulas if has_square(update.joint) else formulas[::-1]
    integrated = integrate(chain, multiply(*factors, sink="none"), update.density, names)
    chain, known = _in_closed_form(integrated, fresh, update.density)
    fields |= {"definitions": integrated.definitions, "chain": chain, "known": known, "masses": None}
    if known and known.density and known.density.limits == (ZERO, ONE) and known.density.law.discrete:
        fields |= _two_values(update, known, fresh[0], mean) if not update.density.law.parts else {}
    fields |= _before_data(update, integrated, chain, new)
    return Prediction(Section("predictive", fields), chain, known, renewal.names)


def _by_components(
    chain: Derivation, update: Update, draws: Sequence[Draw], names: Names
) -> tuple[list[Integrated], Derivation]:
    """Under a mixture, the weighted sum of what each component alone predicts."""
    variable, context, integrals = update.variable, chain.context, []
    likelihood = [written(draw.density, variable) for draw in draws]
    for _, own in components(update.density):
        formula = written(own, variable)
        first = rules.integral_over(
            context, variable, Mul((prob([d.variable for d in draws], [variable]), own))
        )
        line = rules.integral_over(context, variable, juxtaposed([*likelihood, formula]))
        one = start(context, first).then("eq", line, because("densities"), rules.MODEL)
        done = integrate(one, multiply(formula, *likelihood, sink="none"), own, names)
        integrals.append(
            replace(done, chain=advance(done.chain, "eq", compact(done.chain.last), because("simplify")))
        )
        context = done.chain.context
    weights = [weight for weight, _ in components(update.density)]
    total = Add(
        tuple(Mul((weight, done.chain.last)) for weight, done in zip(weights, integrals, strict=True))
    )
    grounds: list[Ground] = [rules.MODEL, update.known, *(done.density for done in integrals)]
    return integrals, chain.within(context).then("eq", total, because("components-above"), *grounds)


def _in_stages(laws: Marginals, renewal: Renewal) -> list[Averaged]:
    """Integrate the unknowns out one by one, naming the law each time."""
    if len(renewal.draws) > 1:
        raise NoClosedForm("several new observations share the unknowns")
    return laws.stages(renewal.context, renewal.draws[0].density, rules.MODEL)
