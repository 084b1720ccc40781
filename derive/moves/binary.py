"""An unknown that is 0 or 1: Bayes' theorem for two hypotheses, whatever the likelihood."""

from collections.abc import Sequence

from derive.algebra import tidy
from derive.catalogue import BINARY
from derive.kernel import Context, Derivation, define, rules, start, theorems
from derive.moves.chain import Section, because, defined
from derive.moves.joint import Contribution, by_bayes, combined, side_by_side
from derive.moves.names import Names
from derive.moves.posterior import Collected, Update
from derive.terms import ONE, ZERO, Add, Density, Div, Draw, Mul, Pow, base_of, minus, prob, substitute


def is_binary(prior: Draw) -> bool:
    return prior.density.law.discrete and prior.density.limits == (ZERO, ONE) and not prior.plates


def weighed(collected: Collected, names: Names) -> tuple[Section, Update]:
    """From a chain that ends in any function of the unknown."""
    chain, own = collected.chain, collected.priors[0].draw.density
    variable, context, definitions = base_of(own.at), chain.context, []
    for value in (ONE, ZERO):
        name = names.fresh(f"w_{value.value}", f"q_{value.value}")
        weight = tidy(substitute(chain.last, {variable: value}))
        definitions.append(
            define(context, name, weight, because("hypothesis", unknown=variable, value=value))
        )
        context = definitions[-1].context
    yes, no = (definition.first for definition in definitions)
    chance = names.updated(own.arguments[0] if own.law.family == BINARY.name else None, "p")
    definitions.append(define(context, chance, Div(yes, Add((yes, no))), because("share-of-one")))
    context = definitions[-1].context
    line = Mul((Pow(yes, variable), Pow(no, minus(ONE, variable))))
    finish = chain.within(context).then("eq", line, because("two-values")).restated(because("two-values"))
    density = Density(BINARY.law(BINARY.forms[0]), variable, (chance,))
    finish = finish.then("propto", density, because("divide-by-total"))
    known = theorems.distribution(finish, because("both-normalised"))
    update = Update(collected, definitions, known, (), names, own.law.family == BINARY.name)
    fields = {"chain": chain, "definitions": definitions, "finish": finish, "known": known}
    return Section("binary", fields | {"unknown": variable, "conditional": False}), update


def update_binary(
    context: Context, samples: Sequence[Contribution], prior: Contribution, names: Names
) -> tuple[Section, Update, Derivation]:
    """The section, the posterior and the evidence."""
    variable, data, parts = (
        prior.draw.variable,
        [sample.draw.variable for sample in samples],
        [*samples, prior],
    )
    product = side_by_side(parts, lambda part: part.repeated(part.formula))
    chain = by_bayes(context, [variable], data).then("eq", product, because("densities"), rules.MODEL)
    section, update = weighed(
        Collected(samples, [prior], combined([part.whole for part in parts]), chain), names
    )
    yes, no, _ = defined(update.definitions)
    summed = rules.integral_over(update.context, variable, Mul((prob(data, [variable]), prob([variable]))))
    evidence = start(update.context, prob(data)).then(
        "eq", summed, because("total-probability"), rules.marginal(variable)
    )
    return section, update, evidence.then("eq", Add((no, yes)), because("write-out"), rules.MODEL)
