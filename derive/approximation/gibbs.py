"""A Gibbs sampler that draws from the derived full conditionals, for all chains at once."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from derive.approximation.settings import check_room
from derive.approximation.space import Space
from derive.approximation.starts import scattered
from derive.errors import InputError
from derive.moves.posterior import Update
from derive.numeric.laws import sampler_of
from derive.terms import ONE

# The work of one draw apart from the data, in numbers read.
_DRAW = 1e4


class Gibbs:
    walkers, first, astray = 1, 200, False

    def __init__(
        self, space: Space, updates: Sequence[Update], chains: int, random: np.random.Generator
    ) -> None:
        check_room(space.size, chains, self.first)
        compiled = space.compiled
        self._space, self._random = space, random
        self._steps = [
            (
                update.variable,
                compiled.assignments(update.definitions),
                [compiled.plain_function(argument) for argument in update.density.arguments],
                sampler_of(update.density.law),
                (chains, *compiled.shape(update.density.at)),
            )
            for update in updates
        ]
        self.work = float(len(updates) * (_DRAW + chains * space.cost))
        self._state, _ = space.point(scattered(space, chains, random))

    def adapt(self) -> None:
        """There is nothing to tune."""

    def _sweep(self) -> Any:
        state = self._state
        for variable, assign, arguments, draw, shape in self._steps:
            assign(state)
            assert draw
            size = shape[:-1] if variable.shape[1:] == (ONE,) else shape
            state[variable] = draw([argument(state) for argument in arguments], size, self._random).reshape(
                shape
            )
        return self._space.flat(state)

    def advance(self, steps: int) -> Any:
        try:
            return np.array([self._sweep() for _ in range(steps)])
        except (ValueError, np.linalg.LinAlgError):
            raise InputError(
                "a full conditional is no distribution for these numbers; the posterior may be improper"
            ) from None
