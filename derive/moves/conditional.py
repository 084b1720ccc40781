"""Full conditionals, one at a time or as a Gibbs sampler."""

from collections.abc import Sequence
from contextlib import suppress

from derive.kernel import Context, Undecided
from derive.kernel.existence import kernel_of
from derive.model import Model
from derive.moves.binary import is_binary, weighed
from derive.moves.chain import Section
from derive.moves.document import Document
from derive.moves.joint import contribution, given_the_rest
from derive.moves.names import Names
from derive.moves.posterior import Collected, Update, collect, recognise
from derive.moves.propriety import settled
from derive.terms import Sym


def conditional(
    model: Model, variable: Sym, names: Names, context: Context | None = None
) -> tuple[Section, Collected, Update | None]:
    """The law of one unknown given everything else."""
    own, children = next(draw for draw in model.priors if draw.variable is variable), model.children(variable)
    chain = given_the_rest(context or model.context, variable, [*children, own])
    collected = collect(
        chain, [contribution(draw, variable) for draw in children], contribution(own, variable)
    )
    if is_binary(own):
        with suppress(Undecided), names.trying():
            section, found = weighed(collected, names)
            return section.having(conditional=True), collected, found
    unnamed = Section("conditional", {"chain": collected.chain, "unknown": variable, "known": None})
    section, update = recognise(collected, names, "conditional") or (unnamed, None)
    return section, collected, update


def add_conditionals(document: Document, variables: Sequence[Sym], names: Names) -> None:
    model = document.model
    for variable in variables:
        with document.attempting("posterior"):
            section, collected, update = conditional(model, variable, names)
            document.sections.append(section)
            document.conditionals[variable] = update
            names = update.names if update else names
            if len(variables) == 1:
                document.collected, document.update = collected, update
                if not (update or document.proper_prior):
                    document.existence = settled(kernel_of(collected.chain))
    if len(variables) > 1:
        laws = [update.factors[0] for update in document.conditionals.values() if update]
        unnamed = [variable for variable in variables if not document.conditionals.get(variable)]
        document.sections.append(
            Section("gibbs", {"laws": laws, "unnamed": unnamed, "proper": document.proper_prior})
        )
