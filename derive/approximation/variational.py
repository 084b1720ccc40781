"""The mean-field approximation: independent factors, each in the family of its full conditional."""

from typing import Any

import numpy as np
from flint import arb

from derive.approximation.ascent import ascend, moving
from derive.approximation.estimates import Estimates, Flat, plain, shown
from derive.approximation.factors import mean_field
from derive.approximation.logs import log_posterior
from derive.approximation.space import Space
from derive.model import Model
from derive.moves.chain import Section
from derive.moves.names import Names
from derive.numeric.example import Quantity
from derive.numeric.formulas import Formulas
from derive.numeric.laws import law_of
from derive.numeric.values import Values
from derive.printing import source
from derive.result import Distribution, described
from derive.terms import ONE, Sym, base_of, call

# A fall of the bound by more than this share of it is not rounding.
_FALL = 1e-8


def _balls(value: Any) -> Any:
    return list(map(_balls, value)) if isinstance(value, list) else arb(value)


class Variational:
    def __init__(self, model: Model, names: Names) -> None:
        self._model, self._field = model, mean_field(model, names)
        self._log = log_posterior(model, names)
        self.context, self.sections = self._log.context, self._field.sections
        # The means that an angle's factor needs are not recorded, so such a model is refused.
        self.angles: list[Sym] = []
        self.factors = [factor.density for factor in self._field.factors]

    def formulas(self) -> dict[str, Any]:
        laws = (
            Distribution(d.law.family, dict(zip(d.law.keywords, d.arguments, strict=True)))
            for d in self.factors
        )
        definitions = (item for factor in self._field.factors for item in factor.definitions)
        return {
            "factors": {v.name: described(law) for v, law in zip(self._model.unknowns, laws, strict=True)},
            "updates": {source(item.first): source(item.last) for item in definitions},
        }

    def estimates(self, values: Values) -> Estimates:
        model = self._model
        compiled = Formulas(model.context, values, [*model.unknowns, *moving(self._field)], quick=True)
        flat, ascent = Flat(model, compiled), ascend(self._field, Space(self._log, compiled))
        bounds, parameters = np.array(ascent.bounds), ascent.parameters
        rose = bool(np.all(np.diff(bounds) >= -_FALL * (1 + abs(bounds[1:]))))
        if not (ascent.converged and rose):
            absent = dict.fromkeys(map(model.as_typed, model.unknowns))
            numbers = {"mean": absent, "variance": absent, "elbo": None, "elbo_trace": plain(bounds)}
            fields: dict[str, Any] = {"settled": False, "sweeps": len(bounds), "fell": ascent.converged}
            return Estimates(Section("example-variational", fields), numbers, False)
        means, spreads, covariances = [], [], {}
        for density in self.factors:
            law = law_of(density.law, [compiled.plain_function(a)(parameters) for a in density.arguments])
            means.append(np.ravel(law.moment("mean")))
            spreads.append(np.ravel(law.moment("variance")))
            if density.at.shape[1:] == (ONE,) and (record := density.summary("variance")):
                matrix = compiled.function(record.formula)(parameters)
                covariances[flat.places[base_of(density.at)].start] = matrix.reshape(-1, matrix.shape[-1])
        mean, variance = np.concatenate(means), np.concatenate(spreads)
        named = {
            base_of(name): plain(parameters[base_of(name)].reshape(compiled.typed_shape(name)))
            for density in self.factors
            for name in density.arguments
        }
        fields = {
            "settled": True,
            "sweeps": len(bounds),
            "parameters": [Quantity(name, _balls(value)) for name, value in named.items()],
            **flat.rows(lambda k: [shown(mean[k]), shown(np.sqrt(variance[k]))]),
            "bound": shown(bounds[-1], places=4),
            "rivalled": ascent.rivalled,
            "several": flat.size > 1 and len(self.factors) > 1,
        }
        numbers = {
            "mean": flat.by_name(mean),
            "variance": flat.by_name(variance),
            **flat.covariances(lambda place: covariances[place.start]),
            "parameters": {name.name: value for name, value in named.items()},
            "elbo": plain(bounds[-1]),
            "elbo_trace": plain(bounds),
        }

        def marginal(variable: Sym, points: Any) -> Any:
            own = next(density for density in self.factors if density.at is variable)
            at = np.reshape(points, (-1, *compiled.shape(variable)))
            return np.exp(compiled.function(call("log", own))(parameters | {variable: at})).reshape(
                points.shape
            )

        return Estimates(Section("example-variational", fields), numbers, not ascent.rivalled, marginal)
