"""Effective draws for each second of processor time, of derive's sampler and of JAGS.

Each run is a new process. derive's time has the reading of model and data, the derivation with its checks, the
warm-up and the diagnostics of every unknown; its whole process adds Python's start and the imports. JAGS's is its
whole process, for one chain with the default modules, which records only the continuous unknowns and does not
write them. For both, the figure is ArviZ's least bulk ESS over the continuous unknowns, from a second run with
the same seed that is not timed.
"""

import resource
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).parents[1] / "tests"))
REPEATS, JAGS_STEPS = 3, 5_000


def rates(random):
    ours = "y[i] ~ Poisson(theta[i]); theta[i] ~ Gamma(3, rate=beta); beta ~ Gamma(1, rate=1)"
    theirs = """for (i in 1:length(y)) { y[i] ~ dpois(theta[i]); theta[i] ~ dgamma(3, beta) }
        beta ~ dgamma(1, 1)"""
    return ours, theirs, {"y": random.poisson(random.gamma(3, 2, 500))}, ["theta", "beta"]


def groups(random):
    ours = """y[i] ~ Normal(theta[g[i]], precision=tau); theta[j] ~ Normal(mu, precision=kappa), j = 1..J
        mu ~ Normal(0, var=100); tau ~ Gamma(2, rate=2); kappa ~ Gamma(2, rate=2)"""
    theirs = """for (i in 1:length(y)) { y[i] ~ dnorm(theta[g[i]], tau) }
        for (j in 1:J) { theta[j] ~ dnorm(mu, kappa) }
        mu ~ dnorm(0, 0.01); tau ~ dgamma(2, 2); kappa ~ dgamma(2, 2)"""
    g = np.repeat(np.arange(100), 20)
    data = {"y": random.normal(random.normal(3, 2, 100)[g], 1.5).round(3), "g": g + 1, "J": 100}
    return ours, theirs, data, ["theta", "mu", "tau", "kappa"]


def mixture(random):
    ours = """x[i] ~ Normal(mu[z[i]], precision=tau[z[i]]); z[i] ~ Categorical(w); w ~ Dirichlet(alpha)
        mu[k] ~ Normal(m[k], var=1), k = 1..K; tau[k] ~ Gamma(2, rate=2), k = 1..K"""
    theirs = """for (i in 1:length(x)) { x[i] ~ dnorm(mu[z[i]], tau[z[i]]); z[i] ~ dcat(w) }
        for (k in 1:3) { mu[k] ~ dnorm(m[k], 1); tau[k] ~ dgamma(2, 2) }
        w ~ ddirch(alpha)"""
    centres = np.array([-5.0, 0, 5])
    x = random.normal(random.choice(centres, 1000, p=[0.3, 0.5, 0.2])).round(3)
    return ours, theirs, {"x": x, "m": centres, "alpha": [1, 1, 1]}, ["mu", "tau", "w"]


# With derive's default tolerance first. Half of it takes four times the draws.
MODELS = {
    "500 Poisson rates": (rates, (0.02, 0.01)),
    "2,000 observations in 100 groups": (groups, (0.02, 0.01, 0.005)),
    "mixture of 1,000 points": (mixture, (0.02,)),
}


def by_derive(name, seed, tolerance):
    """The draws, and the seconds since the imports."""
    import derive.approximation.api
    import derive.approximation.mcmc

    model, _, data, names = MODELS[name][0](np.random.default_rng(0))
    began = time.process_time()
    found = derive.approximate(model, values=data, seed=int(seed), tolerance=float(tolerance), progress=False)
    assert found.complete
    return [found.draws[name] for name in names], time.process_time() - began


def children_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def least_ess(draws):
    from arviz_stats.base import array_stats

    return min(array_stats.ess(x.reshape(*x.shape[:2], -1), chain_axis=0, draw_axis=1).min() for x in draws)


def ours(name, seed, tolerance):
    """The ESS, and the ESS for each second after the imports and of the whole process."""
    command, before = [sys.executable, __file__, name, str(seed), str(tolerance)], children_seconds()
    inner = float(subprocess.run(command, capture_output=True, check=True).stdout)
    whole, ess = children_seconds() - before, least_ess(by_derive(name, seed, tolerance)[0])
    return ess, ess / inner, ess / whole


def theirs(name, seed):
    from jags import jags

    run = (*MODELS[name][0](np.random.default_rng(0))[1:], JAGS_STEPS)
    ess, before = least_ess(x[None] for x in jags(*run, seed=seed).values()), children_seconds()
    jags(*run, seed=seed, written=False)
    return ess / (children_seconds() - before)


def main():
    print(
        "| model | tolerance | ESS | ESS/s | JAGS's ESS/s | ratio | ratio with imports |\n" + "|---" * 7 + "|"
    )
    seeds = range(1, REPEATS + 1)
    for name, (_, tolerances) in MODELS.items():
        other = np.median([theirs(name, seed) for seed in seeds])
        for tolerance in tolerances:
            ess, rate, whole = np.median([ours(name, seed, tolerance) for seed in seeds], axis=0)
            cells = f"{ess:.0f} | {rate:.0f} | {other:.0f} | {rate / other:.1f} | {whole / other:.1f}"
            print(f"| {name} | {tolerance} | {cells} |", flush=True)


if __name__ == "__main__":
    if sys.argv[1:]:
        print(by_derive(*sys.argv[1:])[1])
    else:
        main()
