"""Jeffreys' prior: the Fisher information, checked, and its square root."""

from derive.algebra import multiply, subtract, tidy
from derive.kernel import rules, start, theorems
from derive.model import Model
from derive.model.jeffreys import curvature, summed_information
from derive.moves.chain import Section, advance, because
from derive.terms import Derivative, Draw, Event, Prob, call, events


def jeffreys(model: Model, prior: Draw) -> Section:
    variable, context = prior.variable, model.context
    draws, parts, chains = model.children(variable), [], []
    for draw in draws:
        found = curvature(draw, variable)
        assert found
        given = events(unknown for unknown in context.draws if unknown in draw.parents)
        score = Derivative(call("log", Prob((Event(draw.variable, draw.density.at),), given)), variable)
        first = start(context, score).then("eq", found.score, because("differentiate"), rules.MODEL)
        second = start(context, Derivative(score, variable)).then(
            "eq", found.second, because("differentiate"), rules.MODEL
        )
        line = subtract(multiply(found.slope, score), found.information)
        second = advance(second, "eq", line, because("in-terms-of-score"), rules.MODEL)
        information = theorems.information(
            context, variable, draw.variable, found.slope, found.information, because("score-mean")
        )
        parts.append(found)
        chains.append([first, second, information])
    root = start(context, call("sqrt", summed_information(draws, parts)), [variable])
    root = root.then("propto", tidy(prior.density.formula), because("drop-factors", unknown=variable))
    others = [u for u in model.unknowns if u is not variable and any(u in draw.parents for draw in draws)]
    return Section("jeffreys", {"unknown": variable, "chains": chains, "root": root, "others": others})
