"""What brute force says of a model: its moments, evidence and predictive, and whether a law is its posterior."""

import functools
import math
from typing import NamedTuple

import numpy as np
from brute_force import Integral, Line, Plane, log_product
from notation import Factor, names, substitute


class Figure(NamedTuple):
    exists: bool | None  # None is unsure.
    value: float = math.nan
    error: float = math.inf
    scale: float = 1  # What a relative tolerance refers to.


class Law:
    """The distribution that has a product of factors for its kernel."""

    def __init__(self, grid):
        self.grid = grid
        self.total = grid.integral()
        self.expectation = functools.cache(self._expectation)

    def _expectation(self, g):
        integral = self.grid.integral(g)
        if not integral.exists:
            return Figure(integral.exists)
        if not integral.log_size - self.total.log_size < 600:
            return Figure(None)
        size = math.exp(integral.log_size - self.total.log_size)
        return Figure(True, size * integral.sign, size * (integral.error + self.total.error), size)

    def mean(self, quantity):
        return self.expectation(Factor(quantity))

    def variance(self, quantity):
        mean, square = self.mean(quantity), self.mean(f"({quantity})^2")
        if mean.exists is False:
            return mean
        if not (square.exists and mean.exists):
            return Figure(square.exists and None)
        value = square.value - mean.value**2
        return Figure(
            True, value, square.error + 2 * mean.scale * mean.error, value + 1e-4 * square.value + 1e-9
        )

    def circular(self, angle):
        """The mean direction, and one minus the length of the mean."""
        cos, sin = self.mean(f"cos({angle})"), self.mean(f"sin({angle})")
        length, error = math.hypot(cos.value, sin.value), cos.error + sin.error
        direction = Figure(True, math.atan2(sin.value, cos.value), error / max(length, 1e-12))
        return {"mean": direction, "variance": Figure(True, 1 - length, error, 1 - length)}


def proportional(ours, theirs):
    """Whether two log densities differ by a constant, wherever either has mass. None is unsure."""
    if not np.isfinite(ours.max()):
        return None
    if not np.isfinite(theirs[ours.argmax()]):
        return False
    ours, theirs = ours - ours.max(), theirs - theirs[ours.argmax()]
    matters = np.maximum(ours, theirs) > -20
    return bool((abs(ours[matters] - theirs[matters]) < 1e-4).all())


class Truth(Law):
    def __init__(self, model):
        self.model = model
        self.factors = [f for statement in model.priors + model.samples for f in model.factors(statement)]
        cuts = {name: model.cuts.get(name, []) for name in model.unknowns}
        super().__init__(self._grid(cuts))
        if self.proper and self.total.error > 1e-7:
            # Nodes crowd at a cut, so one at the centre resolves a narrow peak.
            finer = self._grid({name: [*cuts[name], self._centre(name)] for name in model.unknowns})
            if finer.integral().error < self.total.error:
                super().__init__(finer)

    def _grid(self, cuts):
        model = self.model
        if len(model.unknowns) == 2:
            return Plane(model.unknowns, self.factors, model.integers, cuts)
        (name,) = model.unknowns
        return self.line(name, self.factors, cuts[name], [model.predicted()] if model.predict else [])

    def _centre(self, name):
        if isinstance(self.grid, Plane):
            return round(self.grid.quantiles(name, [0.5])[0], 2)
        return round(self.grid.mode()[0], 2)

    def line(self, name, factors, cuts=(), others=()):
        return Line(name, factors, name in self.model.integers, cuts, others)

    @property
    def proper(self):
        return self.total.exists

    @property
    def impossible(self):
        return self.total.log_size == -math.inf

    def quantity(self, name):
        return substitute(self.model.definition, self.model.constants) if name == "phi" else name

    def prior_total(self, prior):
        if prior.form in ("named", "mixture"):
            return Integral(True, 0, 1, 0)
        return self.line(prior.name, self.model.factors(prior)).integral()

    @functools.cached_property
    def legal(self):
        """Whether each prior has a support, and each that is called a density adds up to one."""
        for prior in self.model.priors:
            total = self.prior_total(prior)
            if total.log_size == -math.inf or (
                prior.form == "density" and abs(total.log_size) > 0.01 + 10 * total.error
            ):
                return False
        return True

    @functools.cached_property
    def log_evidence(self):
        totals = [self.prior_total(prior) for prior in self.model.priors if prior.form != "density"]
        for total in totals:
            if not total.exists:
                return Figure(total.exists)
        value = self.total.log_size - sum(total.log_size for total in totals)
        return Figure(True, value, self.total.error + sum(total.error for total in totals))

    @property
    def predictive(self):
        return self.expectation(self.model.predicted())

    def below(self, x):
        """The probability that the only unknown is at most x."""
        name = self.grid.name
        part = self.line(name, [*self.factors, Factor("1", (f"{name} <= {float(x)!r}",))]).integral()
        return Figure(
            part.exists, math.exp(part.log_size - self.total.log_size), part.error + self.total.error
        )

    def has_law(self, name, factor, conditional=False):
        """Whether the factor is the kernel of the name's posterior. None is unsure."""
        if name == "phi":
            return self._has_image(factor)
        if len(self.model.unknowns) == 1:
            return self._has_kernel(name, self.factors, factor)
        (other,) = set(self.model.unknowns) - {name}
        if not conditional and other not in names(factor.formula):
            t, logs = self.grid.marginal(name)
            return proportional(logs, log_product([factor], {name: t})) if len(t) > 1 else None
        for value in self.grid.quantiles(other, [0.2, 0.8]):
            fixed = functools.partial(substitute, values={other: float(value)})
            right = self._has_kernel(name, [f.map(fixed) for f in self.factors], factor.map(fixed))
            if not right:
                return right
        return True

    def _has_kernel(self, name, factors, factor):
        line = self.line(name, factors, others=[factor])
        return proportional(line.log(line.probes), log_product([factor], {name: line.probes}))

    def _has_image(self, factor):
        """Compares the means of bounded functions, which needs no change of variable."""
        if self.model.integers:
            return None
        law = Law(Line("phi", [factor]))
        if not law.total.exists:
            return law.total.exists
        for bump in ("1 / (1 + phi^2)", "1 / (1 + (phi - 1)^2)", "1 / (9 + (phi + 2)^2)"):
            ours, theirs = self.mean(substitute(bump, {"phi": self.quantity("phi")})), law.mean(bump)
            if not ours.error + theirs.error < 1e-3 * ours.scale:
                return None
            if abs(ours.value - theirs.value) > 1e-5 * ours.scale + 10 * (ours.error + theirs.error):
                return False
        return True
