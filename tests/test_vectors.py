"""Models of vectors and matrices, against the conditioning of a joint Normal in NumPy and against SciPy."""

import numpy as np
import pytest
from scipy import linalg
from scipy import stats as s

import derive

RANDOM = np.random.default_rng(5)


def definite(size):
    root = RANDOM.normal(size=(size, size))
    return np.round(root @ root.T + np.eye(size), 2)


def normal(*shape):
    return np.round(RANDOM.normal(size=shape), 2)


Y, U, W, ROWS, S, V, M = normal(3), normal(3), normal(3, 2), normal(4, 3), definite(3), definite(2), normal(2)
I2, I3, I4 = map(np.eye, (2, 3, 4))


def conditioned(y, design, offset, noise, mean, spread):
    """For y ~ N(design θ + offset, noise) and θ ~ N(mean, spread): mean, covariance and log evidence."""
    y, mean, spread = np.ravel(y), np.atleast_1d(mean), np.atleast_2d(spread)
    design = np.reshape(design, (len(y), -1))
    centre, total = design @ mean + offset, design @ spread @ design.T + noise
    gain = spread @ design.T @ np.linalg.inv(total)
    evidence = s.multivariate_normal(centre, total).logpdf(y)
    return mean + gain @ (y - centre), spread - gain @ design @ spread, evidence


def agrees(proof, name, wanted):
    mean, covariance, evidence = wanted
    numbers = proof.numbers
    assert proof.verdict in ("conjugate", "closed-form")
    assert proof.complete
    assert np.ravel(numbers["mean"][name]) == pytest.approx(mean)
    assert np.ravel(numbers["variance"][name]) == pytest.approx(np.diag(covariance))
    assert numbers["log_evidence"] == pytest.approx(evidence)


LINEAR = {
    "y ~ MultivariateNormal(t * u, I); t ~ Normal(0, 1)":
        ({"y": Y, "u": U}, (Y, U, 0, I3, 0, 1)),
    "y ~ MultivariateNormal(c + u * t / 2, S); t ~ Normal(1, 2^2)":
        ({"y": Y, "u": U, "S": S, "c": ROWS[0]}, (Y, U / 2, ROWS[0], S, 1, 4)),
    "y ~ MultivariateNormal(t * W @ m, precision=S); t ~ Normal(1, precision=3)":
        ({"y": Y, "W": W, "m": M, "S": S}, (Y, W @ M, 0, np.linalg.inv(S), 1, 1 / 3)),
    "y[i] ~ MultivariateNormal(t * u, S); t ~ Normal(0, 1)":
        ({"y": ROWS, "u": U, "S": S}, (ROWS, np.tile(U, 4), 0, np.kron(I4, S), 0, 1)),
    "y[i] ~ MultivariateNormal(t[i] * u, S); t[i] ~ Normal(0, 1)":
        ({"y": ROWS, "u": U, "S": S}, (ROWS, np.kron(I4, U[:, None]), 0, np.kron(I4, S), np.zeros(4), I4)),
    "y[i] ~ MultivariateNormal(W @ t[i], sigma^2 * I); t[i] ~ MultivariateNormal(0, I)":
        ({"y": ROWS, "W": W, "sigma": 0.5}, (ROWS, np.kron(I4, W), 0, np.eye(12) / 4, np.zeros(8), np.eye(8))),
    "y[i] ~ MultivariateNormal(W @ t[i] + u, S); t[i] ~ MultivariateNormal(m, V)":
        ({"y": ROWS, "W": W, "u": U, "S": S, "m": M, "V": V}, (ROWS, np.kron(I4, W), np.tile(U, 4), np.kron(I4, S), np.tile(M, 4), np.kron(I4, V))),
    "y[i] ~ MultivariateNormal(t[i], S[i]); t[i] ~ MultivariateNormal(u, I)":
        ({"y": ROWS[:2], "u": U, "S": [S, I3]}, (ROWS[:2], np.eye(6), 0, linalg.block_diag(S, I3), np.tile(U, 2), np.eye(6))),
    "y[i] ~ Normal(x[i] @ t[i], 1); t[i] ~ MultivariateNormal(m, V)":
        ({"y": Y, "x": W, "m": M, "V": V}, (Y, linalg.block_diag(*W), 0, I3, np.tile(M, 3), np.kron(I3, V))),
}  # fmt: skip


@pytest.mark.parametrize("model", LINEAR)
def test_linear_models(model):
    values, oracle = LINEAR[model]
    agrees(derive.posterior(model, values=values), "t", conditioned(*oracle))


def test_each_vector_of_a_plate_has_its_square_completed_and_its_covariance():
    model = "x[i] ~ MultivariateNormal(W @ z[i], I); z[i] ~ MultivariateNormal(0, I)"
    proof = derive.posterior(model, values={"x": ROWS, "W": W})
    assert "(zᵢ − μᵢ′)ᵀ Σ′⁻¹ (zᵢ − μᵢ′) − μᵢ′ᵀ Σ′⁻¹ μᵢ′ + const" in proof.text()
    assert np.array(proof.numbers["covariance"]["z"]) == pytest.approx(
        np.array([np.linalg.inv(W.T @ W + I2)] * 4)
    )
