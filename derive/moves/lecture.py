"""Chooses the moves that a model calls for, and runs them in order."""

from contextlib import suppress
from dataclasses import replace

from derive.catalogue.composite import is_formula
from derive.kernel import Context, Ground, Scope, TooLarge, Undecided, rules
from derive.kernel.existence import NOT_KNOWN, Existence, is_normalised, kernel_of, product_of
from derive.kernel.scope import Values
from derive.model import Model
from derive.moves.apart import update_apart
from derive.moves.average import average
from derive.moves.binary import is_binary, update_binary
from derive.moves.chain import NoClosedForm, Section, defined, named_density
from derive.moves.conditional import add_conditionals
from derive.moves.consequences import Wishes, add_consequences, add_summaries
from derive.moves.construct import Constructed, construct
from derive.moves.document import Document, opening
from derive.moves.formula import own_update
from derive.moves.joint import by_bayes, contribution
from derive.moves.mixture import update_mixture
from derive.moves.names import Names
from derive.moves.outside import by_its_tail, not_conjugate
from derive.moves.pair import collect_all, in_order, update_pair
from derive.moves.posterior import Collected, collect, recognise
from derive.moves.propriety import propriety_section, settled
from derive.moves.requests import add_function
from derive.terms import Draw, base_of


def lecture(model: Model, wishes: Wishes) -> Document:
    document, names = opening(model), Names(model.names)
    if wishes.conditionals:
        document.only_conditionals = True
        add_conditionals(document, wishes.conditionals, names)
    elif len(model.priors) == 1:
        _one_unknown(document, model.context, model.priors[0], names)
    else:
        _several_unknowns(document, names)
    if document.update:
        add_summaries(document, document.update)
    if not document.proper_prior:
        _add_propriety(document)
    if document.update and not wishes.conditionals:
        add_consequences(document, document.update, wishes)
    elif document.verdict != "improper":
        for new, value in wishes.functions:
            add_function(document, new, value, wishes.values)
    return document


def _add_propriety(document: Document) -> None:
    """Whether the posterior of all the unknowns is a distribution, which the prior does not promise."""
    model, whole = document.model, not document.only_conditionals
    if whole and document.update:
        document.propriety = is_normalised(document.update.known)
        return
    document.propriety = document.existence if whole else None
    if document.propriety is None:
        document.propriety = settled(product_of(Scope(model.context), model.unknowns))
    document.sections.append(propriety_section(document.propriety, model))


def existence_at(document: Document, values: Values) -> tuple[Existence, Existence]:
    """At values: whether the law that was derived is a distribution, and whether the joint posterior is."""
    model, update, collected = document.model, document.update, document.collected
    own = is_normalised(update.known, values) if update else document.existence or NOT_KNOWN
    if own.finite is not False and collected and not (update and own.finite):
        with suppress(Undecided):
            own = settled(kernel_of(collected.chain, values))
    whole = own
    if document.only_conditionals or not (collected and len(collected.variables) == len(model.unknowns)):
        whole = document.propriety or NOT_KNOWN
        unknowns = values.fixed.intersection(model.unknowns)
        if whole.finite is None and not unknowns and not (document.proper_prior and collected):
            whole = (
                own
                if own.finite and not document.only_conditionals
                else settled(product_of(Scope(model.context, values), model.unknowns))
            )
    return (own if collected else whole), whole


def _one_unknown(document: Document, context: Context, prior: Draw, names: Names, *grounds: Ground) -> None:
    model, variable = document.model, prior.variable
    samples, own = [contribution(draw, variable) for draw in model.samples], contribution(prior, variable)
    binary = is_binary(prior)
    if (binary or len(prior.density.law.parts) > 1) and not grounds:
        with document.attempting("posterior"):
            move = update_binary if binary else update_mixture
            section, document.update, document.evidence = move(context, samples, own, names)
            document.sections.append(section)
            document.collected = document.update.collected
            return
    with document.attempting("posterior"):
        document.collected = collect(by_bayes(context, [variable], model.data), samples, own, *grounds)
        if found := recognise(document.collected, names):
            document.sections.append(found[0])
            document.update = replace(found[1], grounds=grounds)
        _beyond_families(document, document.collected, names)


def _beyond_families(document: Document, collected: Collected, names: Names) -> None:
    """The user's own family, or a proof that there is no posterior or no conjugacy."""
    update = document.update
    fields = {"chain": collected.chain, "unknown": collected.variables}
    if not (update or document.proper_prior):
        document.existence = settled(kernel_of(collected.chain))
        if document.existence.finite is False:
            document.sections.append(Section("kernel-only", fields))
            return
    if all(is_formula(prior.draw.density.law) for prior in collected.priors):
        with suppress(Undecided):
            context = update.context if update else collected.chain.context
            document.own = own_update(collected, context, names)
            document.sections.append(document.own.section.having(**fields, named=update is not None))
    if update or document.own:
        return
    for move in (not_conjugate, by_its_tail):
        try:
            section, document.outside = move(collected)
        except TooLarge:
            break
        except Undecided:
            continue
        document.sections.append(section.having(suggested=_suggestion(document.model)))
        return
    document.sections.append(Section("unmatched", fields | {"proper": document.proper_prior}))


def _suggestion(model: Model) -> Constructed | None:
    """The family that is conjugate to the likelihood, if there is one."""
    try:
        found = construct(model)
    except Undecided:
        return None
    return found if found.kernel and found.proper is not False else None


def _several_unknowns(document: Document, names: Names) -> None:
    model, unknowns = document.model, set(document.model.unknowns)
    in_data = [draw for draw in model.priors if any(draw.variable in x.parents for x in model.samples)]
    independent = all(draw.parents.isdisjoint(unknowns) for draw in model.priors)
    if independent and all(len(sample.parents & unknowns) == 1 for sample in model.samples):
        with document.attempting("posterior"):
            sections, document.update = update_apart(model, names)
            document.sections += sections
            document.collected = document.update.collected
            return
    if not any(draw.plates for draw in model.priors):
        if len(unknowns) == 2 and len(in_data) == 1 and _predict_then_update(document, in_data[0], names):
            return
        if len(unknowns) in (2, len(in_data)):
            _jointly(document, names, pair=len(in_data) == 2)
    if not (document.update or document.own or document.verdict == "improper"):
        add_conditionals(document, model.unknowns, names)


def _jointly(document: Document, names: Names, pair: bool) -> None:
    model = document.model
    priors = in_order(model.priors)
    with document.attempting("posterior"):
        chain = by_bayes(model.context, [draw.variable for draw in priors], model.data)
        document.collected = collect_all(chain, model.samples, priors)
        with suppress(NoClosedForm), names.trying():
            if pair:
                section, document.update = update_pair(document.collected, names)
                document.sections.append(section)
        _beyond_families(document, document.collected, names)


def _predict_then_update(document: Document, state: Draw, names: Names) -> bool:
    """Where one unknown only feeds the other's prior, integrate it out and update the other."""
    model = document.model
    earlier = next(draw for draw in model.priors if draw is not state)
    try:
        predicted = average(model.context, state.density, earlier.density, (), names, rules.MODEL)
        context, definitions, known = named_density(predicted.known, names, earlier.density)
    except NoClosedForm:
        return False
    assert known.density
    trial = Document(model)
    # The update holds whatever the predicted parameters are.
    context = context.sealing(map(base_of, defined(definitions)), known.density.conditions)
    _one_unknown(trial, context, replace(state, density=known.density), names, known)
    if trial.update is None:
        return False
    fields = {"stage": predicted, "definitions": definitions, "known": known, "unknown": earlier.variable}
    document.sections += [Section("predict-step", fields), *trial.sections]
    document.collected, document.update = trial.collected, trial.update
    return True
