"""The scalar families, as formulas in x."""

from typing import NamedTuple

from notation import Factor, Unreadable, substitute


class Family(NamedTuple):
    parameters: dict  # The kind of each: real, positive, unit, count, or shape, which is positive too.
    density: Factor
    domain: str  # The kind of x.


def _family(parameters, formula, domain, *conditions):
    support = {"real": (), "positive": ("x > 0",), "unit": ("0 < x < 1",), "count": ("x >= 0",)}[domain]
    return Family(
        dict(p.split(":") for p in parameters.split()), Factor(formula, conditions or support), domain
    )


# fmt: off
FAMILIES = {
    "Bernoulli": _family("p:unit", "p^x * (1 - p)^(1 - x)", "count", "0 <= x <= 1"),
    "Binomial": _family("n:count p:unit", "binomial(n, x) * p^x * (1 - p)^(n - x)", "count", "0 <= x <= n"),
    "Poisson": _family("rate:positive", "rate^x * exp(-rate) / factorial(x)", "count"),
    "Geometric": _family("p:unit", "p * (1 - p)^x", "count"),
    "NegativeBinomial": _family("r:shape p:unit", "gamma(x + r) / (gamma(r) * factorial(x)) * p^r * (1 - p)^x", "count"),
    "BetaBinomial": _family("n:count alpha:shape beta:shape", "binomial(n, x) * beta(x + alpha, n - x + beta) / beta(alpha, beta)", "count", "0 <= x <= n"),
    "BetaNegativeBinomial": _family("r:shape alpha:shape beta:shape", "gamma(x + r) / (gamma(r) * factorial(x)) * beta(alpha + r, beta + x) / beta(alpha, beta)", "count"),
    "Hypergeometric": _family("population:count successes:count draws:count", "binomial(successes, x) * binomial(population - successes, draws - x) / binomial(population, draws)", "count", "0 <= x <= draws", "x <= successes", "draws - x <= population - successes"),
    "Beta": _family("alpha:shape beta:shape", "x^(alpha - 1) * (1 - x)^(beta - 1) / beta(alpha, beta)", "unit"),
    "BetaPrime": _family("alpha:shape beta:shape scale:positive", "(x / scale)^(alpha - 1) * (1 + x / scale)^(-alpha - beta) / (scale * beta(alpha, beta))", "positive"),
    "Uniform": _family("lower:real upper:real", "1 / (upper - lower)", "real", "lower <= x <= upper"),
    "Gamma": _family("shape:shape rate:positive", "rate^shape * x^(shape - 1) * exp(-rate * x) / gamma(shape)", "positive"),
    "Exponential": _family("rate:positive", "rate * exp(-rate * x)", "positive", "x >= 0"),
    "InverseGamma": _family("shape:shape scale:positive", "scale^shape * x^(-shape - 1) * exp(-scale / x) / gamma(shape)", "positive"),
    "ScaledInverseChiSquared": _family("df:shape scale2:positive", "(df * scale2 / 2)^(df / 2) * x^(-1 - df / 2) * exp(-df * scale2 / (2 * x)) / gamma(df / 2)", "positive"),
    "Normal": _family("mean:real var:positive", "exp(-(x - mean)^2 / (2 * var)) / sqrt(2 * pi * var)", "real"),
    "LogNormal": _family("mean:real var:positive", "exp(-(log(x) - mean)^2 / (2 * var)) / (x * sqrt(2 * pi * var))", "positive"),
    "Pareto": _family("scale:positive shape:shape", "shape * scale^shape / x^(shape + 1)", "positive", "x >= scale"),
    "Lomax": _family("shape:shape scale:positive", "shape / scale * (1 + x / scale)^(-shape - 1)", "positive", "x >= 0"),
    "Weibull": _family("shape:shape scale:positive", "shape / scale * (x / scale)^(shape - 1) * exp(-(x / scale)^shape)", "positive"),
    "PowerFunction": _family("shape:shape upper:positive", "shape * x^(shape - 1) / upper^shape", "positive", "0 < x <= upper"),
    "GeneralisedGamma": _family("shape:shape rate:positive power:power", "abs(power) * rate^shape * x^(shape * power - 1) * exp(-rate * x^power) / gamma(shape)", "positive"),
    "Laplace": _family("loc:real scale:positive", "exp(-abs(x - loc) / scale) / (2 * scale)", "real"),
    "Cauchy": _family("loc:real scale:positive", "scale / (pi * (scale^2 + (x - loc)^2))", "real"),
    "StudentT": _family("df:shape loc:real scale:positive", "(1 + ((x - loc) / scale)^2 / df)^(-(df + 1) / 2) / (scale * sqrt(df) * beta(1 / 2, df / 2))", "real"),
    "VonMises": _family("loc:real concentration:shape", "exp(concentration * cos(x - loc)) / (2 * pi * bessel0(concentration))", "real", "-pi <= x <= pi"),
}
# fmt: on

# The probability of more than x.
SURVIVAL = {
    "Exponential": "exp(-rate * x)",
    "Weibull": "exp(-(x / scale)^shape)",
    "Lomax": "(1 + x / scale)^(-shape)",
    "Normal": "Phi((mean - x) / sqrt(var))",
    "LogNormal": "Phi((mean - log(x)) / sqrt(var))",
}

_SPREADS = {"sd": ("var", "x^2"), "precision": ("var", "1 / x")}
_SCALE = {"scale": ("rate", "1 / x")}
# Other keywords: the parameter that each stands for, and its value.
ALTERNATIVES = {"Normal": _SPREADS, "LogNormal": _SPREADS, "Gamma": _SCALE, "Exponential": _SCALE}

# The root of the Fisher information about x, up to a constant.
JEFFREYS = {
    ("Bernoulli", "p"): "1 / sqrt(x * (1 - x))",
    ("Binomial", "p"): "1 / sqrt(x * (1 - x))",
    ("Geometric", "p"): "1 / (x * sqrt(1 - x))",
    ("NegativeBinomial", "p"): "1 / (x * sqrt(1 - x))",
    ("Poisson", "rate"): "1 / sqrt(x)",
    ("Normal", "mean"): "1",
    ("LogNormal", "mean"): "1",
    ("Pareto", "shape"): "1 / x",
    ("InverseGamma", "scale"): "1 / x",
    **{(f, p): "1 / x" for f in ("Normal", "LogNormal") for p in ("var", "sd", "precision")},
    **{(f, p): "1 / x" for f in ("Gamma", "Exponential") for p in ("rate", "scale")},
}


def bindings(family, arguments, variable):
    """What each name in the family's formulas stands for."""
    bound = {"x": variable}
    for keyword, argument in arguments.items():
        parameter, value = ALTERNATIVES.get(family, {}).get(keyword, (keyword, "x"))
        bound[parameter] = substitute(value, {"x": argument})
    if family not in FAMILIES or set(bound) != {"x", *FAMILIES[family].parameters}:
        raise Unreadable(f"{family}({', '.join(arguments)})")
    return bound


def density(family, arguments, variable):
    bound = bindings(family, arguments, variable)
    return FAMILIES[family].density.map(lambda text: substitute(text, bound))


def call(family, arguments):
    return f"{family}({', '.join(f'{keyword}={argument}' for keyword, argument in arguments.items())})"
