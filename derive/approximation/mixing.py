"""How well chains mix, after Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021), without the ranks.

Draws are by number, chain and step, in standard units. ArviZ gives the same figures one number at a time,
which for hundreds of numbers takes many times as long as drawing them.
"""

from typing import Any

import numpy as np


def _halves(draws: Any) -> Any:
    numbers, chains, steps = draws.shape
    return draws[..., steps % 2 :].reshape(numbers, 2 * chains, steps // 2)


def rhat(draws: Any) -> Any:
    """Split R-hat."""
    halves = _halves(draws)
    steps, means = halves.shape[-1], halves.mean(axis=-1)
    centred = halves - means[..., None]
    within = np.vecdot(centred, centred).mean(axis=1, dtype=float) / (steps - 1)
    return np.sqrt((steps - 1) / steps + means.var(axis=1, ddof=1, dtype=float) / within)


def _autocovariances(centred: Any, lags: int) -> Any:
    """Averaged over the chains."""
    steps = centred.shape[-1]
    if lags < steps:
        products = [np.vecdot(centred[..., k:], centred[..., : steps - k]).mean(axis=1) for k in range(lags)]
        return np.transpose(products) / steps
    length = 2 ** (2 * steps - 1).bit_length()
    power = (abs(np.fft.rfft(centred, length)) ** 2).mean(axis=1)
    return np.fft.irfft(power, length)[:, :steps] / steps


def effective_size(draws: Any) -> Any:
    """For a mean, by Geyer's initial monotone sequence. Most numbers need only the first few lags."""
    halves = _halves(draws)
    _, chains, steps = halves.shape
    means = halves.mean(axis=-1)
    centred, between = halves - means[..., None], means.var(axis=1, ddof=1, dtype=float)
    times, waiting = np.ones(len(draws)), np.arange(len(draws))
    for lags in (min(6, steps), min(24, steps), steps):
        covariances = _autocovariances(centred, lags).astype(float)
        variance = covariances[:, :1]
        correlations = 1 - (variance * steps / (steps - 1) - covariances) / (
            variance + between[waiting, None]
        )
        correlations[:, 0] = 1
        pairs = np.minimum.accumulate(correlations[:, 0 : lags - 1 : 2] + correlations[:, 1:lags:2], axis=1)
        times[waiting] = 2 * np.maximum(pairs, 0).sum(axis=1) - 1
        unfinished = pairs[:, -1] > 0
        centred, waiting = centred[unfinished], waiting[unfinished]
        if not len(waiting):
            break
    # A constant has no correlations, and no estimate exceeds this multiple of the number of draws.
    return chains * steps / np.maximum(np.nan_to_num(times, nan=1), 1 / np.log10(chains * steps))
