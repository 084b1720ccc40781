"""Beliefs against SciPy's densities, integrated numerically, and against textbook formulas."""

import numpy as np
import pytest
from belief_cases import CASES, SPD, VECTORS, X, after, prior_of
from scipy import integrate, special, stats

import derive
from derive import InputError

# For each case: the prior's density, the likelihood of each row, and a range that holds the posterior.
ORACLES = {
    "coin": (stats.beta(3, 2).pdf, lambda p, x: stats.bernoulli.pmf(x, p), (0, 1)),
    "flat": (np.ones_like, lambda p, y, m: stats.binom.pmf(y, m, p), (0, 1)),
    "trials": (stats.beta(3, 2).pdf, lambda p, x, m: stats.binom.pmf(x, m, p), (0, 1)),
    "failures": (stats.beta(3, 2).pdf, lambda p, x: p * (1 - p) ** x, (0, 1)),
    "exposures": (stats.gamma(3, scale=2).pdf, lambda r, y, t: stats.poisson.pmf(y, r * t), (0, 12)),
    "six": (stats.gamma(3, scale=0.5).pdf, lambda r, x: r * np.exp(-r * x), (0, 8)),
    "mean": (stats.norm(1, 2).pdf, lambda mu, x: stats.norm.pdf(x, mu, 1.5), (-6, 8)),
    "logarithm": (
        stats.norm(0, 2).pdf,
        lambda mu, x: stats.lognorm.pdf(x, 3**-0.5, scale=np.exp(mu)),
        (-3, 3),
    ),
    "weighted": (stats.norm(3, 2).pdf, lambda c, y, x, v: stats.norm.pdf(y, c * x, np.sqrt(v)), (-2, 3)),
    "weibull": (
        stats.invgamma(3, scale=2).pdf,
        lambda t, x: stats.weibull_min.pdf(x, 1.5, scale=t ** (2 / 3)),
        (0, 60),
    ),
    "upper": (stats.pareto(3, scale=2).pdf, lambda t, x: stats.uniform.pdf(x, 0, t), (2.1, 60)),
    "angles": (stats.vonmises(2, 1).pdf, lambda mu, x: stats.vonmises.pdf(x, 3, mu), (-np.pi, np.pi)),
    "laplace": (stats.invgamma(3, scale=2).pdf, lambda s, x: stats.laplace.pdf(x, 1, s), (0, 40)),
    "own-density": (stats.gamma(3, scale=0.5).pdf, lambda t, x: stats.beta.pdf(x, t, 1), (0, 12)),
    "own-kernel": (stats.invgamma(3, scale=2).pdf, lambda t, x: stats.rayleigh.pdf(x, scale=t**0.5), (0, 50)),
    "own-family": (
        lambda k: 6**k * special.rgamma(k),
        lambda k, x: stats.gamma.pdf(x, k, scale=0.5),
        (0, 50),
    ),
    "truncated": (stats.beta(3, 2).pdf, lambda p, y: stats.binom.pmf(y, 20, p), (0.1, 0.4)),
    "mixture": (
        lambda p: 0.75 * stats.beta.pdf(p, 3, 8) + 0.25 * stats.beta.pdf(p, 8, 2),
        lambda p, x: stats.bernoulli.pmf(x, p),
        (0, 1),
    ),
    "two-peaks": (
        lambda mu: 0.3 * stats.norm.pdf(mu, 3) + 0.7 * stats.norm.pdf(mu, 0, 2),
        lambda mu, x: stats.norm.pdf(x, mu),
        (-4, 6),
    ),
}


@pytest.mark.parametrize("name", ORACLES)
def test_one_unknown_against_quadrature(name):
    prior, likelihood, (low, high) = ORACLES[name]
    data = {key: np.atleast_1d(value) for key, value in CASES[name][2].items()}
    grid = np.linspace(low + 1e-12, high - 1e-12, 20_001)
    density = prior(grid) * likelihood(grid[:, None], **data).prod(axis=1)
    evidence = integrate.simpson(density, x=grid)
    density /= evidence
    if name in ("own-family", "truncated"):
        evidence /= integrate.simpson(prior(grid), x=grid)
    below = integrate.cumulative_simpson(density, x=grid, initial=0)
    mean = integrate.simpson(grid * density, x=grid)
    variance = integrate.simpson((grid - mean) ** 2 * density, x=grid)
    belief, start = after(name), 0
    if name == "angles":
        resultant = integrate.simpson(np.exp(1j * grid) * density, x=grid)
        mean, variance = np.angle(resultant), 1 - abs(resultant)
        start = np.interp(np.angle(-resultant), grid, below)
    assert (belief.mean(), belief.variance()) == pytest.approx((mean, variance), rel=2e-6)
    assert belief.log_evidence() == pytest.approx(np.log(evidence), abs=1e-6)
    assert belief.mode() == pytest.approx(grid[np.argmax(density)], abs=grid[1] - grid[0])
    ends = [*belief.interval(0.9), belief.median()]
    assert (np.interp(ends, grid, below) - start) % 1 == pytest.approx([0.05, 0.95, 0.5], abs=1e-5)
    assert belief.sf(mean) == pytest.approx(1 - np.interp(mean, grid, below), abs=1e-5)
    assert stats.kstest(belief.sample(500, seed=1), lambda x: np.interp(x, grid, below)).pvalue > 1e-3
    (_, new), *covariates = first = [(key, value[0]) for key, value in data.items()]
    law = belief.predictive(**dict(covariates))
    expected = integrate.simpson(density * likelihood(grid, **dict(first)), x=grid)
    assert (law.pmf if hasattr(law, "pmf") else law.pdf)(new) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("name", CASES)
def test_floats_agree_with_the_worked_example(name):
    statements, constants, data = CASES[name]
    numbers, belief = derive.posterior(statements, values=constants | data).numbers, after(name)
    for kind in ("mean", "variance"):
        for unknown, value in numbers[kind].items():
            if value is not None and (unknown, name) not in (("u", "filter"), ("u", "level")):
                assert getattr(belief, kind)(unknown) == pytest.approx(np.array(value), rel=1e-9)
    if name != "jeffreys":
        assert belief.log_evidence() == pytest.approx(numbers["log_evidence"], rel=1e-9)


def test_the_published_figures_for_437_girls_in_980_births():
    belief = after("flat")
    assert np.round([belief.mean(), *belief.interval(0.95)], 3).tolist() == [0.446, 0.415, 0.477]


def test_a_posterior_on_the_integers():
    counts = np.arange(21)
    joint = stats.betabinom.pmf(counts, 20, 3, 2) * stats.hypergeom.pmf(2, 20, counts, 5)
    belief, masses = after("urn"), joint / joint.sum()
    assert belief.distribution().pmf(counts) == pytest.approx(masses)
    assert belief.predictive().pmf(3) == pytest.approx(masses @ stats.hypergeom.pmf(3, 20, counts, 5))


def test_two_unknowns_are_drawn_jointly():
    x, belief = np.array(X), after("both")
    kappa, shape = 2 + 6, 3 + 3
    centre, scale = (2 + x.sum()) / kappa, 2 + 3 * x.var() + 6 * (x.mean() - 1) ** 2 / kappa
    marginal = stats.t(2 * shape, centre, np.sqrt(scale / shape / kappa))
    assert belief.interval(0.9)["mu"] == pytest.approx(marginal.interval(0.9))
    drawn = belief.sample(4000, seed=2)
    standard = (drawn["mu"] - centre) / np.sqrt(drawn["sigma^2"] / kappa)
    assert stats.kstest(standard, stats.norm.cdf).pvalue > 1e-3
    assert stats.kstest(drawn["sigma^2"], stats.invgamma(shape, scale=scale).cdf).pvalue > 1e-3
    assert abs(np.corrcoef(standard**2, drawn["sigma^2"])[0, 1]) < 0.05


def test_regression_against_the_normal_equations():
    design, y, before = np.array(VECTORS), np.array(X), np.array([1, -1])
    precision = SPD + design.T @ design
    weights = np.linalg.solve(precision, SPD @ before + design.T @ y)
    shape, scale = 6, 2 + (y @ y + before @ SPD @ before - weights @ precision @ weights) / 2
    belief, new = after("regression"), np.array([1.0, 2.0])
    covariance = scale / (shape - 1) * np.linalg.inv(precision)
    assert belief.mean("w") == pytest.approx(weights)
    assert belief.covariance("w") == pytest.approx(covariance)
    assert np.cov(belief.sample(20_000, seed=3)["w"].T) == pytest.approx(covariance, rel=0.1)
    spread = np.sqrt(scale / shape * (1 + new @ np.linalg.solve(precision, new)))
    assert belief.predictive(X=new).interval(0.9) == pytest.approx(
        stats.t(12, new @ weights, spread).interval(0.9)
    )
    assert belief.predictive(X=design).loc == pytest.approx(design @ weights)


def test_each_entry_of_a_dirichlet():
    belief, law = after("categories"), stats.beta([3, 3, 6], [9, 9, 6])
    assert np.array(belief.interval(0.8)) == pytest.approx(np.array(law.interval(0.8)))
    assert belief.mode() == pytest.approx(np.array([2, 2, 5]) / 9)
    assert belief.predictive().pmf([1, 2, 3]) == pytest.approx([0.25, 0.25, 0.5])


def test_a_mode_at_an_end_or_nowhere():
    arms = derive.posterior(CASES["coin"][0]).bind(a=[1, 4, 1, 0.5, 3, 0.5], b=[4, 1, 1, 0.5, 3, 2])
    np.testing.assert_allclose(arms.mode(), [0, 1, np.nan, np.nan, 0.5, 0], atol=1e-12)


def test_a_predictive_with_no_mean():
    law = derive.posterior(CASES["failures"][0]).bind(a=1, b=1).predictive()
    assert law.cdf([0, 1, 8]) == pytest.approx([1 / 2, 2 / 3, 9 / 10])


def test_a_moment_that_does_not_exist_is_nan():
    belief = derive.posterior(CASES["laplace"][0]).bind(a=1.5, b=2)
    assert belief.mean() == 4
    assert np.isnan(belief.variance())


@pytest.mark.parametrize(
    ("statements", "data"),
    [
        ("x[i] ~ Poisson(l); l ~ Jeffreys()", [2, 3]),
        ("x[i] ~ Normal(mu, 1); mu ~ kernel(1)", [2, 3]),
        ("x[i] ~ Bernoulli(p); p ~ kernel(1 / (p * (1 - p)), 0 < p < 1)", [1, 0]),
        ("x[i] ~ Exponential(l); l ~ kernel(1 / l, l > 0)", [2, 3]),
    ],
)
def test_an_improper_prior_has_no_evidence_and_no_summary_before_data(statements, data):
    before = derive.posterior(statements).bind()
    with pytest.raises(InputError, match="improper"):
        before.mean()
    assert np.isfinite(before.update(x=data).mean())
    with pytest.raises(InputError, match="improper prior"):
        before.update(x=data).log_evidence()


def test_a_full_conditional_takes_the_other_unknown_as_a_constant():
    statements = "x[i] ~ Normal(mu, sigma^2); mu ~ Normal(0, 1); sigma^2 ~ InverseGamma(a, b)"
    belief = derive.posterior(statements, of="mu").bind(sigma=2, a=1, b=1).update(x=X)
    assert belief.mean() == pytest.approx(sum(X) / 4 / (6 / 4 + 1))


def test_a_model_without_a_closed_form_is_refused():
    with pytest.raises(InputError, match="closed form"):
        derive.posterior("x[i] ~ Poisson(l); l ~ LogNormal(0, 1)").bind()


def test_what_is_handed_in_or_out_is_not_shared():
    alpha = np.array([1.0, 2.0, 3.0])
    belief = derive.posterior(CASES["categories"][0]).bind(a=alpha)
    alpha[0] = belief.mean()[0] = belief.parameters()["alpha"][0] = 100
    belief.distribution().alpha[0] = 100
    assert belief.parameters()["alpha"].tolist() == [1, 2, 3]
    assert belief == prior_of("categories")
    with pytest.raises(AttributeError):
        belief.alpha = 3


@pytest.mark.parametrize("value", [0.1, 1 / 3, 0.7, 1e9 + 0.1])
def test_equal_observations_leave_a_flat_prior_improper(value):
    flat = derive.posterior("x[i] ~ Normal(mu, var=v)", "mu ~ kernel(1)", "v ~ kernel(1 / v, v > 0)").bind()
    with pytest.raises(derive.InputError, match="improper"):
        flat.update(x=[value] * 3).parameters()


def test_a_predictive_after_very_many_counts_is_right_or_refused():
    trials = derive.posterior("x[i] ~ Binomial(10, p)", "p ~ Beta(a, b)").bind(a=1e15, b=3e15)
    assert trials.predictive().pmf(range(11)) == pytest.approx(stats.binom(10, 0.25).pmf(range(11)), rel=1e-9)
    counts = derive.posterior("x[i] ~ Poisson(l)", "l ~ Gamma(a, b)").bind(a=3e15, b=1e15)
    with pytest.raises(derive.InputError, match="floating point"):
        counts.predictive()


def test_draws_that_floats_cannot_hold_are_refused():
    model = (
        "y ~ MultivariateNormal(X @ w, v * I)",
        "w ~ MultivariateNormal(0, v * V)",
        "v ~ InverseGamma(2, 2)",
    )
    design = np.column_stack([np.ones(9), 1e8 + np.arange(9)])
    belief = derive.posterior(*model).bind(V=1e20 * np.eye(2)).update(X=design, y=np.arange(9) % 4)
    with pytest.raises(derive.InputError, match="centre the covariates"):
        belief.sample(5, seed=0)


@pytest.mark.parametrize("df", [1.5, 2.5, 9])
def test_the_variance_of_each_entry_of_a_covariance_matrix(df):
    model = "x[i] ~ MultivariateNormal(m, S)", "S ~ InverseWishart(df, P)"
    rows = np.array([[1, 2], [0.5, -1], [2, 2]])
    belief = derive.posterior(*model).bind(m=[0, 0], df=df, P=SPD).update(x=rows)
    expected = stats.invwishart(df + 3, SPD + rows.T @ rows).var() if df > 2 else np.full((2, 2), np.nan)
    assert belief.variance() == pytest.approx(expected, nan_ok=True)


@pytest.mark.parametrize("unit", [1e5, 1e-9])
def test_the_units_of_a_covariate_change_nothing(unit):
    model = "y ~ MultivariateNormal(X @ w, v * I); w ~ MultivariateNormal(0, v * V); v ~ InverseGamma(2, 2)"
    random, units = np.random.default_rng(0), np.array([1, unit])
    design, y = np.column_stack([np.ones(30), random.normal(size=30)]), random.normal(size=30)
    plain, scaled = (
        derive.posterior(model).bind(V=np.diag(1 / u**2)).update(X=design * u, y=y)
        for u in (np.ones(2), units)
    )
    assert scaled.sample(5, seed=1)["w"] * units == pytest.approx(plain.sample(5, seed=1)["w"])
    law, expected = scaled.distribution("w"), stats.multivariate_t(**{
        "shape" if name == "scale" else name: x for name, x in plain.parameters("w").items()
    })  # fmt: skip
    assert law.cov == pytest.approx(scaled.covariance("w"), abs=0, rel=1e-6)
    assert law.pdf(0.1 / units) == pytest.approx(expected.pdf([0.1, 0.1]) * unit)
    assert (law.rvs(4000, random_state=1) * units).std(axis=0) == pytest.approx(
        plain.variance("w") ** 0.5, rel=0.1
    )


@pytest.mark.parametrize("prior", ["VonMises(0, 1)", "Uniform(-pi, pi)"])
def test_an_angle_near_a_half_turn(prior):
    x = np.array([3.0, -3.05, 2.9, -2.8])
    belief = derive.posterior("x[i] ~ VonMises(m, 3)", f"m ~ {prior}").bind().update(x=x)
    resultant = 3 * np.exp(1j * x).sum() + ("VonMises" in prior)
    law = stats.vonmises(abs(resultant), np.angle(resultant))
    assert [belief.mean(), belief.mode(), belief.median()] == pytest.approx([np.angle(resultant)] * 3)
    assert belief.interval(0.9) == pytest.approx(law.interval(0.9))
    assert belief.variance() == pytest.approx(1 - special.i1(abs(resultant)) / special.i0(abs(resultant)))
    assert belief.predictive().mean() == pytest.approx(np.angle(resultant))
    assert abs(belief.sample(200, seed=0)).max() <= np.pi


def test_a_predictive_with_no_formula_has_the_moments_that_exist():
    model = "y[i] ~ Exponential(r); r ~ Truncated(Gamma(0.5, 1), upper=3)"
    law = derive.posterior(model).bind().update(y=1).predictive()
    # The posterior goes as √r·exp(−2r), so 1/r has a mean and 1/r² has none.
    assert law.mean() == pytest.approx(4 * special.gammainc(0.5, 6) / special.gammainc(1.5, 6), rel=1e-8)
    assert np.isnan(law.var())
    model = "y[i] ~ Poisson(r * t[i]); r ~ Truncated(Gamma(2, 1), upper=3)"
    law = derive.posterior(model).bind().update(y=[1, 4], t=[1, 2]).predictive(t=2.5)
    first, second = (
        special.poch(7, k) / 4**k * special.gammainc(7 + k, 12) / special.gammainc(7, 12) for k in (1, 2)
    )
    assert law.var() == pytest.approx(2.5 * first + 2.5**2 * (second - first**2))


def test_a_constant_that_only_a_definition_uses_is_accepted():
    proof = derive.posterior("x[i] ~ Poisson(r); r ~ Gamma(2, 1); s = c * r")
    assert proof.bind(c=3).update(x=4).mean() == 3
