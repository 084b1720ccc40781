"""The sections that follow a posterior: marginals and moments, the evidence, predictives, and claims."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from derive.kernel.scope import Values
from derive.moves.average import average
from derive.moves.chain import Section
from derive.moves.conditional import conditional
from derive.moves.document import Document
from derive.moves.evidence import evidence
from derive.moves.gain import gain_form, linear_in_the_other
from derive.moves.posterior import Update
from derive.moves.predictive import predictive
from derive.moves.requests import add_function
from derive.moves.sample_mean import sample_mean
from derive.moves.shrinkage import shrinkage
from derive.moves.summaries import summarise
from derive.terms import Draw, Sym, Term, base_of

# Of a long list of statements, the first few show how a prediction goes; `predict` asks for any other.
_MOST_PREDICTED = 4


@dataclass(frozen=True)
class Wishes:
    # One predictive of these samples together, with new values for the constants in `changing`.
    predicted: Sequence[Draw] = ()
    changing: Collection[Sym] = ()
    # Only the full conditionals of these unknowns.
    conditionals: Sequence[Sym] = ()
    # Functions of the unknown whose posteriors are wanted too.
    functions: Sequence[tuple[Sym, Term]] = ()
    # What was set. It chooses among the cases of a derivation, each of which holds for all values.
    values: Values | None = None


def add_summaries(document: Document, update: Update) -> None:
    for factor, density in zip(update.factors, update.densities, strict=True):
        if factor.first.free - {base_of(density.at)} <= {*update.data, *update.context.sizes}:
            document.marginals[base_of(density.at)] = factor
    if update.variable not in document.marginals:
        with document.attempting("marginal"):
            inner, outer = update.densities
            stage = average(update.sealed, inner, outer, update.data, update.names, *update.factors)
            document.marginals = {update.variable: stage.known, **document.marginals}
            document.sections.append(Section("marginal", {"stage": stage, "unknown": update.variable}))
    with document.attempting("gain"):
        if section := gain_form(update):
            document.sections.append(section)
    for variable in document.model.unknowns if update.grounds else ():
        with document.attempting("marginal"):
            if variable not in document.marginals:
                _smoothing(document, update, variable)
    for variable, known in document.marginals.items():
        with document.attempting("summaries"):
            sealed = update.sealed if known in update.factors else known.context
            document.summaries[variable] = summarise(
                known,
                sealed,
                brief=len(update.densities) > 1 or variable is not update.variable,
            )
    if any(document.summaries.values()):
        document.sections.append(Section("summaries", {"summaries": document.summaries}))


def _smoothing(document: Document, update: Update, variable: Sym) -> None:
    """The posterior of an unknown that was integrated out, from its law given the other."""
    section, _, given = conditional(document.model, variable, update.names, update.context)
    if given:
        gain, linear = linear_in_the_other(given)
        assert linear.density
        context = linear.context.sealing([base_of(gain.first)], ())
        stage = average(
            context, linear.density, update.density, update.data, given.names, linear, update.known
        )
        document.marginals[variable] = stage.known
        fields = {
            "stage": stage,
            "unknown": variable,
            "other": update.variable,
            "gain": gain,
            "linear": linear,
        }
        document.sections += [section, Section("smoothing", fields)]


def add_consequences(document: Document, update: Update, wishes: Wishes) -> None:
    model, sections = document.model, document.sections
    summary = document.summaries.get(update.variable, {}).get("mean")
    mean = summary.result if summary else None
    with document.attempting("shrinkage"):
        if mean and (section := shrinkage(update, mean)):
            sections.append(section)
    for new, value in wishes.functions:
        add_function(document, new, value, wishes.values)
    if all(draw.density.law.exact for draw in model.priors):
        with document.attempting("evidence"):
            document.evidence = document.evidence or evidence(update)
            sections.append(Section("evidence", {"chain": document.evidence}))
    if any(prior.draw.plates for prior in update.collected.priors):
        return
    for draws in (
        [wishes.predicted] if wishes.predicted else [[draw] for draw in model.samples[:_MOST_PREDICTED]]
    ):
        with document.attempting("predictive"):
            document.predictions.append(predictive(update, draws, update.names, mean, wishes.changing))
            sections.append(document.predictions[-1].section)
    names = update.names
    for sample in update.samples if len(update.densities) == 1 and update.collected.limits else ():
        with document.attempting("sample-mean"):
            if section := sample_mean(update, sample, names):
                sections.append(section)
