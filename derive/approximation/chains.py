"""Runs a sampler until the means and variances are good enough, and says how good they are."""

import math
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from arviz_stats.base import array_stats
from tqdm import tqdm

from derive.approximation.angles import circular_sd
from derive.approximation.settings import MAX_KEPT, MAX_STEPS, Settings

GOOD_RHAT = 1.01
# Above this the chains have not met, and what they have drawn so far is more warm-up.
_UNMIXED = 1.05
_BATCH = 20
# By default a run ends when it has kept this many numbers, or done this much work. Counting work and not
# time keeps a seeded run the same on every machine.
_USUAL_KEPT, _USUAL_WORK = 3e7, 6e9
# It gives up early when it would need this many times the steps that are left.
_HOPELESS = 20


class Sampler(Protocol):
    # Each chain is this many walkers.
    walkers: int
    # The steps of the first warm-up, and of the first run after it.
    first: int

    @property
    def astray(self) -> bool:
        """Whether the draws say more about floating point than about the posterior."""

    @property
    def work(self) -> float:
        """Of one step, in numbers read."""

    def advance(self, steps: int) -> Any:
        """By step, then by walker with those of a chain together, then by number."""

    def adapt(self) -> None:
        """What was drawn so far is discarded, and may be used for tuning."""


@dataclass(frozen=True)
class Run:
    """Each array but `draws` has an entry for each number of each unknown."""

    # By number, walker and step.
    draws: Any
    discarded: int
    walkers: int
    mean: Any
    variance: Any
    sd: Any
    # Monte Carlo standard errors.
    mean_error: Any
    variance_error: Any
    ess: Any
    rhat: Any
    good: Any
    astray: bool


def _by_chain(draws: Any, walkers: int) -> Any:
    """The walkers of an ensemble depend on each other, so R-hat takes them together as one chain."""
    numbers, _, steps = draws.shape
    return draws.reshape(numbers, -1, walkers, steps).swapaxes(-1, -2).reshape(numbers, -1, steps * walkers)


class _Errors:
    """The standard errors of the moments, and as shares of the standard deviation and the variance."""

    def __init__(self, draws: Any, discrete: Any, angular: Any) -> None:
        self.mean = draws.mean(axis=(1, 2))
        self.mean[angular] = np.angle(np.exp(1j * draws[angular]).mean(axis=(1, 2)))
        centred = draws - self.mean[:, None, None]
        squares = centred**2
        # For an angle, the sine is to the mean direction what a deviation is to the mean.
        squares[angular] = 2 * np.sin(centred[angular] / 2) ** 2
        self.variance = squares.mean(axis=(1, 2))
        centred[angular] = np.sin(centred[angular]) / (1 - self.variance[angular, None, None])
        sd = np.sqrt(self.variance)
        sd[angular] = circular_sd(self.variance[angular])
        self.sd = sd
        # The library takes a narrow range for a constant, so it is given standard units.
        self.standard = np.nan_to_num(centred / sd[:, None, None])
        self.of_mean = array_stats.mcse(self.standard) * sd
        squares /= np.where(self.variance > 0, self.variance, 1)[:, None, None]
        self.of_variance = array_stats.mcse(squares) * self.variance
        # A whole number that is almost certain has a variance too small to be had to a few per cent.
        scale = np.where(discrete, np.maximum(self.variance, 0.25), self.variance)
        shares = np.maximum(self.of_mean / np.where(angular, sd, np.sqrt(scale)), self.of_variance / scale)
        self.share = np.nan_to_num(shares, nan=np.inf)


def run_chains(sampler: Sampler, discrete: Any, angular: Any, settings: Settings) -> Run:
    with tqdm(
        desc="sampling", unit=" steps", leave=False, disable=None if settings.progress else True
    ) as bar:
        taken = 0

        def advance(steps: int) -> Any:
            nonlocal taken
            taken += steps
            bar.total, batches = taken, []
            for done in range(0, steps, _BATCH):
                batches.append(sampler.advance(min(_BATCH, steps - done)))
                bar.update(len(batches[-1]))
            return np.concatenate(batches).transpose(2, 1, 0)

        first = min(sampler.first, (settings.steps or MAX_STEPS) // 2)
        for _ in range(2):
            advance(first // 2)
            sampler.adapt()
        draws = advance(first)
        while True:
            errors, kept = _Errors(draws, discrete, angular), draws.shape[-1]
            excess = errors.share.max() / settings.tolerance
            usual = max(4 * first, min(_USUAL_KEPT * kept / draws.size, _USUAL_WORK / sampler.work))
            left = int(min(settings.steps or usual, taken + MAX_KEPT * kept / draws.size - kept)) - taken
            hopeless = not settings.steps and kept > left / 10 and kept * excess**2 > _HOPELESS * left
            astray = sampler.astray or not np.isfinite(draws).all()
            last = hopeless or astray or left < kept / 10
            # Ranks cost a sort, so they wait until the rest is in order.
            chains = _by_chain(errors.standard, sampler.walkers)
            rhat = array_stats.rhat(chains, method="rank" if last or excess <= 1 else "split")
            rhat = np.where(discrete & (errors.variance == 0), 1.0, rhat)
            good = (errors.share <= settings.tolerance) & (rhat < GOOD_RHAT) & (not astray)
            if last or good.all():
                break
            if not rhat.max() < _UNMIXED and left >= 2 * kept:
                sampler.adapt()
                draws = advance(2 * kept)
            else:
                more = kept * np.clip(1.1 * excess**2 - 1, 0.25, 3)
                draws = np.concatenate([draws, advance(math.ceil(min(more, left)))], axis=-1)
    ess = array_stats.ess(errors.standard)
    return Run(
        draws,
        taken - kept,
        sampler.walkers,
        errors.mean,
        errors.variance,
        errors.sd,
        errors.of_mean,
        errors.of_variance,
        ess,
        rhat,
        good,
        astray,
    )
