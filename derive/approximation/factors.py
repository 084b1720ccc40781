"""The derivation of a mean-field approximation: each factor's update, and the evidence lower bound."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

from derive import terms
from derive.algebra import Split, add, apart, as_product, key, negate, product_of, tidy, total
from derive.approximation.logs import inside, log_terms, side_by_side, spelled_out, summed
from derive.catalogue import letters_of
from derive.errors import InputError
from derive.kernel import Context, Derivation, Ground, Undecided, define, rules, start
from derive.kernel.averages import AVERAGE, Averages, NoMean
from derive.model import Model
from derive.moves.chain import Section, advance, because, gather_if_matrix, own_split, provided
from derive.moves.conditional import conditional
from derive.moves.match import general, matches
from derive.moves.names import Names
from derive.moves.posterior import Collected, Update
from derive.printing import source
from derive.terms import (
    ONE,
    Component,
    Density,
    Draw,
    E,
    Entrywise,
    Expected,
    Indexed,
    Range,
    Sym,
    Term,
    base_of,
    call,
    joined,
    range_of,
    substitute,
)
from derive.terms.names import read_name


@dataclass(frozen=True)
class Factor:
    draw: Draw
    # With a name for each parameter.
    density: Density
    # Each parameter in terms of the other factors' parameters, and of its own that come before it.
    definitions: list[Derivation]
    # The full conditional, which is in the same family.
    conditional: Update


@dataclass(frozen=True)
class MeanField:
    factors: list[Factor]
    bound: Term
    context: Context
    sections: list[Section]


class _Unevaluated(Averages):
    """Stops where linearity and independence do, for the line that shows their work."""

    def __init__(self, context: Context, laws: Sequence[Density]) -> None:
        super().__init__(context, laws)
        self._all = laws

    def statistic(self, term: Term) -> Term:
        return _expected(term, self._all)


def _expected(term: Term, laws: Sequence[Density]) -> Term:
    used = tuple(law for law in laws if base_of(law.at) in term.free)
    return Expected(term, used) if used else term


def _refusal(variable: Sym, cause: str) -> InputError:
    return InputError(
        f"mean-field updates need a conditionally conjugate model, and for {source(variable)} {cause}; "
        "try --method mcmc"
    )


def _obstacle(collected: Collected) -> InputError:
    """Names what the prior's family cannot absorb."""
    (variable,), own, context = collected.variables, collected.priors[0].draw.density, collected.chain.context

    def terms(kernel: Split) -> dict[Hashable, Term]:
        parts = log_terms(replace(kernel, plates=()).smooth, context)
        return {key(product_of(apart(as_product(part), variable)[1])): part for part in parts}

    held = terms(own_split(own))
    found = [term for name, term in terms(collected.joint).items() if name not in held] or held.values()
    worst = max(found, key=lambda term: sum(variable in part.free for part in term.walk()), default=None)
    if worst is None or collected.joint.bounds:
        return _refusal(variable, "the full conditional is no known family")
    return _refusal(
        variable, f"the term {source(worst)} keeps the log full conditional out of every known family"
    )


def _named_law(model: Model, draw: Draw, update: Update, names: Names) -> Density:
    """a′ after a prior's own a. For a number, or a constant that priors share, α with the unknown below."""
    law, stem = update.density.law, read_name(draw.variable.name)
    earlier = dict(zip(draw.density.law.keywords, draw.density.arguments, strict=True))
    shared = frozenset(model.unknowns).union(*(other.parents for other in model.priors if other is not draw))
    found = []
    for keyword, letter, holder in zip(
        law.keywords, letters_of(law), general(law, draw.density.at).arguments, strict=True
    ):
        own, usual = earlier.get(keyword), read_name(letter)
        usual = read_name("m") if usual.stem == "mu" else usual
        if isinstance(own, Sym | Indexed) and base_of(own) not in shared:
            found.append(names.updated(own, letter, holder.shape))
        elif len(model.priors) == 1 or draw.index:
            found.append(names.updated(None, str(usual), holder.shape))
        else:
            below = replace(usual, subscripts=(stem.stem, *stem.subscripts))
            found.append(names.fresh(str(below), shape=holder.shape))
    return Density(law, draw.density.at, tuple(Indexed(s, draw.index) if draw.index else s for s in found))


def _under(context: Context, laws: Sequence[Density]) -> Context:
    """Where the parameters of these laws are any legal values."""
    return context.assume(*(tidy(condition) for law in laws for condition in law.conditions))


def _plated(term: Term, plates: tuple[Range, ...]) -> Term:
    return terms.over("sum", term, plates)


def _update(
    model: Model, draw: Draw, update: Update, laws: Sequence[Density]
) -> tuple[list[Derivation], Section]:
    variable, joint, given = draw.variable, update.joint, update.collected.chain
    own = next(law for law in laws if base_of(law.at) is variable)
    others = [law for law in laws if law is not own]
    context = _under(inside(model), others)
    body = side_by_side(log_terms(replace(joint, plates=()).smooth, context))
    logged = start(given.context, call("log", given.first), [variable]).then(
        "const",
        _plated(body, joint.plates),
        because("log-likelihood"),
        rules.full_conditional(variable),
        rules.MODEL,
    )
    chain = start(context, _expected(logged.last, others), [variable])
    value = tidy(Averages(context, others).mean(body))
    if isinstance(chain.first, Expected):
        line = _plated(tidy(_Unevaluated(context, others).mean(body)), joint.plates)
        chain = advance(chain, "eq", line, because("linearity"), AVERAGE)
        chain = advance(chain, "eq", _plated(value, joint.plates), because("factor-moments"), AVERAGE)
    kernel = Split(variable, ONE, ((E, value),), plates=joint.plates)
    match = next(
        (m for m in matches(kernel, own.limits, own.law.discrete, own.law) if m.law is own.law), None
    )
    if match is None:
        raise Undecided("the averaged kernel has left the family")
    entries, places = {}, {}
    for keyword, holder, name in zip(own.law.keywords, match.general.arguments, own.arguments, strict=True):
        over = range_of(name) or draw.plate
        symbol = base_of(holder.body if isinstance(holder, Entrywise) else holder)
        entries[symbol] = Component(name, over.index) if over and range_of(name) else name
        places[symbol] = base_of(name), over, keyword
    definitions = []
    for symbol, solution in match.solutions:
        name, over, keyword = places[symbol]
        value = gather_if_matrix(tidy(substitute(solution, entries)))
        reason = because("parameter", parameter=keyword)
        definitions.append(define(context, name, Entrywise(value, over) if over else value, reason))
        context = definitions[-1].context
    context, provisos = provided(context, own.conditions)
    reason = because("log-kernel-of", family=own.law.family)
    finish = chain.within(context).then("const", summed(call("log", own), draw), reason)
    fields = {
        "unknown": variable,
        "conditional": given,
        "logged": logged,
        "chain": finish,
        "averaged": isinstance(chain.first, Expected),
        "definitions": definitions,
        "provisos": provisos,
    }
    return definitions, Section("variational-factor", fields)


def _mean_log(context: Context, draw: Draw, laws: Sequence[Density]) -> Derivation:
    """The mean of one statement's log density."""
    first = summed(call("log", draw.density), draw)
    parts = log_terms(spelled_out(draw.density), context)
    expanded = add(*(total(p, draw.index, draw.size) if draw.index and draw.size else p for p in parts))
    lemma: Ground = start(context, first).then("eq", expanded, because("definition"))
    value = tidy(Averages(context, laws).mean(expanded))
    return start(context, _expected(first, laws)).then("eq", value, because("mean-of-log"), lemma, AVERAGE)


def mean_field(model: Model, names: Names) -> MeanField:
    conditionals = []
    for draw in model.priors:
        _, collected, update = conditional(model, draw.variable, names.branch())
        if update is None:
            raise _obstacle(collected)
        if collected.joint.bounds or update.density.law.parts:
            raise _refusal(draw.variable, "the full conditional is cut off, so its moments are in no record")
        conditionals.append(update)
    laws = [
        _named_law(model, draw, update, names)
        for draw, update in zip(model.priors, conditionals, strict=True)
    ]
    context, factors, sections = _under(inside(model), laws), [], []
    approximate = [replace(draw, density=law) for draw, law in zip(model.priors, laws, strict=True)]
    try:
        for draw, update, law in zip(model.priors, conditionals, laws, strict=True):
            definitions, section = _update(model, draw, update, laws)
            factors.append(Factor(draw, law, definitions, update))
            sections.append(section)
        gains = [_mean_log(context, draw, laws) for draw in (*model.samples, *model.priors)]
        losses = [_mean_log(context, draw, laws) for draw in approximate]
    except NoMean as gap:
        law = next(law for law in laws if base_of(law.at) in gap.term.free)
        cause = f"the mean of the term {source(gap.term)} under a {law.law.family} factor is not known"
        raise _refusal(base_of(law.at), cause) from None
    bound = joined([*(chain.last for chain in gains), *(negate(chain.last) for chain in losses)])
    fields = {
        "gains": gains,
        "coupled": any(section.fields["averaged"] for section in sections),
        "losses": losses,
        "exact": all(draw.density.law.exact for draw in model.priors),
    }
    opening = Section("variational", {"unknown": list(model.unknowns), "factors": approximate})
    return MeanField(factors, bound, context, [opening, *sections, Section("variational-bound", fields)])
