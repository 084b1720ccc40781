import numpy as np
import pytest
from approximated import COUNTS, DESIGN, OUTCOMES, RATES, SCALARS, VECTOR, fit, listed, logistic_joint
from scipy import optimize, special, stats

import derive


def by_differences(joint, start):
    """Laplace's method from values of SciPy's densities alone."""
    mode = optimize.minimize(lambda point: -joint(point), start, method="BFGS", jac="3-point", tol=1e-10).x
    steps = np.diag(1e-3 * np.maximum(abs(mode), 0.1))
    hessian = [
        [
            sum(a * b * joint(mode + a * u + b * v) for a in (1, -1) for b in (1, -1))
            / (4 * u.sum() * v.sum())
            for v in steps
        ]
        for u in steps
    ]
    covariance = np.linalg.inv(-np.array(hessian))
    return mode, covariance, joint(mode) + np.linalg.slogdet(2 * np.pi * covariance)[1] / 2


def agrees(found, joint, start):
    mode, covariance, evidence = by_differences(joint, np.array(start, dtype=float))
    assert found.complete
    assert listed(found.numbers["mean"]) == pytest.approx(mode, rel=1e-4, abs=1e-6)
    assert np.array(found.numbers["joint_covariance"]) == pytest.approx(covariance, rel=1e-3, abs=1e-6)
    assert listed(found.numbers["variance"]) == pytest.approx(np.diag(covariance), rel=1e-3)
    assert found.numbers["log_evidence"] == pytest.approx(evidence, abs=1e-3)


@pytest.mark.parametrize(
    ("model", "values"),
    [
        (SCALARS, {"u": DESIGN[:, 1], "w": DESIGN[:, 2]}),
        (VECTOR, {"x": DESIGN}),
        (
            "y[i] ~ Bernoulli(exp(e[i]) / (1 + exp(e[i]))); e[i] = a + x[i] @ beta;"
            "a ~ Normal(0, 2^2); beta ~ MultivariateNormal(0, 2^2 * I)",
            {"x": DESIGN[:, 1:]},
        ),
    ],
)
def test_logistic_regression(model, values):
    agrees(fit(model, "laplace", values | {"y": OUTCOMES}), logistic_joint, [0, 0, 0])


def test_hierarchical_poisson():
    def joint(point):
        theta, beta, alpha = abs(point[:6]), *abs(point[6:])
        rates = stats.poisson.logpmf(COUNTS["y"], theta * COUNTS["t"]) + stats.gamma.logpdf(
            theta, alpha, 0, 1 / beta
        )
        return rates.sum() + stats.gamma.logpdf(beta, 3, scale=1 / 2) + stats.gamma.logpdf(alpha, 4)

    agrees(fit(f"{RATES}; alpha ~ Gamma(4, 1)", "laplace", COUNTS), joint, [2] * 8)


def test_random_effects_beside_a_vector():
    x, y = DESIGN[:6, :2], COUNTS["y"]

    def joint(point):
        counts = stats.poisson.logpmf(y, np.exp(point[:6] + x @ point[6:]))
        return counts.sum() + stats.norm.logpdf(point).sum()

    model = "y[i] ~ Poisson(exp(u[i] + x[i] @ beta)); u[i] ~ Normal(0, 1); beta ~ MultivariateNormal(0, I)"
    agrees(fit(model, "laplace", {"x": x, "y": y}), joint, [0] * 8)


@pytest.mark.parametrize("size", [12, 300])
@pytest.mark.parametrize(
    ("likelihood", "design"),
    [("y ~ MultivariateNormal(X @ beta, sigma^2 * I)", "X"), ("y[i] ~ Normal(x[i] @ beta, sigma^2)", "x")],
)
def test_regression_with_unknown_variance(likelihood, design, size):
    random = np.random.default_rng(size)
    x = random.normal(size=(size, 2))
    y = x @ [1, -2] + random.normal(size=size)

    def joint(point):
        noise = stats.norm.logpdf(y, x @ point[:2], abs(point[2]) ** 0.5).sum()
        return noise + stats.norm.logpdf(point[:2]).sum() + stats.invgamma.logpdf(abs(point[2]), 2, scale=3)

    model = f"{likelihood}; beta ~ MultivariateNormal(0, I); sigma^2 ~ InverseGamma(2, 3)"
    agrees(fit(model, "laplace", {design: x, "y": y}), joint, [1, -2, 1])


X = np.array([0.7, 1.4, 2.2, 0.9, 3.1])


@pytest.mark.parametrize(
    ("model", "joint"),
    [
        (
            "x[i] ~ Gamma(k, 2); k ~ LogNormal(0, 1)",
            lambda k: stats.gamma.logpdf(X, k, scale=0.5).sum() + stats.lognorm.logpdf(k, 1),
        ),
        (
            "x[i] ~ Weibull(shape=k, scale=2); k ~ Uniform(0.5, 9)",
            lambda k: stats.weibull_min.logpdf(X, k, scale=2).sum() - np.log(8.5),
        ),
        (
            "x[i] ~ StudentT(3, k, 2); k ~ Truncated(Normal(1, 1), upper=4)",
            lambda k: stats.t.logpdf(X, 3, k, 2).sum() + stats.truncnorm.logpdf(k, -np.inf, 3, 1),
        ),
        (
            "x[i] ~ 0.6 * Normal(k, 1) + 0.4 * Normal(3, 1); k ~ Normal(0, 1)",
            lambda k: (
                np.log(0.6 * stats.norm.pdf(X, k) + 0.4 * stats.norm.pdf(X, 3)).sum() + stats.norm.logpdf(k)
            ),
        ),
        (
            "x[i] ~ Exponential(k); k ~ 0.3 * Gamma(2, 1) + 0.7 * Gamma(5, 4)",
            lambda k: (
                stats.expon.logpdf(X, 0, 1 / k).sum()
                + np.log(0.3 * stats.gamma.pdf(k, 2) + 0.7 * stats.gamma.pdf(k, 5, scale=1 / 4))
            ),
        ),
    ],
)
def test_one_unknown_in_its_own_scale(model, joint):
    agrees(fit(model, "laplace", {"x": X}), lambda point: joint(abs(point[0])), [1.2])


@pytest.mark.parametrize("unit", [1e-6, 1e6])
def test_the_units_of_a_covariate_do_not_matter(unit):
    model = "y[i] ~ Bernoulli(1 / (1 + exp(-(a + b * x[i])))); a ~ kernel(1); b ~ kernel(1)"
    plain, scaled = (fit(model, "laplace", {"x": DESIGN[:, 1] * k, "y": OUTCOMES}).numbers for k in (1, unit))
    assert scaled["mean"]["b"] * unit == pytest.approx(plain["mean"]["b"])
    assert scaled["variance"]["b"] * unit**2 == pytest.approx(plain["variance"]["b"])
    assert scaled["log_evidence"] is None


def test_a_far_point_does_not_overflow_the_hessian():
    x, y = np.append(DESIGN[:, 1], [-1e4, 1e4]), np.append(OUTCOMES, [0, 1])
    numbers = fit(
        "y[i] ~ Bernoulli(1 / (1 + exp(-b * x[i]))); b ~ Normal(0, 1)", "laplace", {"x": x, "y": y}
    ).numbers
    p = special.expit(numbers["mean"]["b"] * x)
    assert x @ (y - p) == pytest.approx(numbers["mean"]["b"])
    assert 1 / numbers["variance"]["b"] == pytest.approx(1 + x**2 @ (p * (1 - p)))


def test_a_mode_with_a_formula_is_derived():
    found = fit("x[i] ~ Poisson(lambda); lambda ~ Gamma(a, b)", "laplace", {"x": [2, 0, 3], "a": 3, "b": 2})
    assert found.record()["mode"] == {"lambda": "(a + sum(x[i]) - 1) / (n + b)"}
    assert (found.numbers["mean"]["lambda"], found.numbers["variance"]["lambda"]) == pytest.approx(
        (7 / 5, 7 / 25)
    )
    assert found.density("lambda", [1.0]) == pytest.approx(stats.norm.pdf([1], 7 / 5, 7**0.5 / 5))


def test_every_derivative_is_a_proved_step():
    steps = [step for step in derive.approximate(SCALARS, method="laplace").steps if "partial" in step.latex]
    assert [step.status for step in steps] == ["proved"] * 9


@pytest.mark.parametrize(
    ("model", "values", "trouble"),
    [
        ("x[i] ~ Poisson(t); t ~ Gamma(1, 1)", {"x": [0, 0]}, "boundary"),
        ("x[i] ~ Bernoulli(t); t ~ Beta(0.5, 0.5)", {"x": [1, 1]}, "boundary"),
        ("x ~ Poisson(t); t ~ Gamma(0.001, 0.001)", {"x": 0}, "boundary"),
        ("x[i] ~ Uniform(0, t); t ~ Gamma(2, 1)", {"x": [1, 3]}, "boundary"),
        ("x[i] ~ Normal(t, 1); t ~ Truncated(Normal(0, 1), lower=0)", {"x": [-1, 1]}, "boundary"),
        (
            "y[i] ~ Bernoulli(1 / (1 + exp(-t * x[i] - u))); t ~ kernel(1); u ~ kernel(1, u < 0)",
            {"x": [1, 2], "y": [0, 1]},
            "runaway",
        ),
        ("x[i] ~ Normal(t^2, 1); t ~ kernel(1)", {"x": [-1, 1]}, "indefinite"),
        ("x[i] ~ StudentT(3, t + u, 1); t ~ kernel(1); u ~ kernel(1, u > -9)", {"x": [1, 2]}, "indefinite"),
    ],
)
def test_no_normal_is_given_without_a_rounded_interior_peak(model, values, trouble):
    found = fit(model, "laplace", values)
    assert (found.complete, found.numbers["trouble"], found.numbers["mean"]["t"]) == (False, trouble, None)
    assert "no Laplace approximation" in " ".join(found.text().split())


@pytest.mark.parametrize("method", ["laplace", "variational", "mcmc"])
@pytest.mark.parametrize(
    ("model", "values"),
    [
        ("y[i] ~ Bernoulli(1 / (1 + exp(-t * x[i]))); t ~ kernel(1)", {"x": [-1, 2], "y": [0, 1]}),
        ("x[i] ~ Normal(t + u, 1); t ~ kernel(1); u ~ kernel(1)", {"x": [1, 2]}),
        ("y[i] ~ Poisson(r + 1); r ~ kernel(1/r, r > 0)", {"y": [20, 25, 30]}),
        ("y[i] ~ Normal(t[i], 1); t[i] ~ Normal(0, var=v); v ~ kernel(1/v, v > 0)", {"y": [3, -4, 5, 2]}),
        ("x[i] ~ Normal(0, var=v); v ~ Exponential(1)", {"x": [0, 0, 0]}),
    ],
)
def test_an_improper_posterior_is_not_approximated(model, values, method):
    with pytest.raises(derive.InputError, match="improper"):
        fit(model, method, values)


def test_a_second_mode_is_reported():
    found = fit("x[i] ~ Cauchy(t, 1); t ~ Normal(0, 10^2)", "laplace", {"x": [-5, 6]})
    assert not found.complete
    assert found.numbers["mean"]["t"] < -4 < 5 < found.numbers["other_modes"][0]["t"]


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        ("x[i] ~ Normal(mu, 1); mu ~ Laplace(0, 1)", r"because of abs\(mu\)"),
        ("y ~ Binomial(N, 0.5); N ~ Poisson(9)", "N is discrete"),
        ("x[i] ~ Categorical(p); p ~ Dirichlet(a)", "p is a list"),
    ],
)
def test_a_model_without_derivatives_is_refused(model, cause):
    with pytest.raises(derive.InputError, match=cause):
        derive.approximate(model, method="laplace")
