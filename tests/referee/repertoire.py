"""The parts from which models are drawn.

In templates T is the unknown and X the observation. Other capitals become constants of the kinds in PLACEHOLDERS,
and Z and S become covariates, positive or of mixed signs.
"""

import numpy as np
from textbook import FAMILIES

NUMBERS = {
    "real": [0, 0, 0, 1, -1, 0.5, -2, 2.5],
    "signed": [2, -2, -1, 0.5, -0.5, 3, -1.5],
    "positive": [1, 1, 2, 0.5, 3, 1.5, 0.2, 4],
    # Tails at the edge of having a mean or a variance come from shapes near 1 and 2.
    "shape": [1, 1, 2, 2, 3, 0.5, 1.5, 2.5, 0.1, 1.1, 2.1, 0.9, 5],
    "power": [2, -1, -2, 0.5, 3],
    "unit": [0.5, 0.3, 0.25, 0.8, 0.1],
    "count": [1, 2, 3, 5, 8, 10],
}
PLACEHOLDERS = {"A": "shape", "B": "positive", "C": "signed", "R": "real", "W": "unit", "K": "count"}

# fmt: off
# By the kind of the parameter, then that of the unknown. Shapes get only linear links, or log Γ would cancel.
LINKS = {
    "real": {
        "real": ["C * T", "C * T", "T / C", "T + C", "T * S", "T * S", "T + S", "C * T + R", "-T", "T^2", "exp(T)", "abs(T)"],
        "positive": ["T", "C * T", "1 / T", "log(T)", "sqrt(T)", "T * S"],
        "unit": ["T", "C * T"],
    },
    "positive": {
        "positive": ["B * T", "T / B", "T + B", "T + 1", "1 + T^2", "T^2", "1 / T", "B / T", "T * Z", "T * Z", "C^2 * T", "sqrt(T)"],
        "real": ["exp(T)", "1 + T^2", "exp(C * T)", "exp(T * S)"],
        "unit": ["T", "T / (1 - T)"],
    },
    "shape": {"positive": ["B * T", "T + B", "T / B", "T * Z"]},
    "unit": {
        "unit": ["1 - T", "W * T", "T^2", "T / 2 + 1 / 4"],
        "real": ["1 / (1 + exp(-T))", "1 / (1 + exp(-T * S))", "1 / (1 + exp(C * T))"],
        "positive": ["T / (1 + T)", "1 / (1 + T)", "exp(-T)"],
    },
    "count": {"count": ["T + K", "2 * T"]},
}
# The kind of T, that of X, the formula and its support.
OWN_LIKELIHOODS = [
    ("positive", "unit", "T * X^(T - 1)", "0 < X < 1"),
    ("positive", "unit", "T * (1 - X)^(T - 1)", "0 < X < 1"),
    ("positive", "positive", "X / T * exp(-X^2 / (2 * T))", "X > 0"),
    ("positive", "positive", "T^2 / (1 + T) * (1 + X) * exp(-T * X)", "X > 0"),
    ("positive", "positive", "2 * X / T^2", "0 < X < T"),
    ("positive", "positive", "2 * (T - X) / T^2", "0 < X < T"),
    ("positive", "positive", "T / (T + X)^2", "X > 0"),
    ("positive", "positive", "T / X^2", "X > T"),
    ("positive", "positive", "sqrt(T / (2 * pi * X^3)) * exp(-T / (2 * X))", "X > 0"),
    ("positive", "real", "1 / (2 * T)", "abs(X) < T"),
    ("positive", "count", "T^X / ((exp(T) - 1) * factorial(X))", "X >= 1"),
    ("positive", "count", "T^X / (1 + T)^(X + 1)", "X >= 0"),
    ("real", "real", "exp(T - X)", "X > T"),
    ("real", "real", "B * exp(-B * (X - T))", "X >= T"),
    ("real", "real", "exp(X - C * T)", "X < C * T"),
    ("real", "real", "exp(T - X - exp(T - X))"),
    ("unit", "count", "T * (1 - T)^(X - 1)", "X >= 1"),
    ("unit", "count", "T * (1 - T)^(X - 1)", "X > 0"),
    ("unit", "count", "-T^X / (X * log(1 - T))", "X >= 1"),
    ("unit", "unit", "1 - T + 2 * T * X", "0 < X < 1"),
    ("size", "count", "1 / T", "1 <= X <= T"),
    ("size", "count", "1 / T", "1 <= X <= T"),
    ("size", "count", "1 / T", "0 <= X < T"),
    ("size", "count", "2 * X / (T * (T + 1))", "1 <= X <= T"),
]
UNIFORMS = [("positive", "0", "T"), ("positive", "0", "T"), ("positive", "-T", "T"), ("positive", "0", "B * T"), ("positive", "T", "2 * T"), ("real", "T - 1", "T + 1"), ("real", "T", "T + B")]
KERNELS = {
    "real": ["1", "1", "1", "1", "exp(-T^2 / 2)", "exp(-abs(T))", "1 / (1 + T^2)", "(1 + abs(T))^(-A)", "1 / abs(T)", "abs(T)^A", "T^2 * exp(-T^2)", "exp(-T^4)", "exp(R * T - B * T^2)"],
    "positive": ["1", "1", "1 / T", "1 / T", "1 / T", "1 / T^2", "1 / sqrt(T)", "T^(-A)", "T^(A - 1) * exp(-B * T)", "T^(-A) * exp(-B / T)", "exp(-T) / T", "1 / (1 + T)", "(1 + T)^(-A)", "T^R * exp(-B * T - A / T)", "1 / (T * (1 + T))", "T"],
    "unit": ["1", "1 / (T * (1 - T))", "1 / (T * (1 - T))", "1 / T", "1 / (1 - T)^2", "T^(A - 1) * (1 - T)^(B - 1)", "1 / sqrt(T * (1 - T))", "exp(C * T)"],
    "count": ["1", "1", "1 / T", "1 / T", "1 / T^2", "T^(-A)", "W^T", "1 / (T * (T + 1))"],
}
SUPPORTS = {"real": (), "positive": ("T > 0",), "unit": ("0 < T < 1",), "count": ("T >= 1",)}
ODD_BOUNDS = {
    "real": ["T^2 < 25", "abs(T) > 1", "T > -1", "T > R", "T < 2", "T^2 > 1", "exp(T) < 5", "abs(T - 1) < 2", "T * (T - 2) > 0", "C * T < 3", "T^3 > -8"],
    "positive": ["T^2 < 25", "log(T) < 1", "T > 1", "T > B", "T < 6", "1 / T < 2", "sqrt(T) < 3", "abs(T - 2) > 1", "2 * T >= 1"],
    "unit": ["T < 1 / 2", "T > W", "T^2 < 1 / 2", "abs(T - 1 / 2) > 1 / 10", "T * (1 - T) > 0.09"],
    "count": ["T > 2", "T < 20", "T <= 30", "T^2 < 200", "T > K", "2 * T > 5"],
}
# The last of the positive ones and of the counts do not add up to one, and must be refused.
OWN_PRIORS = {
    "real": [("1 / 10", "T^2 < 25"), ("exp(1 - abs(T)) / 2", "abs(T) > 1"), ("1 / (2 * T^2)", "abs(T) > 1"), ("1 - abs(T)", "-1 < T < 1"), ("exp(T - R)", "T < R")],
    "positive": [("exp(1 - T)", "T > 1", "T > 0"), ("exp(1 - T)", "T > 0", "T > 1"), ("exp(-1)", "T > 0", "log(T) < 1"), ("2 * T / 25", "T > 0", "T^2 < 25"), ("1 / (1 + T)^2", "T > 0"), ("2 / (pi * (1 + T^2))", "T > 0"), ("exp(-T)", "T > 1", "T > 0")],
    "unit": [("2 * T", "0 < T < 1"), ("2", "0 < T < 1", "T < 1 / 2"), ("-log(T)", "0 < T < 1"), ("A * B * T^(A - 1) * (1 - T^A)^(B - 1)", "0 < T < 1")],
    "count": [("1 / 10", "0 < T <= 10"), ("1 / 20", "1 <= T < 21"), ("1 / 12", "2 < T < 15"), ("1 / 2^T", "T > 0"), ("1 / (T * (T + 1))", "T >= 1"), ("W * (1 - W)^(T - 1)", "T >= 1"), ("1 / 11", "0 < T <= 10")],
}
BOUNDS = {"real": ([-1, 0, 0.5], [1, 2, 4]), "positive": ([0.5, 1], [2, 3, 10]), "unit": ([0.1, 0.25], [0.4, 0.5, 0.9]), "count": ([1, 2], [12, 20])}
DEFINITIONS = {
    "real": ["1 / T", "T^2", "log(T^2)", "exp(T)", "abs(T)", "C * T + R", "T^3"],
    "positive": ["1 / T", "1 / T", "T^2", "log(T^2)", "exp(T)", "log(T)", "sqrt(T)", "C * T + R", "B * T", "exp(-T)", "T / (1 + T)"],
    "unit": ["T / (1 - T)", "T / (1 - T)", "1 / T", "1 - T", "log(T / (1 - T))", "-log(T)", "T^2", "C * T + R"],
    "count": ["T^2", "C * T + R"],
}
NAMED_PRIORS = {
    "real": ["Normal"] * 5 + ["Laplace", "Cauchy", "StudentT", "StudentT", "Uniform", "VonMises"],
    "positive": ["Gamma", "Gamma", "InverseGamma", "Uniform"] + [name for name, f in FAMILIES.items() if f.domain == "positive"],
    "unit": ["Beta"] * 4 + ["Uniform"],
    "count": ["Poisson", "Poisson", "Geometric", "NegativeBinomial", "Binomial", "BetaBinomial", "BetaNegativeBinomial"],
}
# Priors that often give a closed form, so that boxed laws are drawn often.
LIKELY_PRIORS = {"mean": ["Normal"], "rate": ["Gamma", "Exponential"], "precision": ["Gamma"], "var": ["InverseGamma", "ScaledInverseChiSquared"], "scale": ["InverseGamma", "Gamma"], "scale2": ["Gamma"], "upper": ["Pareto"], "shape": ["Gamma"], "n": ["Poisson"]}
TRUTHS = {"real": [-6, -2, -1.3, -0.4, 0.3, 0.8, 1.4, 2.6, 3.5], "positive": [0.05, 0.15, 0.3, 0.7, 1.2, 1.7, 2.4, 3.5, 4.5, 9, 22], "unit": [0.15, 0.3, 0.35, 0.45, 0.7, 0.85, 0.95], "count": [0, 1, 2, 3, 4, 6, 8, 10, 14, 18, 25]}
# fmt: on
_TENTHS = np.arange(1, 80) / 10
_SPREAD = np.concatenate([_TENTHS, np.arange(8.0, 40), [0.02, 0.05]])
CANDIDATES = {
    "real": np.concatenate([-_SPREAD, [0], _SPREAD]),
    "positive": _SPREAD,
    "unit": np.arange(1, 20) / 20,
    "count": np.arange(40.0),
}
