"""Approximations that must respect the circle, or the ends of a range."""

import numpy as np
import pytest
from scipy import special, stats

import derive

X = np.array([3.1, -3.1, 3.0, -3.05])


@pytest.mark.parametrize("prior", ["VonMises(0, 1)", "Uniform(-pi, pi)"])
@pytest.mark.parametrize("choices", [{"method": "laplace"}, {}, {"sampler": "ensemble"}], ids=str)
def test_an_angle_whose_bulk_lies_across_a_half_turn(prior, choices):
    resultant = 5 * np.exp(1j * X).sum() + ("VonMises" in prior)
    fit = derive.approximate(
        "x[i] ~ VonMises(m, 5)", f"m ~ {prior}", values={"x": X}, progress=False, **choices
    )
    assert fit.complete
    assert np.exp(1j * fit.numbers["mean"]["m"]) == pytest.approx(resultant / abs(resultant), abs=0.02)
    spread = 1 - special.i1(abs(resultant)) / special.i0(abs(resultant))
    assert fit.numbers["variance"]["m"] == pytest.approx(spread, rel=0.08)
    expected = stats.vonmises(abs(resultant), np.angle(resultant)).pdf([-3.1, 3.1])
    assert fit.density("m", [-3.1, 3.1]) == pytest.approx(expected, rel=0.1)
    assert "mean direction" in fit.text()
    (picture,) = (block for block in fit.styled(pictures="all").page().blocks if block.kind == "picture")
    assert np.ptp(np.array(picture.plot.curves[0].paths[0])[:, 0]) == pytest.approx(
        8 * np.sqrt(2 * spread), rel=0.06
    )


def test_a_mode_at_the_half_turn_itself():
    fit = derive.approximate(
        "x[i] ~ VonMises(m, 9); m ~ VonMises(0, 1)", method="laplace", values={"x": [3, -3]}
    )
    assert fit.complete
    assert abs(fit.numbers["mode"]["m"]) == pytest.approx(np.pi)


@pytest.mark.parametrize(("total", "status"), [(1, 3), (2, 3), (3, 0)])
def test_a_laplace_fit_with_much_of_its_mass_outside_the_range_is_not_reliable(run, total, status):
    model = "x[i] ~ Poisson(r)", "r ~ Gamma(1, 1)"
    fit = derive.approximate(*model, method="laplace", values={"x": [0, total]})
    assert fit.numbers["outside"] == pytest.approx(stats.norm.cdf(-np.sqrt(total)))
    assert ("not to be trusted" in " ".join(fit.text().split())) == (status == 3)
    assert run("approximate", *model, "--method", "laplace", "--set", f"x=0,{total}")[0] == status


@pytest.mark.parametrize("method", ["mcmc", "variational"])
@pytest.mark.parametrize(("shape", "infinite"), [(0.3, {"v": "mean"}), (1.4, {"v": "variance"}), (9, {})])
def test_a_moment_that_does_not_exist_makes_a_fit_unreliable(method, shape, infinite):
    model = f"x[i] ~ Normal(0, var=v); v ~ InverseGamma({shape}, 1)"
    fit = derive.approximate(model, method=method, values={"x": [1]}, progress=False, steps=4000)
    assert fit.record()["infinite"] == infinite
    assert fit.complete == (not infinite)
    assert ("The posterior of v has no" in " ".join(fit.text().split())) == bool(infinite)
