"""Samplers for hierarchies, labels and lags, against JAGS, enumeration and quadrature."""

import itertools

import numpy as np
import pytest
from approximated import fit, listed, moments, on_grid
from arviz_stats.base import array_stats
from jags import jags
from scipy import special, stats

import derive
from derive.approximation.mixing import effective_size, rhat
from derive.kernel import Undecided
from derive.moves.conditional import conditional

EFFECTS = "theta[j] ~ Normal(mu, precision=k), j = 1..J; mu ~ Normal(0, var=9); k ~ Gamma(6, rate=6)"
IN_BUGS = "for (j in 1:J) { theta[j] ~ dnorm(mu, k) }; mu ~ dnorm(0, 1/9); k ~ dgamma(6, 6)"
# The model, its values, the same for JAGS, and what JAGS needs beside or instead of them.
MODELS = {
    "ragged effects": (
        f"y[j,i] ~ Normal(theta[j], precision=t), j = 1..J, i = 1..n[j]; t ~ Gamma(5, rate=4); {EFFECTS}",
        {"y": [[1, 2, 1.5], [4], [3, 2.2]]},
        f"for (i in 1:6) {{ y[i] ~ dnorm(theta[g[i]], t) }}; t ~ dgamma(5, 4); {IN_BUGS}",
        {"y": [1, 2, 1.5, 4, 3, 2.2], "g": [1, 1, 1, 2, 3, 3], "J": 3},
    ),
    "logistic effects by a column": (
        f"y[i] ~ Bernoulli(logistic(theta[g[i]])); {EFFECTS}",
        {"y": [1, 0, 1, 1, 0, 0, 1], "g": [1, 3, 1, 1, 3, 3, 3], "J": 3},
        f"for (i in 1:7) {{ y[i] ~ dbern(ilogit(theta[g[i]])) }}; {IN_BUGS}",
        {},
    ),
    "crossed effects": (
        "y[j,k] ~ Normal(a[j] + b[k], precision=t), j = 1..J, k = 1..K; t ~ Gamma(5, rate=4);"
        "a[j] ~ Normal(0, var=4), j = 1..J; b[k] ~ Normal(0, var=1), k = 1..K",
        {"y": [[1, 2, 4], [-1, 0.5, 1]]},
        "for (j in 1:2) { a[j] ~ dnorm(0, 1/4); for (k in 1:3) { y[j,k] ~ dnorm(a[j] + b[k], t) } };"
        "for (k in 1:3) { b[k] ~ dnorm(0, 1) }; t ~ dgamma(5, 4)",
        {},
    ),
    "Normal mixture": (
        "x[i] ~ Normal(mu[z[i]], precision=t[z[i]]); z[i] ~ Categorical(w); w ~ Dirichlet(a);"
        "mu[k] ~ Normal(m[k], var=1), k = 1..K; t[k] ~ Gamma(5, rate=5), k = 1..K",
        {"x": [-2.5, -1, 0.2, 1.4, 3], "m": [-2, 2], "a": [2, 3]},
        "for (i in 1:5) { x[i] ~ dnorm(mu[z[i]], t[z[i]]); z[i] ~ dcat(w) }; w ~ ddirch(a);"
        "for (k in 1:2) { mu[k] ~ dnorm(m[k], 1); t[k] ~ dgamma(5, 5) }",
        {},
    ),
    "zero inflation": (
        "y[i] ~ Poisson(z[i] * r); z[i] ~ Bernoulli(p); p ~ Beta(2, 1); r ~ Gamma(2, rate=1)",
        {"y": [0, 0, 3, 0, 2, 1]},
        "for (i in 1:6) { y[i] ~ dpois(z[i] * r + 1e-12); z[i] ~ dbern(p) }; p ~ dbeta(2, 1); r ~ dgamma(2, 1)",
        {},
    ),
    "autoregression": (
        "y[t] ~ Normal(phi * y[t-1], precision=k), t = 2..T; phi ~ Normal(0, var=1); k ~ Gamma(3, rate=2)",
        {"y": [1, 0.7, 0.9, 0.2, -0.4, -0.1, 0.5]},
        "for (t in 2:7) { y[t] ~ dnorm(phi * y[t-1], k) }; phi ~ dnorm(0, 1); k ~ dgamma(3, 2)",
        {},
    ),
    "Student t as a scale mixture": (
        "x[i] ~ Normal(mu, precision=u[i]); u[i] ~ Gamma(2, rate=2); mu ~ Normal(0, var=100)",
        {"x": [1, 1.2, 0.7, 6, 0.2]},
        "for (i in 1:5) { x[i] ~ dnorm(mu, u[i]); u[i] ~ dgamma(2, 2) }; mu ~ dnorm(0, 0.01)",
        {},
    ),
    "beta-binomial": (
        "y[j] ~ Binomial(n[j], p[j]), j = 1..J; p[j] ~ Beta(a, b), j = 1..J;"
        "a ~ Gamma(4, rate=2); b ~ Gamma(4, rate=1)",
        {"y": [1, 3, 0, 7], "n": [10, 12, 9, 14]},
        "for (j in 1:4) { y[j] ~ dbin(p[j], n[j]); p[j] ~ dbeta(a, b) }; a ~ dgamma(4, 2); b ~ dgamma(4, 1)",
        {},
    ),
    "lasso": (
        "y ~ MultivariateNormal(X @ b, I); b ~ MultivariateNormal(0, diag(t));"
        "t[j] ~ Exponential(rate=1/2), j = 1..p",
        {"X": [[1, 0.5], [-1, 1], [2, 0.3]], "y": [2, -1.5, 3]},
        "for (i in 1:3) { y[i] ~ dnorm(inprod(X[i,], b), 1) };"
        "for (j in 1:2) { b[j] ~ dnorm(0, 1 / t[j]); t[j] ~ dexp(1/2) }",
        {},
    ),
}


@pytest.mark.needs("jags")
@pytest.mark.parametrize("name", MODELS)
def test_means_and_variances_are_those_of_jags(name):
    model, values, bugs, others = MODELS[name]
    found = fit(model, "mcmc", values, tolerance=0.03)
    assert (found.complete, found.numbers["sampler"]) == (True, "gibbs")
    for unknown, draws in jags(bugs, values | others, list(found.draws), 30_000).items():
        for kind, terms in (("mean", draws), ("variance", (draws - draws.mean(axis=0)) ** 2)):
            batches = terms.reshape(50, -1, terms.shape[1]).mean(axis=1)
            error = np.hypot(stats.sem(batches), np.ravel(found.numbers[f"{kind}_error"][unknown]))
            assert np.all(abs(np.ravel(found.numbers[kind][unknown]) - terms.mean(axis=0)) <= 4.5 * error)


def by_enumeration(log_weight, count, values):
    """The probability of each value of each label."""
    labels = np.array(list(itertools.product(range(values), repeat=count)))
    weights = special.softmax([log_weight(z) for z in labels])
    return np.transpose([weights @ (labels == k) for k in range(values)])


def log_beta(alpha):
    return special.gammaln(alpha).sum() - special.gammaln(np.sum(alpha, axis=-1)).sum()


def log_rate(counts, shape):
    """Of Poisson counts, with a Gamma(shape, 1) rate integrated out."""
    return special.gammaln(shape + sum(counts)) - (shape + sum(counts)) * np.log(1 + len(counts))


MIXTURE = (
    "x[i] ~ Poisson(r[z[i]]); z[i] ~ Categorical(w); r[k] ~ Gamma(s[k], rate=1), k = 1..K; w ~ Dirichlet(a)"
)
COUNTS = np.array([0, 2, 5, 9, 4])


def test_the_labels_of_a_mixture():
    def weight(z):
        rates = sum(log_rate(COUNTS[z == k], shape) for k, shape in enumerate([1, 4, 8]))
        return rates + log_beta(1 + np.bincount(z, minlength=3))

    found = fit(MIXTURE, "mcmc", {"x": COUNTS, "s": [1, 4, 8], "a": [1, 1, 1]})
    assert (found.complete, found.numbers["label_switching"]) == (True, False)
    assert found.numbers["probabilities"]["z"] == pytest.approx(by_enumeration(weight, 5, 3), abs=0.025)


def test_topics_of_documents_that_differ_in_length():
    model = """w[d,i] ~ Categorical(phi[z[d,i]]), d = 1..D, i = 1..n[d]
        z[d,i] ~ Categorical(theta[d]), d = 1..D, i = 1..n[d]
        theta[d] ~ Dirichlet(alpha), d = 1..D; phi[k] ~ Dirichlet(beta), k = 1..K"""
    words, documents = np.array([0, 0, 1, 2, 2, 0]), np.array([0, 0, 0, 1, 2, 2])

    def weight(z):
        topics, uses = np.tile([0.5, 2], (3, 1)), np.full((2, 3), 0.5)
        np.add.at(topics, (documents, z), 1)
        np.add.at(uses, (z, words), 1)
        return log_beta(topics) + log_beta(uses)

    found = fit(model, "mcmc", {"w": [[1, 1, 2], [3], [3, 1]], "alpha": [0.5, 2], "beta": [0.5] * 3})
    rows = found.numbers["probabilities"]["z"]
    assert (found.complete, list(map(len, rows))) == (True, [3, 1, 2])
    assert np.concatenate(rows) == pytest.approx(by_enumeration(weight, 6, 2), abs=0.025)
    assert np.isnan(found.draws["z"][:, :, 1, 1:]).all()


def test_components_that_can_trade_places_are_not_called_reliable():
    # Here the chains cross freely and agree, so R-hat shows nothing.
    found = fit(MIXTURE, "mcmc", {"x": [2, 3, 2], "s": [2, 2], "a": [1, 1]})
    assert max(found.numbers["rhat"]["r"]) < 1.01
    assert (found.complete, found.numbers["label_switching"]) == (False, True)
    assert "not to be trusted, because of label switching" in " ".join(found.text().split())


def test_chains_that_number_the_components_differently_are_not_called_reliable():
    found = fit(MIXTURE, "mcmc", {"x": [0, 1, 0, 40, 50, 45], "s": [2, 2.1], "a": [1, 1]}, steps=500)
    assert (found.complete, found.numbers["label_switching"]) == (False, True)
    assert "The chains disagree" in " ".join(found.text().split())


def test_a_change_point():
    model = """y[t] ~ Poisson(a), t = 1..k; y[t] ~ Poisson(b), t = k+1..n
        a ~ Gamma(2, rate=1); b ~ Gamma(3, rate=1); k ~ DiscreteUniform(2, n - 1)"""
    y = [4, 5, 4, 3, 1, 0, 1, 2, 0]
    exact = special.softmax([log_rate(y[:k], 2) + log_rate(y[k:], 3) for k in range(2, 9)])
    found = fit(model, "mcmc", {"y": y})
    assert found.complete
    assert found.numbers["probabilities"]["k"] == pytest.approx(exact, abs=0.02)
    assert found.numbers["mean"]["a"] == pytest.approx(
        exact @ ((2 + np.cumsum(y)[1:8]) / np.arange(3, 10)), rel=0.01
    )


def test_a_change_point_between_rates_that_cannot_be_integrated_out():
    model = """y[t] ~ Poisson(exp(a)), t = 1..k; y[t] ~ Poisson(exp(b)), t = k+1..n
        a ~ Normal(0, 1); b ~ Normal(0, 1); k ~ DiscreteUniform(1, n - 1)"""
    y, grid = [4, 5, 4, 3, 1, 0, 1, 2, 0], np.linspace(-5, 5, 200)[:, None]

    def evidence(counts):
        return special.logsumexp(stats.poisson.logpmf(counts, np.exp(grid)).sum(axis=1) - grid[:, 0] ** 2 / 2)

    exact = special.softmax([evidence(y[:k]) + evidence(y[k:]) for k in range(1, 9)])
    assert fit(model, "mcmc", {"y": y}).numbers["probabilities"]["k"] == pytest.approx(exact, abs=0.025)


def test_groups_by_a_column_that_barely_differ_are_integrated_out():
    y, g = np.array([0.3, -1, 0.8, 0.1, -0.4, 1.2, 0.2, -0.6]), np.array([1, 2, 3, 4, 4, 3, 2, 2])

    def joint(points):
        covariances = np.eye(8) + points[:, 1, None, None] ** 2 * (g[:, None] == g)
        gaps = (y - points[:, :1])[..., None]
        squares = (gaps * np.linalg.solve(covariances, gaps)).sum(axis=(1, 2)) + (points**2).sum(axis=1)
        return -(squares + np.linalg.slogdet(covariances)[1]) / 2

    mean, variance = moments(*on_grid(joint, np.linspace(-4, 4, 60), np.arange(0.02, 5, 0.04))[:2])
    model = """y[i] ~ Normal(theta[g[i]], 1); theta[j] ~ Normal(mu, tau^2), j = 1..J
        mu ~ Normal(0, 1); tau ~ Truncated(Normal(0, 1), lower=0)"""
    found = fit(model, "mcmc", {"y": y, "g": g, "J": 5})
    assert (found.complete, found.record()["integrated_out"]) == (True, ["theta"])
    assert [found.numbers["mean"][name] for name in ("mu", "tau")] == pytest.approx(mean, abs=0.03)
    assert [found.numbers["variance"][name] for name in ("mu", "tau")] == pytest.approx(variance, rel=0.08)


@pytest.mark.parametrize("most", [12, 20_000])
def test_a_number_of_trials_is_at_least_the_successes(most):
    found = fit(f"y ~ Binomial(N, p); N ~ DiscreteUniform(1, {most}); p ~ Beta(20, 20)", "mcmc", {"y": 5})
    exact = stats.betabinom.pmf(5, np.arange(1, most + 1), 20, 20)
    assert found.complete
    assert found.numbers["probabilities"]["N"] == pytest.approx(exact / exact.sum(), abs=0.02)


@pytest.mark.parametrize("seed", range(2))
def test_eight_schools_are_sampled_without_their_funnel(seed):
    y, s = np.array([28, 8, -3, 7, -1, 1, 18, 12]), np.array([15, 10, 16, 11, 9, 11, 10, 18])

    def joint(points):
        return stats.norm.logpdf(y, points[:, :1], np.hypot(s, points[:, 1:])).sum(axis=1)

    mean, variance = moments(*on_grid(joint, np.linspace(-80, 100, 181), np.arange(0.1, 200, 0.2))[:2])
    model = "y[j] ~ Normal(theta[j], s[j]^2); theta[j] ~ Normal(mu, tau^2); mu ~ kernel(1); tau ~ kernel(1, tau > 0)"
    found = fit(model, "mcmc", {"y": y, "s": s}, seed=seed)
    assert (found.complete, found.record()["integrated_out"]) == (True, ["theta", "mu"])
    assert [found.numbers["mean"][name] for name in ("mu", "tau")] == pytest.approx(mean, rel=0.03)
    assert [found.numbers["variance"][name] for name in ("mu", "tau")] == pytest.approx(variance, rel=0.08)


def test_probit_regression_by_its_latent_values():
    random = np.random.default_rng(0)
    x = random.normal(size=60).round(2)
    y = 1 * (x + random.normal(size=60) > 0)

    def joint(b):
        return stats.norm.logcdf(b * x * (2 * y - 1)).sum(axis=1) - b[:, 0] ** 2 / 8

    mean, variance = moments(*on_grid(joint, np.linspace(-2, 5, 300))[:2])
    model = "y[i] ~ PointMass(z[i] > 0); z[i] ~ Normal(b * x[i], 1); b ~ Normal(0, 2^2)"
    found = fit(model, "mcmc", {"x": x, "y": y})
    assert found.complete
    assert np.all((found.draws["z"] > 0) == y)
    assert found.numbers["mean"]["b"] == pytest.approx(mean[0], rel=0.02)
    assert found.numbers["variance"]["b"] == pytest.approx(variance[0], rel=0.08)


@pytest.mark.parametrize("correlation", [-0.3, 0, 0.6, 0.97])
def test_the_diagnostics_are_those_of_arviz(correlation):
    draws = np.random.default_rng(0).normal(size=(5, 8, 1000))
    for step in range(1, 1000):
        draws[..., step] += correlation * draws[..., step - 1]
    draws[0, 0] += 1
    assert effective_size(draws) == pytest.approx(array_stats.ess(draws, method="mean"), rel=0.04)
    assert rhat(draws) == pytest.approx(array_stats.rhat(draws, method="split"))


@pytest.mark.parametrize("method", ["variational", "mcmc"])
def test_two_names_for_the_same_range(method):
    model = "y[i] ~ Normal(u[i] + v[i], 1), i = 1..n; u[i] ~ Normal(0, 1), i = 1..n; v[j] ~ Normal(0, 1), j = 1..n"
    assert listed(fit(model, method, {"y": [3, 6, -9]}).numbers["mean"]) == pytest.approx(
        [1, 2, -3] * 2, abs=0.06
    )


def test_unknowns_with_no_derived_conditional_take_generic_steps_on_the_densities(monkeypatch):
    def undecided(model, variable, names):
        if variable.name != "z":
            raise Undecided("no conditional")
        return conditional(model, variable, names)

    values = {"x": COUNTS, "s": [1, 8], "a": [1, 2]}
    wanted = fit(MIXTURE, "mcmc", values).numbers
    monkeypatch.setattr("derive.approximation.sweeps.conditional", undecided)
    found = fit(MIXTURE, "mcmc", values, tolerance=0.04)
    assert (found.complete, found.record()["generic"]) == (True, ["r", "w"])
    gaps = listed(found.numbers["mean"]) - listed(wanted["mean"])
    assert np.all(
        abs(gaps) < 4.5 * np.hypot(listed(found.numbers["mean_error"]), listed(wanted["mean_error"]))
    )


def test_a_datum_that_no_component_can_give_is_refused():
    values = {"y": [0.5, 7], "u": [1, 3], "w": [0.5, 0.5]}
    with pytest.raises(derive.InputError, match="are the data possible"):
        fit("y[i] ~ Uniform(0, u[z[i]]); z[i] ~ Categorical(w)", "mcmc", values)


def test_an_ensemble_refuses_ragged_unknowns():
    model = "y[j,i] ~ Normal(u[j,i], 1), j = 1..J, i = 1..n[j]; u[j,i] ~ Normal(0, 1), j = 1..J, i = 1..n[j]"
    with pytest.raises(derive.InputError, match="ragged"):
        fit(model, "mcmc", {"y": [[1, 2], [3]]}, sampler="ensemble")


Y = np.array([[1, 2, 4], [-1, 0.5, 1]])
ROWS, COLUMNS = np.repeat(np.eye(2), 3, axis=0), np.tile(np.eye(3), (2, 1))
LINEAR = [
    (
        "a[j] + b[k]",
        "a[j] ~ Normal(0, 1), j = 1..J; b[k] ~ Normal(0, 1), k = 1..K",
        np.hstack([ROWS, COLUMNS]),
    ),
    ("a[j] + c", "a[j] ~ Normal(0, 1), j = 1..J; c ~ Normal(0, 1)", np.hstack([ROWS, np.ones((6, 1))])),
    ("u[k,j]", "u[k,j] ~ Normal(0, 1), k = 1..K, j = 1..J", np.eye(6)[[0, 2, 4, 1, 3, 5]]),
    (
        "u[j,k] + a[j]",
        "u[j,k] ~ Normal(0, 1), j = 1..J, k = 1..K; a[j] ~ Normal(0, 1), j = 1..J",
        np.hstack([np.eye(6), ROWS]),
    ),
]


@pytest.mark.parametrize(("method", "sampler"), [("laplace", "auto"), ("mcmc", "auto"), ("mcmc", "ensemble")])
@pytest.mark.parametrize(("mean", "priors", "design"), LINEAR)
def test_every_method_on_two_indices(mean, priors, design, method, sampler):
    model = f"y[j,k] ~ Normal({mean}, 1), j = 1..J, k = 1..K; {priors}"
    covariance = np.linalg.inv(np.eye(design.shape[1]) + design.T @ design)
    if method == "laplace" and "u[" in mean:
        with pytest.raises(derive.InputError, match="one index"):
            fit(model, method, {"y": Y})
        return
    numbers = fit(model, method, {"y": Y}, sampler=sampler, tolerance=0.04).numbers
    close = {"abs": 1e-6 if method == "laplace" else 0.1}
    assert listed(numbers["mean"]) == pytest.approx(covariance @ design.T @ Y.ravel(), **close)
    assert listed(numbers["variance"]) == pytest.approx(np.diag(covariance), **close)
