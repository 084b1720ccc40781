"""Markov chain Monte Carlo: Gibbs sampling where every full conditional is known, and emcee otherwise."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from derive.approximation.angles import angles_of, turn_to_bulk
from derive.approximation.estimates import Estimates, Flat, shown
from derive.approximation.gibbs import Gibbs
from derive.approximation.logs import log_posterior, log_sections
from derive.approximation.settings import Settings
from derive.approximation.space import Space
from derive.kernel import TooLarge, Undecided
from derive.model import Model
from derive.moves.chain import Section
from derive.moves.conditional import conditional
from derive.moves.names import Names
from derive.moves.posterior import Update
from derive.numeric.ends import wrapped
from derive.numeric.formulas import Formulas
from derive.numeric.laws import sampler_of
from derive.numeric.values import Values
from derive.result import described, written_out
from derive.terms import Sym, base_of

if TYPE_CHECKING:
    from derive.approximation.chains import Run

_GIBBS_CHAINS, _ENSEMBLES = 32, 4
# Effective samples for each draw, and the most unknown numbers at which an ensemble is then tried.
_CRAWLING, _SMALL = 0.02, 30


@dataclass(frozen=True)
class _Conditionals:
    sections: list[Section]
    updates: list[Update]
    # The unknowns whose full conditional is not a family that can be drawn from.
    unnamed: list[Sym]


def _conditionals(model: Model, names: Names) -> _Conditionals:
    found = _Conditionals([], [], [])
    for variable in model.unknowns:
        try:
            section, _, update = conditional(model, variable, names)
        except TooLarge:
            raise
        except Undecided:
            update = None
        if update is None or not sampler_of(update.density.law):
            found.unnamed.append(variable)
            continue
        found.sections.append(section)
        found.updates.append(update)
        names = update.names
    return found


class Mcmc:
    def __init__(self, model: Model, names: Names, settings: Settings) -> None:
        self._model, self._settings = model, settings
        self._log = log_posterior(model, names)
        self.context, self.angles = self._log.context, angles_of(model)
        found = _conditionals(model, names.branch())
        self.updates = [] if found.unnamed or settings.sampler == "ensemble" else found.updates
        self.sampler = "gibbs" if self.updates else "ensemble"
        proper = all(draw.density.law.normalised for draw in model.priors)
        fields = {
            "laws": [u.factors[0] for u in self.updates],
            "unnamed": found.unnamed,
            "proper": proper,
            "alone": len(model.priors) == 1,
        }
        derivation = found.sections if self.updates else log_sections(self._log)
        self.sections = [*derivation, Section("mcmc", fields)]

    def formulas(self) -> dict[str, Any]:
        laws = {u.variable.name: described(written_out(u.context, u.density)) for u in self.updates}
        return {"sampler": self.sampler} | ({"conditionals": laws} if laws else {})

    def _by_ensembles(self, space: Space, kinds: tuple[Any, Any]) -> "Run":
        from derive.approximation.chains import run_chains
        from derive.approximation.ensemble import Ensembles

        settings = self._settings
        turn_to_bulk(space, self.angles)
        sampler = Ensembles(space, settings.chains or _ENSEMBLES, np.random.default_rng(settings.seed))
        return run_chains(sampler, *kinds, settings)

    def _run(self, space: Space, kinds: tuple[Any, Any]) -> "Run":
        from derive.approximation.chains import run_chains

        settings = self._settings
        if not self.updates:
            return self._by_ensembles(space, kinds)
        sampler = Gibbs(
            space, self.updates, settings.chains or _GIBBS_CHAINS, np.random.default_rng(settings.seed)
        )
        run = run_chains(sampler, *kinds, settings)
        # One unknown at a time crawls along a narrow ridge, which an ensemble follows with ease.
        crawled = run.astray or run.ess.min() < run.draws[0].size * _CRAWLING
        if crawled and not run.good.all() and space.size <= _SMALL:
            other = self._by_ensembles(space, kinds)
            return other if other.good.all() else run
        return run

    def estimates(self, values: Values) -> Estimates:
        from derive.approximation.chains import GOOD_RHAT

        model, settings = self._model, self._settings
        parameters = [base_of(item.first) for update in self.updates for item in update.definitions]
        compiled = Formulas(model.context, values, [*model.unknowns, *parameters], quick=True)
        flat = Flat(model, compiled)
        run = self._run(
            Space(self._log, compiled), (flat.among(model.context.integers), flat.among(self.angles))
        )
        chains, switched = run.draws.shape[1] // run.walkers, bool(self.updates) and run.walkers > 1
        sd, pooled = run.sd, run.draws.reshape(flat.size, -1)

        def cells(k: int) -> list[Any]:
            """No more digits than the Monte Carlo error leaves standing."""
            error = run.mean_error[k]
            places = -math.floor(math.log10(error)) if 0 < error < math.inf else 0
            moments = (shown(figure, places=places) for figure in (run.mean[k], sd[k], error))
            return [*moments, shown(run.ess[k], 2), shown(run.rhat[k], places=3)]

        poor = np.flatnonzero(~run.good)
        fields = {
            **flat.rows(cells),
            "whole": bool(np.any(flat.among(model.context.integers) & (run.variance < 0.25))),
            "astray": run.astray,
            "switched": switched,
            "seed": settings.seed,
            "chains": chains,
            "walkers": run.walkers,
            "kept": run.draws.shape[-1],
            "discarded": run.discarded,
            "tolerance": shown(100 * settings.tolerance),
            "limit": shown(GOOD_RHAT),
            "poor": [flat.label(int(k)) for k in poor[:5]],
            "more": max(0, len(poor) - 5),
        }
        numbers = {
            "mean": flat.by_name(run.mean),
            "variance": flat.by_name(run.variance),
            **flat.covariances(lambda place: np.cov(pooled[place])),
            "mean_error": flat.by_name(run.mean_error),
            "variance_error": flat.by_name(run.variance_error),
            "ess": flat.by_name(run.ess),
            "rhat": flat.by_name(run.rhat),
            "seed": settings.seed,
            "chains": chains,
            "sampler": "ensemble" if run.walkers > 1 else "gibbs",
            "draws": pooled.shape[1],
        }
        by_chain = run.draws.reshape(flat.size, chains, run.walkers, -1).transpose(1, 3, 2, 0)
        draws = {
            v.name: by_chain[..., flat.places[v]].reshape(chains, -1, *shape)
            for v, shape in flat.shapes.items()
        }

        def density(variable: Sym, points: Any) -> Any:
            from scipy.stats import gaussian_kde

            own = pooled[flat.places[variable].start]
            if variable in model.context.integers:
                return (own == points[..., None]).mean(axis=-1)
            if variable in self.angles:
                centre = run.mean[flat.places[variable].start]
                smooth, gaps = gaussian_kde(wrapped(own - centre)), wrapped(points.ravel() - centre)
                return np.sum([smooth(gaps + k * math.tau) for k in (-1, 0, 1)], axis=0).reshape(points.shape)
            return gaussian_kde(own)(points.ravel()).reshape(points.shape)

        return Estimates(Section("example-mcmc", fields), numbers, not len(poor), density, draws)
