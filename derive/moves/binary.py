"""An unknown that is 0 or 1: Bayes' theorem for two hypotheses, whatever the likelihood."""

from collections.abc import Sequence

from derive.kernel import Context, Derivation, rules, start
from derive.moves.chain import Section, because, defined
from derive.moves.finite import weighed
from derive.moves.joint import Contribution, by_bayes, combined, side_by_side
from derive.moves.names import Names
from derive.moves.posterior import Collected, Update
from derive.terms import Add, Mul, prob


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
