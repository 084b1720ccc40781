import numpy as np
import pytest
from approximated import COUNTS, DESIGN, NORMAL, RATES, SAMPLE, VECTOR, fit, moments, normal_posterior
from scipy import stats

import derive

COUPLED = [
    (NORMAL, lambda r: SAMPLE | {"x": r.normal(2, 3, 5)}),
    (
        "x[i] ~ Normal(mu, sigma^2); mu ~ Normal(0, sigma^2 / 3); sigma^2 ~ InverseGamma(2, 2)",
        lambda r: {"x": r.normal(size=4)},
    ),
    (RATES, lambda r: {"y": r.poisson(4, 7), "t": r.uniform(1, 3, 7), "alpha": 2}),
    (
        "y[j] ~ Normal(theta[j], s[j]^2); theta[j] ~ Normal(mu, tau^2); mu ~ kernel(1);"
        "tau^2 ~ ScaledInverseChiSquared(3, 2^2)",
        lambda r: {"y": r.normal(0, 4, 6), "s": r.uniform(1, 3, 6)},
    ),
    (
        "y[i] ~ Normal(x[i] @ beta, precision=tau); beta ~ MultivariateNormal(0, precision=lambda * I);"
        "tau ~ Gamma(2, scale=1); lambda ~ Gamma(2, 1)",
        lambda r: {"x": r.normal(size=(9, 3)), "y": r.normal(size=9)},
    ),
    (
        "x[i] ~ MultivariateNormal(mu, Sigma); mu ~ MultivariateNormal(0, I); Sigma ~ InverseWishart(4, I)",
        lambda r: {"x": r.normal(size=(6, 2))},
    ),
    (
        "x[i] ~ Normal(mu, precision=w[i]); w[i] ~ Gamma(2, 2); mu ~ Normal(0, 1)",
        lambda r: {"x": r.normal(size=8)},
    ),
]


@pytest.mark.parametrize(("model", "data"), COUPLED)
def test_the_bound_never_falls(model, data):
    for seed in range(2):
        trace = fit(model, "variational", data(np.random.default_rng(seed))).numbers["elbo_trace"]
        assert trace[-1] > trace[0]
        assert np.diff(trace).min() > -1e-10


def test_the_normal_model_against_the_textbook_updates():
    x, precision = np.array(SAMPLE["x"]), 1.0
    for _ in range(100):
        variance = 1 / (1 / 2 + len(x) * precision)
        mean = variance * (1 / 2 + precision * x.sum())
        shape, rate = 3 + len(x) / 2, 2 + ((x - mean) ** 2 + variance).sum() / 2
        precision = shape / rate
    found = fit(NORMAL, "variational", SAMPLE)
    assert found.numbers["mean"] == pytest.approx({"mu": mean, "tau": precision})
    assert found.numbers["variance"] == pytest.approx({"mu": variance, "tau": shape / rate**2})
    assert found.density("tau", [0.5, 2]) == pytest.approx(stats.gamma.pdf([0.5, 2], shape, scale=1 / rate))

    points, weights, evidence = normal_posterior()
    factors = stats.norm.pdf(points[:, 0], mean, variance**0.5) * stats.gamma.pdf(
        points[:, 1], shape, 0, 1 / rate
    )
    assert found.numbers["elbo"] == pytest.approx(
        evidence - stats.entropy(factors, weights + 1e-300), abs=1e-5
    )
    assert variance < moments(points, weights)[1][0]


def test_hierarchical_poisson_against_updates_by_hand():
    beta = 1.0
    for _ in range(500):
        theta = (2 + COUNTS["y"]) / (beta + COUNTS["t"])
        beta = (3 + 6 * 2) / (2 + theta.sum())
    numbers = fit(RATES, "variational", COUNTS | {"alpha": 2}).numbers
    assert [*numbers["mean"]["theta"], numbers["mean"]["beta"]] == pytest.approx([*theta, beta])


def test_the_bound_with_a_wishart_factor_against_simulation():
    x = DESIGN[:5, 1:]
    model = "x[i] ~ MultivariateNormal(mu, precision=K); mu ~ MultivariateNormal(m, V); K ~ Wishart(nu, W)"
    prior = {"m": [1, 0], "V": [[2, 1], [1, 3]], "nu": 4, "W": [[1, 0.5], [0.5, 2]]}
    numbers = fit(model, "variational", prior | {"x": x}).numbers
    found = numbers["parameters"]
    location, spread = (
        stats.multivariate_normal(found["m'"], found["V'"]),
        stats.wishart(found["nu'"], found["W'"]),
    )
    mu, precision = location.rvs(5000, random_state=1), spread.rvs(5000, random_state=2)
    residuals = x - mu[:, None]
    squares = np.einsum("sij,sjk,sik->s", residuals, precision, residuals)
    gaps = (
        5 / 2 * np.linalg.slogdet(precision / (2 * np.pi))[1]
        - squares / 2
        + stats.multivariate_normal.logpdf(mu, prior["m"], prior["V"])
        + stats.wishart.logpdf(precision.T, 4, prior["W"])
        - location.logpdf(mu)
        - spread.logpdf(precision.T)
    )
    assert numbers["elbo"] == pytest.approx(gaps.mean(), abs=4 * stats.sem(gaps))
    assert np.array(numbers["covariance"]["mu"]) == pytest.approx(location.cov)


@pytest.mark.parametrize(
    ("model", "values"),
    [
        ("x[i] ~ Bernoulli(p); p ~ Beta(2, 3)", {"x": [1, 1, 0]}),
        ("x[i] ~ Categorical(p); p ~ Dirichlet(a)", {"x": [1, 3, 3], "a": [1, 2, 0.5]}),
        ("x[i] ~ Normal(log(t), 1); t ~ LogNormal(0, 2^2)", {"x": [0.3, 1]}),
        (
            "y ~ MultivariateNormal(X @ b, 2^2 * I); b ~ MultivariateNormal(0, I)",
            {"X": DESIGN, "y": DESIGN[:, 1]},
        ),
    ],
)
def test_with_one_conjugate_unknown_the_bound_is_the_evidence(model, values):
    exact = derive.posterior(model, values=values).numbers
    assert fit(model, "variational", values).numbers["elbo"] == pytest.approx(exact["log_evidence"])


def test_a_fixed_point_that_depends_on_the_start_is_not_trusted():
    model = "x[i] ~ Normal(a * b, 1); a ~ Normal(0, 1); b ~ Normal(0, 1)"
    found = fit(model, "variational", {"x": [4, 5, 6]})
    assert not found.complete
    assert "settled elsewhere" in " ".join(found.text().split())


@pytest.mark.parametrize(
    ("model", "term"),
    [
        (VECTOR, "log(1 + exp(-x[i]^T @ beta))"),
        (f"{RATES}; alpha ~ Exponential(1)", "log(gamma(alpha))"),
        ("x[i] ~ Cauchy(t, 1); t ~ Normal(0, 1)", "log(1 + (x[i] - t)^2)"),
    ],
)
def test_a_refusal_names_the_term(model, term):
    with pytest.raises(derive.InputError, match="conditionally conjugate") as refusal:
        derive.approximate(model, method="variational")
    assert term in str(refusal.value)
