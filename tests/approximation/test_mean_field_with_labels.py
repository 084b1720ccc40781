"""Mean field for labels and several indices, against coordinate ascent by hand and against enumeration."""

import itertools
import math

import numpy as np
import pytest
from approximated import fit
from scipy import special, stats

import derive

LABELS = "z[i] ~ Categorical(w); w ~ Dirichlet(alpha)"
MIXTURE = f"x[i] ~ Normal(mu[z[i]], 1); mu[k] ~ Normal(m[k], 2^2), k = 1..K; {LABELS}"
PRECISIONS = (
    "x[i] ~ Normal(mu[z[i]], precision=tau[z[i]]); mu[k] ~ Normal(0, 10^2), k = 1..K;"
    f"tau[k] ~ Gamma(2, 1), k = 1..K; {LABELS}"
)
COUNTS = f"y[i] ~ Poisson(lambda[z[i]]); lambda[k] ~ Gamma(2, 1/2), k = 1..K; {LABELS}"
TOPICS = (
    "w[d,i] ~ Categorical(phi[z[d,i]]), d = 1..D, i = 1..{0}; z[d,i] ~ Categorical(theta[d]), d = 1..D,"
    " i = 1..{0}; theta[d] ~ Dirichlet(alpha), d = 1..D; phi[k] ~ Dirichlet(beta), k = 1..K"
)
EFFECTS = "theta[j] ~ Normal(mu, 1), j = 1..J; mu ~ Normal(0, 3^2); tau ~ Gamma(2, 1)"
SWEEPS = range(2000)


def solved(model, values):
    found = fit(model, "variational", values)
    assert found.complete
    assert "never fell" in " ".join(found.text().split())
    assert np.diff(found.numbers["elbo_trace"]).min(initial=0) > -1e-9
    return found.numbers


def close(found, expected):
    assert np.array(found) == pytest.approx(np.array(expected), rel=1e-6, abs=1e-8)


def mean_logs(alpha):
    return special.digamma(alpha) - special.digamma(np.sum(alpha, -1, keepdims=True))


def log_beta(alpha):
    return np.sum(special.gammaln(alpha).sum(-1) - special.gammaln(np.sum(alpha, -1)))


def by_enumeration(count, values, log_joint):
    tables = (np.eye(values)[list(z)] for z in itertools.product(range(values), repeat=count))
    return special.logsumexp([log_joint(table) for table in tables])


def test_a_mixture_and_its_bound():
    x, m, alpha = np.array([-3.1, -2.4, -0.2, 0.9, 2.6, 3.3]), np.array([-3, 3]), np.array([1, 2])
    r = np.eye(2)[1 * (x > 0)]
    for _ in SWEEPS:
        variance, counts = 1 / (r.sum(0) + 1 / 4), alpha + r.sum(0)
        mean = variance * (x @ r + m / 4)
        logs = mean_logs(counts) + stats.norm.logpdf(x[:, None], mean) - variance / 2
        r = special.softmax(logs, 1)
    bound = (
        special.logsumexp(logs, 1).sum()
        + np.sum(stats.norm.logpdf(mean, m, 2) - variance / 8 + stats.norm.entropy(0, variance**0.5))
        + ((alpha - 1) @ mean_logs(counts) - log_beta(alpha) + stats.dirichlet.entropy(counts))
    )
    numbers = solved(MIXTURE, {"x": x, "m": m, "alpha": alpha})
    close(numbers["probabilities"]["z"], r)
    close([numbers["mean"]["mu"], numbers["variance"]["mu"]], [mean, variance])
    close(numbers["mean"]["w"], counts / counts.sum())
    close(numbers["elbo"], bound)

    def log_joint(z):
        data = stats.multivariate_normal.logpdf(x, z @ m, np.eye(6) + 4 * z @ z.T)
        return data + log_beta(alpha + z.sum(0)) - log_beta(alpha)

    assert 0 < by_enumeration(6, 2, log_joint) - numbers["elbo"] < 1


def test_a_symmetric_mixture_with_unknown_precisions_leaves_the_saddle():
    random, truth = np.random.default_rng(1), np.repeat([0, 1, 2], [60, 90, 50])
    x, r = random.normal(np.array([-6, 0, 5])[truth], np.array([1, 0.5, 1.5])[truth]), np.eye(3)[truth]
    tau = np.ones(3)
    for _ in SWEEPS:
        variance = 1 / (tau * r.sum(0) + 1 / 100)
        mean = variance * tau * (x @ r)
        squares = (x[:, None] - mean) ** 2 + variance
        shape, rate = 2 + r.sum(0) / 2, 1 + (r * squares).sum(0) / 2
        tau = shape / rate
        r = special.softmax(
            mean_logs(1 + r.sum(0)) + (special.digamma(shape) - np.log(rate) - tau * squares) / 2, 1
        )
    numbers = solved(PRECISIONS, {"x": x, "alpha": [1, 1, 1]})
    order = np.argsort(numbers["mean"]["mu"])
    close(np.array([numbers["mean"]["mu"], numbers["mean"]["tau"]])[:, order], [mean, tau])
    close(np.array(numbers["probabilities"]["z"])[:, order], r)


def test_a_mixture_of_vectors_with_wishart_precisions():
    truth = np.repeat([0, 1], [20, 15])
    x, r = np.random.default_rng(2).normal(np.array([[-4, 0], [4, 3]])[truth]), np.eye(2)[truth]
    precision = np.array([np.eye(2)] * 2)
    for _ in range(200):
        counts = r.sum(0)
        mean = r.T @ x / (counts[:, None] + 1 / 100)
        covariance = np.linalg.inv(precision * (counts[:, None, None] + 1 / 100))
        gaps = np.concatenate([x, [[0, 0]]])[:, None] - mean
        squares = gaps[..., None] * gaps[..., None, :] + covariance
        scale = np.linalg.inv(np.eye(2) + np.einsum("ik,ikab->kab", r, squares[:-1]) + squares[-1] / 100)
        df = 4 + counts
        precision = df[:, None, None] * scale
        logs = special.digamma(df / 2) + special.digamma((df - 1) / 2) + np.linalg.slogdet(scale)[1]
        logs = logs - np.einsum("kab,ikab->ik", precision, squares[:-1])
        r = special.softmax(mean_logs(1 + counts) + logs / 2, 1)
    model = (
        "x[i] ~ MultivariateNormal(mu[z[i]], precision=L[z[i]]); L[k] ~ Wishart(3, I), k = 1..K;"
        f"mu[k] ~ MultivariateNormal(0, precision=L[k] / 100), k = 1..K; {LABELS}"
    )
    means = solved(model, {"x": x, "alpha": [1, 1]})["mean"]
    order = np.argsort(np.array(means["mu"])[:, 0])
    close(np.array(means["mu"])[order], mean)
    close(np.array(means["L"])[order], precision)


def test_a_poisson_mixture():
    y = np.array([0, 1, 2, 1, 12, 15, 9])
    r = np.eye(2)[1 * (y > 5)]
    for _ in SWEEPS:
        shape, rate = 2 + y @ r, 1 / 2 + r.sum(0)
        logs = y[:, None] * (special.digamma(shape) - np.log(rate)) - shape / rate
        r = special.softmax(mean_logs(1 + r.sum(0)) + logs, 1)
    numbers = solved(COUNTS, {"y": y, "alpha": [1, 1]})
    close(sorted(numbers["mean"]["lambda"]), shape / rate)

    def log_joint(z):
        shape, rate = 2 + y @ z, 1 / 2 + z.sum(0)
        rates = special.gammaln(shape) - shape * np.log(rate) + 2 * math.log(1 / 2)
        return rates.sum() - special.gammaln(y + 1).sum() + log_beta(1 + z.sum(0))

    # One factor covers one of the two numberings.
    assert math.log(2) < by_enumeration(7, 2, log_joint) - numbers["elbo"] < math.log(2) + 0.2


@pytest.mark.parametrize(
    ("size", "documents"), [("N", [[1, 1, 2, 1], [3, 3, 3, 2]]), ("N[d]", [[1, 1, 2, 1], [3, 3, 3], [3]])]
)
def test_latent_dirichlet_allocation(size, documents):
    alpha, beta = np.array([0.3, 0.3]), np.array([0.4, 0.5, 0.3])
    words = np.eye(3)[np.concatenate(documents) - 1]
    homes = np.repeat(np.eye(len(documents)), list(map(len, documents)), axis=0)
    r = np.eye(2)[1 * (homes[:, 0] == 0)]
    for _ in SWEEPS:
        theta, phi = alpha + homes.T @ r, beta + r.T @ words
        r = special.softmax(homes @ mean_logs(theta) + words @ mean_logs(phi).T, 1)
    numbers = solved(TOPICS.format(size), {"w": documents, "alpha": alpha, "beta": beta})
    order = np.argsort(np.array(numbers["mean"]["phi"])[:, 2])
    assert list(map(len, numbers["probabilities"]["z"])) == list(map(len, documents))
    close(np.concatenate(numbers["probabilities"]["z"])[:, order], r)
    close(np.array(numbers["mean"]["phi"])[order], phi / phi.sum(1, keepdims=True))
    close(np.array(numbers["mean"]["theta"])[:, order], theta / theta.sum(1, keepdims=True))

    def log_joint(z):
        priors = len(documents) * log_beta(alpha) + 2 * log_beta(beta)
        return log_beta(alpha + homes.T @ z) + log_beta(beta + z.T @ words) - priors

    close(numbers["elbo"], log_joint(r) + special.entr(r).sum())
    assert numbers["elbo"] < by_enumeration(8, 2, log_joint)


@pytest.mark.parametrize(
    ("sample", "values"),
    [
        ("y[j,i] ~ Normal(theta[j], precision=tau), j = 1..J, i = 1..n[j]", {"y": [[1, 2, 4], [-1], [3, 5]]}),
        (
            "y[i] ~ Normal(theta[g[i]], precision=tau)",
            {"y": [3, 1, -1, 2, 5, 4], "g": [3, 1, 2, 1, 3, 1], "J": 3},
        ),
    ],
)
def test_random_effects(sample, values):
    y, g, tau, mu = np.array([1, 2, 4, -1, 3, 5]), np.array([0, 0, 0, 1, 2, 2]), 1, 0
    for _ in SWEEPS:
        variance = 1 / (tau * np.bincount(g) + 1)
        theta = variance * (tau * np.bincount(g, y) + mu)
        mu = theta.sum() / (3 + 1 / 9)
        tau = (2 + 3) / (1 + np.sum((y - theta[g]) ** 2 + variance[g]) / 2)
    numbers = solved(f"{sample}; {EFFECTS}", values)
    close([numbers["mean"]["theta"], numbers["variance"]["theta"]], [theta, variance])
    close([numbers["mean"]["mu"], numbers["mean"]["tau"]], [mu, tau])


def test_crossed_effects():
    y, b, tau = np.random.default_rng(0).normal(1, 2, (3, 4)), np.zeros(4), 1
    for _ in SWEEPS:
        rows, columns = 1 / (4 * tau + 1 / 4), 1 / (3 * tau + 1)
        a = rows * tau * (y - b).sum(1)
        b = columns * tau * (y - a[:, None]).sum(0)
        tau = (2 + 6) / (1 + np.sum((y - a[:, None] - b) ** 2 + rows + columns) / 2)
    model = (
        "y[i,j] ~ Normal(a[i] + b[j], precision=tau), i = 1..n, j = 1..m; a[i] ~ Normal(0, 2^2), i = 1..n;"
        "b[j] ~ Normal(0, 1), j = 1..m; tau ~ Gamma(2, 1)"
    )
    means = solved(model, {"y": y})["mean"]
    close([*means["a"], *means["b"], means["tau"]], [*a, *b, tau])


def test_poisson_factorisation():
    y, v = np.array([[3, 0, 5], [1, 1, 2]]), np.ones(3)
    for _ in SWEEPS:
        u = (2 + y.sum(1)) / (1 + v.sum())
        v = (3 + y.sum(0)) / (2 + u.sum())
    model = (
        "y[i,j] ~ Poisson(u[i] * v[j]), i = 1..n, j = 1..m; u[i] ~ Gamma(2, 1), i = 1..n;"
        "v[j] ~ Gamma(3, 2), j = 1..m"
    )
    means = solved(model, {"y": y})["mean"]
    close([*means["u"], *means["v"]], [*u, *v])


def test_latent_classes_with_two_indices_on_an_unknown():
    y = np.array([[1, 1, 0]] * 8 + [[0, 0, 1]] * 6 + [[1, 0, 1]])
    r = np.eye(2)[y[:, 2]]
    for _ in SWEEPS:
        counts = 1 + np.stack([r.T @ y, r.T @ (1 - y)], -1)
        logs = mean_logs(counts)
        r = special.softmax(mean_logs(1 + r.sum(0)) + y @ logs[..., 0].T + (1 - y) @ logs[..., 1].T, 1)
    model = (
        "y[i,j] ~ Bernoulli(p[z[i],j]), i = 1..n, j = 1..J; z[i] ~ Categorical(w), i = 1..n;"
        "p[k,j] ~ Beta(1, 1), k = 1..K, j = 1..J; w ~ Dirichlet(alpha)"
    )
    found = np.array(solved(model, {"y": y, "alpha": [1, 1]})["mean"]["p"])
    close(found[np.argsort(found[:, 2])], counts[..., 0] / counts.sum(-1))


def test_spike_and_slab():
    x, y, r = np.array([0.8, 1.3, 2.1, 0.6, 1.7]), np.array([1.9, 2.4, 4.7, 0.9, 3.8]), 1
    for _ in SWEEPS:
        variance = 1 / (r * x @ x + 1 / 4)
        mean = variance * r * x @ y
        r = special.expit(math.log(1 / 4) + mean * x @ y - (mean**2 + variance) * x @ x / 2)
    model = "y[i] ~ Normal(g * beta * x[i], 1); beta ~ Normal(0, 2^2); g ~ Bernoulli(0.2)"
    numbers = solved(model, {"x": x, "y": y})
    close([*numbers["probabilities"]["g"], numbers["mean"]["beta"]], [1 - r, r, mean])
    both = [stats.multivariate_normal.pdf(y, None, np.eye(5) + 4 * g * np.outer(x, x)) for g in (0, 1)]
    assert 0 < math.log(np.dot([0.8, 0.2], both)) - numbers["elbo"] < 1e-3


def test_a_switch_between_two_variances():
    y = np.array([0.1, 7, -8])
    r = np.array([0, 1, 1])
    for _ in SWEEPS:
        variance = 1 / (1 + r / 9 + (1 - r) * 10)
        squares = (variance * y) ** 2 + variance
        odds = special.digamma(1 + r.sum()) - special.digamma(4 - r.sum())
        r = special.expit(odds - math.log(90) / 2 + squares * (10 - 1 / 9) / 2)
    model = "y[i] ~ Normal(b[i], 1); b[i] ~ Normal(0, var=9*g[i] + (1 - g[i])/10); g[i] ~ Bernoulli(p); p ~ Beta(1, 1)"
    numbers = fit(model, "variational", {"y": y}).numbers
    close(numbers["probabilities"]["g"], np.stack([1 - r, r], 1))
    close(numbers["mean"]["b"], variance * y)


@pytest.mark.parametrize("event", ["z[i] > 0", "z[i] <= 0"])
def test_probit(event):
    random, b = np.random.default_rng(0), 0
    x = random.normal(size=40)
    y = 1 * (random.normal(x) > 0)
    for _ in range(100):
        z = stats.truncnorm(np.where(y, -b * x, -np.inf), np.where(y, np.inf, -b * x), b * x)
        b = x @ z.mean() / (x @ x + 1 / 4)
    model = f"y[i] ~ PointMass({event}); z[i] ~ Normal(b * x[i], 1); b ~ Normal(0, 2^2)"
    numbers = solved(model, {"x": x, "y": y if ">" in event else 1 - y})
    close([numbers["mean"]["z"], numbers["variance"]["z"]], z.stats())
    close(numbers["mean"]["b"], b)
    bound = special.log_ndtr((2 * y - 1) * b * x).sum() - b**2 / 8 - math.log(4 * x @ x + 1) / 2
    close(numbers["elbo"], bound)


def test_the_page_names_the_counts_once_and_claims_only_a_local_maximum():
    found = fit(COUNTS, "variational", {"y": [0, 1, 12, 15], "alpha": [1, 1]})
    text = " ".join(found.text().split())
    assert text.count("the expected number of items with this label") == 1
    assert found.record()["updates"]["N[k]"] == "sum(r[i, k])"
    assert "local maximum" in text
    assert "in another order" in text


@pytest.mark.parametrize(
    ("model", "unknown"),
    [
        ("y[i] ~ Poisson(z[i] * r); z[i] ~ Bernoulli(p); r ~ Gamma(2, 1); p ~ Beta(1, 1)", "z"),
        (f"x[i] ~ Cauchy(mu[z[i]], 1); mu[k] ~ Normal(0, 1), k = 1..K; {LABELS}", "mu"),
        (
            "y[t] ~ Poisson(a), t = 1..k; y[t] ~ Poisson(b), t = k+1..n; a ~ Gamma(2, 1); b ~ Gamma(2, 1);"
            "k ~ DiscreteUniform(1, n - 1)",
            "k",
        ),
    ],
)
def test_a_refusal_names_the_unknown(model, unknown):
    with pytest.raises(derive.InputError, match=f"for {unknown} "):
        derive.approximate(model, method="variational")
