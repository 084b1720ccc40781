"""The choices of a sampling run."""

from dataclasses import dataclass
from numbers import Integral, Real

from derive.errors import InputError

METHODS = ("laplace", "mcmc", "variational")
SAMPLERS = ("auto", "ensemble")
TOLERANCE = 0.02
MAX_CHAINS, MAX_STEPS, MAX_KEPT = 256, 1_000_000, 40_000_000
# The most unknown numbers that an ensemble takes.
MAX_NUMBERS = 200


def check_room(numbers: int, walkers: int, steps: int) -> None:
    if numbers * walkers * steps > MAX_KEPT:
        raise InputError(
            f"even the shortest run for {numbers} unknown numbers would keep more than the limit of "
            f"{MAX_KEPT:,} numbers; ask for fewer chains"
        )


def _check_whole(name: str, value: object, least: int, most: int) -> None:
    if not (isinstance(value, Integral) and least <= int(value) <= most):
        raise InputError(f"{name} must be a whole number from {least} to {most}, not {value}")


@dataclass(frozen=True)
class Settings:
    seed: int = 0
    chains: int | None = None
    # The standard error allowed in a variance as a share of it, and in a mean as a share of the sd.
    tolerance: float = TOLERANCE
    steps: int | None = None
    sampler: str = "auto"
    progress: bool = True

    def __post_init__(self) -> None:
        _check_whole("the seed", self.seed, 0, 2**63 - 1)
        if self.chains is not None:
            _check_whole("the number of chains", self.chains, 2, MAX_CHAINS)
        if self.steps is not None:
            _check_whole("the number of steps", self.steps, 20, MAX_STEPS)
        if not (isinstance(self.tolerance, Real) and 0 < self.tolerance < 1):
            raise InputError(f"the tolerance is a share between 0 and 1, such as 0.01, not {self.tolerance}")
        if self.sampler not in SAMPLERS:
            raise InputError(f"the sampler must be {' or '.join(SAMPLERS)}, not {self.sampler}")
