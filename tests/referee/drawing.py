"""Draws a whole model, with its values, from a seed."""

import random
from dataclasses import dataclass, field

import numpy as np
import textbook
from brute_force import log_product
from notation import Factor, names, substitute
from repertoire import (
    BOUNDS,
    CANDIDATES,
    DEFINITIONS,
    KERNELS,
    LIKELY_PRIORS,
    LINKS,
    NAMED_PRIORS,
    NUMBERS,
    ODD_BOUNDS,
    OWN_LIKELIHOODS,
    OWN_PRIORS,
    PLACEHOLDERS,
    SUPPORTS,
    TRUTHS,
    UNIFORMS,
)
from textbook import ALTERNATIVES, FAMILIES, JEFFREYS, SURVIVAL


@dataclass
class Statement:
    name: str
    law: str  # As typed.
    factor: Factor
    form: str  # named, density, kernel, truncated or mixture
    family: str | None = None
    index: str | None = None
    uncensored: Factor | None = None

    def __str__(self):
        left = f"{self.name}[{self.index}]" if self.index else self.name
        return f"{left} ~ {self.law}" + (", j = 1..m" if self.index == "j" else "")


@dataclass
class Model:
    priors: list = field(default_factory=list)
    samples: list = field(default_factory=list)
    integers: set = field(default_factory=set)
    constants: dict = field(default_factory=dict)
    data: dict = field(default_factory=dict)  # With covariates.
    definition: str | None = None  # Of the name phi.
    predict: dict = field(default_factory=dict)
    cuts: dict = field(default_factory=dict)  # Where the posterior may have a spike.

    @property
    def unknowns(self):
        return [prior.name for prior in self.priors]

    @property
    def values(self):
        return self.constants | self.data

    @property
    def statements(self):
        lines = [str(statement) for statement in self.samples + self.priors]
        return [*lines, f"phi = {self.definition}"] if self.definition else lines

    def factors(self, statement):
        """One for each observation, in the unknowns alone."""
        rows = range(len(self.data[statement.name])) if statement.index else [None]
        return [statement.factor.map(lambda text, r=r: substitute(text, self.values, r)) for r in rows]

    def predicted(self):
        sample = self.samples[0]
        new = {name: [x] if sample.index else x for name, x in self.predict.items()}
        return (sample.uncensored or sample.factor).map(
            lambda text: substitute(text, self.constants | new, 0)
        )


def _plain(number):
    return int(number) if number == int(number) else float(number)


class Drawing:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.choice = self.random.choice
        self.model = Model()
        self.naming = self.choice([0, 0.5, 1])
        self.free_names = [*"abckhqrswglop", "alpha", "eta", "kappa", "nu", "rho", "tau", "xi", "omega"]
        self.truth, self.kinds = {}, {}
        self.index, self.size = None, 1

    def chance(self, p):
        return self.random.random() < p

    def named(self, number):
        if not self.chance(self.naming):
            return str(number)
        name = self.free_names.pop(0)
        self.model.constants[name] = number
        return name

    def constant(self, kind):
        return self.named(self.choice(NUMBERS[kind]))

    def fill(self, *templates, **given):
        used = set().union(*map(names, templates))
        for letter in sorted(used & set(PLACEHOLDERS)):
            given[letter] = self.constant(PLACEHOLDERS[letter])
        for letter, kind in (("Z", "positive"), ("S", "signed")):
            if letter in used and not self.index:
                given[letter] = self.constant(kind)
            elif letter in used:
                name = {"i": "z", "j": "v"}[self.index]
                self.model.data[name] = [self.choice(NUMBERS[kind]) for _ in range(self.size)]
                given[letter] = f"{name}[{self.index}]"
        return [substitute(template, given) for template in templates]

    def keywords(self, family):
        """The kind of each parameter, under one of the keywords that it may have."""
        kinds = dict(FAMILIES[family].parameters)
        if family in ALTERNATIVES and self.chance(0.45):
            keyword = self.choice(list(ALTERNATIVES[family]))
            kinds[keyword] = kinds.pop(ALTERNATIVES[family][keyword][0])
        return kinds

    def arguments(self, kinds, **given):
        return {keyword: given.get(keyword) or self.constant(kind) for keyword, kind in kinds.items()}

    def variable(self, name):
        return f"{name}[{self.index}]" if self.index and name in "xy" else name

    def law(self, name, family, arguments):
        factor = textbook.density(family, arguments, self.variable(name))
        return Statement(name, textbook.call(family, arguments), factor, "named", family)

    def by_formula(self, name, word, formula, *conditions):
        law = f"{word}({', '.join([formula, *conditions])})"
        return Statement(name, law, Factor(formula, conditions), "kernel" if word == "kernel" else "density")

    def spelled_out(self, statement):
        word = "mass" if FAMILIES[statement.family].domain == "count" else "density"
        return self.by_formula(statement.name, word, statement.factor.formula, *statement.factor.conditions)

    def mixture(self, first, second):
        w = self.constant("unit")
        formula = f"{w} * ({first.factor.formula}) + (1 - {w}) * ({second.factor.formula})"
        law = f"{w} * {first.law} + (1 - {w}) * {second.law}"
        return Statement(first.name, law, Factor(formula, first.factor.conditions), "mixture", first.family)

    # Priors

    def named_prior(self, name, kind, family):
        if family != "Uniform":
            larger = {"n": self.named(20)} if "n" in FAMILIES[family].parameters else {}
            return self.law(name, family, self.arguments(self.keywords(family), **larger))
        lower, upper = BOUNDS[kind]
        ends = self.choice([0, *lower]), self.choice([1, *upper] if kind == "unit" else upper)
        return self.law(name, family, {"lower": str(ends[0]), "upper": str(ends[1])})

    def kernel(self, name, kind, odd=0.35):
        conditions = list(SUPPORTS[kind])
        while self.chance(odd) and len(conditions) < 3:
            conditions.insert(self.random.randint(0, len(conditions)), self.choice(ODD_BOUNDS[kind]))
        return self.by_formula(name, "kernel", *self.fill(self.choice(KERNELS[kind]), *conditions, T=name))

    def prior(self, name, kind, keyword=None):
        form = self.random.choices(
            ["named", "kernel", "own", "truncated", "mixture", "spelled"], [42, 32, 8, 9, 5, 4]
        )[0]
        if form == "kernel":
            return self.kernel(name, kind)
        if form == "own":
            word = "mass" if kind == "count" else "density"
            return self.by_formula(name, word, *self.fill(*self.choice(OWN_PRIORS[kind]), T=name))
        likely = [family for family in LIKELY_PRIORS.get(keyword, []) if family in NAMED_PRIORS[kind]]
        family = self.choice(likely if likely and self.chance(0.55) else NAMED_PRIORS[kind])
        prior = self.named_prior(name, kind, family)
        if family in ("Uniform", "Pareto", "PowerFunction", "VonMises") or form == "named":
            return prior
        if form == "spelled":
            return self.spelled_out(prior)
        if form == "mixture":
            return self.mixture(prior, self.named_prior(name, kind, family))
        sides = self.choice([["lower"], ["upper"], ["lower", "upper"]])
        bounds = {side: self.named(self.choice(BOUNDS[kind][side == "upper"])) for side in sides}
        conditions = [f"{name} {'>=' if side == 'lower' else '<='} {bound}" for side, bound in bounds.items()]
        law = textbook.call("Truncated", bounds).replace("(", f"({prior.law}, ", 1)
        return Statement(name, law, prior.factor.where(*conditions), "truncated", family)

    def add_prior(self, prior, kind):
        """Records it, and picks a value of the unknown to draw the data from."""
        self.model.priors.append(prior)
        self.kinds[prior.name] = kind
        if kind == "count":
            self.model.integers.add(prior.name)
        points = np.array(TRUTHS[kind], float)
        logs = log_product(self.model.factors(prior), self.truth | {prior.name: points})
        self.truth[prior.name] = np.float64(self.pick(points, logs / 3))

    # Data

    def pick(self, points, logs):
        logs = np.where(np.isfinite(logs), logs, -np.inf)
        if logs.max() == -np.inf:
            return _plain(self.choice(points))
        return _plain(self.random.choices(points, np.exp(logs - logs.max()))[0])

    def start_sample(self, index="i", most=5):
        self.index = index if self.chance(0.8) else None
        self.size = self.random.randint(1, most) if self.index else 1

    def add_sample(self, sample, domain, reach=40):
        """Draws the data: mostly as the model would, but also all at the lowest value, or all tied."""
        sample.index, model = self.index, self.model
        factor = sample.uncensored or sample.factor
        points = CANDIDATES[domain][abs(CANDIDATES[domain]) <= reach]
        manner = self.random.choices(["drawn", "lowest", "tied", "outlying"], [72, 12, 8, 8])[0]
        drawn = []
        for row in [*range(self.size), 0]:
            known = model.values | {sample.name: ["X"] * self.size if self.index else "X"}
            at_row = factor.map(lambda text, known=known, row=row: substitute(text, known, row))
            logs = log_product([at_row], self.truth | {"X": points})
            possible = points[np.isfinite(logs)]
            if manner == "lowest" and len(possible):
                drawn.append(_plain(possible[abs(possible).argmin()]))
            elif manner == "tied" and drawn and drawn[0] in possible:
                drawn.append(drawn[0])
            else:
                drawn.append(self.pick(points, logs / 30 if manner == "outlying" else logs))
        new = drawn.pop()
        model.data[sample.name] = drawn if self.index else drawn[0]
        if not model.samples and self.chance(0.6):
            covariates = names(factor.formula + " ".join(factor.conditions)) & {"z"}
            model.predict = {sample.name: new} | {name: model.data[name][0] for name in covariates}
        model.samples.append(sample)

    # One unknown

    def link(self, name, kind, plain=0.5):
        """An expression of the given kind, and the kind of the unknown in it."""
        own = "positive" if kind == "shape" else kind
        if self.chance(plain):
            return name, own
        domain = own if self.chance(0.65) else self.choice(list(LINKS[kind]))
        return self.fill(self.choice(LINKS[kind][domain]), T=name)[0], domain

    def own_likelihood(self, name):
        kind, domain, *texts = self.choice(OWN_LIKELIHOODS)
        texts = self.fill(*texts, T=name, X=self.variable("x"))
        sample = self.by_formula("x", "mass" if domain == "count" else "density", *texts)
        if kind != "size":
            self.add_prior(self.prior(name, kind), kind)
        elif self.chance(0.6):
            self.add_prior(self.kernel(name, "count"), "count")
        else:
            self.add_prior(
                self.by_formula(name, "mass", *self.fill(*self.choice(OWN_PRIORS["count"]), T=name)), "count"
            )
        self.add_sample(sample, domain)

    def hypergeometric(self, name):
        if self.chance(0.7):
            given = {
                "population": name,
                "successes": self.named(self.choice([5, 10])),
                "draws": self.named(self.choice([4, 8])),
            }
            bound = self.choice(["T >= 15", "T > 10", "12 <= T <= 60"])
            prior = self.by_formula(name, "kernel", *self.fill(self.choice(KERNELS["count"]), bound, T=name))
        else:
            given = {"population": "20", "successes": name, "draws": self.named(self.choice([4, 8]))}
            family = self.choice(["Binomial", "BetaBinomial"])
            prior = self.law(name, family, self.arguments(self.keywords(family), n="20"))
        self.add_prior(prior, "count")
        self.add_sample(self.law("x", "Hypergeometric", given), "count")

    def uniform(self, name):
        kind, *ends = self.choice(UNIFORMS)
        arguments = dict(zip(("lower", "upper"), self.fill(*ends, T=name), strict=True))
        self.add_prior(self.prior(name, kind, "upper"), kind)
        self.add_sample(self.law("x", "Uniform", arguments), "real")

    def angle(self, name):
        """No heavy tails, under which the likelihood's waves would defeat quadrature."""
        family = self.choice(["VonMises"] * 4 + ["Normal", "flat", "flat"])
        if family == "flat":
            prior = self.by_formula(name, "kernel", "1", *self.choice([[f"-pi < {name} < pi"], []]))
        else:
            prior = self.named_prior(name, "real", family)
        self.add_prior(prior, "real")
        (loc,) = self.fill(self.choice(["T", "T", "T + C", "-T"]), T=name)
        self.add_sample(self.law("x", "VonMises", self.arguments(self.keywords("VonMises"), loc=loc)), "real")

    def altered(self, sample, arguments, kinds):
        """Now and then the sample censored, truncated, mixed or spelled out."""
        family, x = sample.family, self.variable("x")
        if family in SURVIVAL and self.chance(0.22):
            censored = self.index and self.chance(0.6)
            at = x if censored else self.named(self.choice([0.5, 1]))
            survival = substitute(SURVIVAL[family], textbook.bindings(family, arguments, at))
            if not censored:
                factor = Factor(
                    f"{sample.factor.formula} / ({survival})", (*sample.factor.conditions, f"{x} > {at}")
                )
                return Statement("x", f"Truncated({sample.law}, lower={at})", factor, "truncated", family)
            self.model.data["d"] = [self.choice([0, 1]) for _ in range(self.size)]
            factor = Factor(
                f"({sample.factor.formula})^d[i] * ({survival})^(1 - d[i])", sample.factor.conditions
            )
            return Statement(
                "x", f"Censored({sample.law}, event=d[i])", factor, "named", family, uncensored=sample.factor
            )
        if family in ("Normal", "Poisson", "Exponential", "Cauchy") and self.chance(0.06):
            return self.mixture(sample, self.law("x", family, self.arguments(kinds)))
        return self.spelled_out(sample) if self.chance(0.06) else sample

    def one_unknown(self):
        self.start_sample()
        name = self.choice(["t", "theta", "mu"])
        family = self.choice(
            [
                *FAMILIES,
                *["Normal", "Normal", "Poisson", "Binomial", "Exponential", "own", "own"] * 3,
                "Bernoulli",
                "Uniform",
                "VonMises",
            ]
        )
        if special := {
            "own": self.own_likelihood,
            "Hypergeometric": self.hypergeometric,
            "Uniform": self.uniform,
        }.get(family):
            return special(name)
        kinds = self.keywords(family)
        keyword = self.choice([keyword for keyword, kind in kinds.items() if kind != "power"])
        if (family, keyword) == ("VonMises", "loc"):
            return self.angle(name)
        argument, kind = self.link(name, kinds[keyword])
        arguments = self.arguments(kinds, **{keyword: argument})
        sample = self.law("x", family, arguments)
        if "exp" not in argument:
            sample = self.altered(sample, arguments, kinds)
        direct = argument == name and kind == kinds[keyword].replace("shape", "positive")
        unaltered = sample.law == textbook.call(family, arguments)
        if direct and unaltered and (family, keyword) in JEFFREYS and self.chance(0.15):
            factor = Factor(
                *self.fill(JEFFREYS[family, keyword], x=name), tuple(self.fill(*SUPPORTS[kind], T=name))
            )
            prior = Statement(name, "Jeffreys()", factor, "kernel")
        else:
            prior = self.prior(name, kind, keyword)
        while kind == "count" and argument != name and prior.form == "kernel":
            # Nothing would say that the unknown is an integer.
            prior = self.prior(name, kind, keyword)
        self.add_prior(prior, kind)
        return self.add_sample(sample, FAMILIES[family].domain)

    # Two unknowns. No support depends on both, and no posterior has a ridge that narrows in logarithms.

    def plain_prior(self, name, kind, *families, improper=0.3):
        if self.chance(improper):
            return self.kernel(name, kind, odd=0.1)
        return self.named_prior(name, kind, self.choice(families))

    def spread_prior(self, name, keyword):
        return self.plain_prior(
            name,
            "positive",
            *LIKELY_PRIORS.get(keyword, []) * 3,
            "Gamma",
            "InverseGamma",
            "LogNormal",
            "Lomax",
            "Uniform",
            improper=0.4,
        )

    def location_and_scale(self):
        self.start_sample(most=4)
        family = self.choice(["Normal"] * 6 + ["LogNormal", "Laplace", "Cauchy", "StudentT"])
        kinds = self.keywords(family)
        location, spread = list(kinds)[-2:]
        self.add_prior(self.spread_prior("u", spread), "positive")
        if "Normal" in family and self.chance(0.45):
            scaled = self.fill(self.choice(["T", "T / B", "B * T"]), T="u")[0]
            spikes = [self.choice(NUMBERS["real"])]
            self.add_prior(self.law("t", "Normal", {"mean": self.named(spikes[0]), spread: scaled}), "real")
        else:
            flat = self.by_formula("t", "kernel", "1")
            self.add_prior(
                flat if self.chance(0.4) else self.plain_prior("t", "real", "Normal", "Normal", "Cauchy"),
                "real",
            )
            spikes = [0] if "abs(t)" in self.model.priors[-1].law else []
        sample = self.law("x", family, self.arguments(kinds, **{location: "t", spread: "u"}))
        self.add_sample(sample, FAMILIES[family].domain, reach=5)
        seen = np.atleast_1d(self.model.data["x"])
        if family == "LogNormal":
            seen = np.log(seen)
        self.model.cuts["t"] = [seen.mean(), *spikes] if "Normal" in family else [*seen, *spikes]

    def independent(self):
        family, keyword, kind, *priors = self.choice([
            ("Poisson", "rate", "positive", "Gamma", "Gamma", "LogNormal"),
            ("Exponential", "rate", "positive", "Gamma"),
            ("Binomial", "p", "unit", "Beta"),
            ("Normal", "mean", "real", "Normal", "Normal", "StudentT"),
            ("Normal", "var", "positive", "InverseGamma"),
        ])  # fmt: skip
        for name, observed, index in (("t", "x", "i"), ("u", "y", "j")):
            self.start_sample(index, most=3)
            self.add_prior(self.plain_prior(name, kind, *priors, improper=0.2), kind)
            sample = self.law(
                observed, family, self.arguments(FAMILIES[family].parameters, **{keyword: name})
            )
            self.add_sample(sample, FAMILIES[family].domain, reach=6)
            self.model.cuts[name] = [0]

    def hierarchy(self):
        self.start_sample(most=3)
        family, keyword, kind, middle, hyper = self.choice([
            ("Normal", "mean", "real", "Normal", "mean"),
            ("Normal", "mean", "real", "Normal", "var"),
            ("Normal", "mean", "real", "Normal", self.choice(["sd", "precision"])),
            ("Poisson", "rate", "positive", "Gamma", "rate"),
            ("Exponential", "rate", "positive", self.choice(["Gamma", "Exponential"]), "rate"),
            ("Normal", "var", "positive", "InverseGamma", "scale"),
        ])  # fmt: skip
        kinds = FAMILIES[middle].parameters
        if hyper == "mean":
            self.add_prior(self.plain_prior("u", "real", "Normal", "Normal", "Cauchy", "Laplace"), "real")
            arguments = self.arguments(kinds, mean=self.fill(self.choice(["T", "C * T"]), T="u")[0])
        else:
            self.add_prior(self.spread_prior("u", hyper), "positive")
            arguments = (
                {"mean": "0", hyper: "u"} if middle == "Normal" else self.arguments(kinds, **{hyper: "u"})
            )
        self.add_prior(self.law("t", middle, arguments), kind)
        sample = self.law("x", family, self.arguments(FAMILIES[family].parameters, **{keyword: "t"}))
        self.add_sample(sample, FAMILIES[family].domain, reach=6)
        self.model.cuts = {"t": [0], "u": [0]}

    def shape_and_rate(self):
        self.start_sample(most=4)
        family = self.choice(["Gamma", "Gamma", "InverseGamma", "Weibull", "Lomax"])
        kinds = self.keywords(family)
        self.add_prior(
            self.named_prior("t", "positive", self.choice(["Gamma", "Exponential", "Uniform"])), "positive"
        )
        self.add_prior(
            self.plain_prior("u", "positive", "Gamma", "Gamma", "InverseGamma", improper=0.15), "positive"
        )
        self.add_sample(self.law("x", family, dict(zip(kinds, "tu", strict=True))), "positive", reach=6)

    def integer_and_continuous(self):
        self.start_sample(most=3)
        self.add_prior(
            self.named_prior("N", "count", self.choice(["Poisson", "Poisson", "Binomial"])), "count"
        )
        self.add_prior(self.plain_prior("t", "unit", "Beta", improper=0.15), "unit")
        self.add_sample(self.law("x", "Binomial", {"n": "N", "p": "t"}), "count")

    def binary_multiplier(self):
        self.start_sample(most=3)
        self.add_prior(self.law("u", "Bernoulli", {"p": self.constant("unit")}), "count")
        self.add_prior(
            self.plain_prior("t", "real", "Normal", "Normal", "Laplace", "StudentT", improper=0.2), "real"
        )
        mean = self.fill(self.choice(["u * t", "u * t * S", "t + C * u", "u * t + R", "u * u * t"]))[0]
        self.add_sample(
            self.law("x", "Normal", {"mean": mean, "var": self.constant("positive")}), "real", reach=5
        )
        self.model.cuts["t"] = [0]

    def define(self):
        model = self.model
        name = self.choice(model.unknowns)
        if len(model.unknowns) == 2:
            pair = not model.integers and self.chance(0.7)
            templates = ["t / u", "t - u", "t * u", "t + u"] if pair else ["T^2", "C * T + R"]
            model.cuts.setdefault("u", []).append(0)
        else:
            # Floats would lose the race between an exponential link and an exponential quantity.
            races = "exp(" in model.samples[0].law or model.samples[0].form != "named"
            templates = [
                template for template in DEFINITIONS[self.kinds[name]] if not (races and template == "exp(T)")
            ]
        self.naming /= 4
        model.definition = self.fill(self.choice(templates), T=name)[0]


def draw(seed):
    drawing = Drawing(seed)
    if drawing.chance(0.75):
        drawing.one_unknown()
    else:
        shapes = [drawing.location_and_scale, drawing.independent, drawing.hierarchy] * 2
        others = [
            drawing.location_and_scale,
            drawing.shape_and_rate,
            drawing.integer_and_continuous,
            drawing.binary_multiplier,
        ]
        drawing.choice(shapes + others)()
    if drawing.chance(0.3):
        drawing.define()
    model = drawing.model
    # A prior that was drawn again leaves its constants behind.
    used = names(" ".join(model.statements))
    model.constants = {name: value for name, value in model.constants.items() if name in used}
    return model
