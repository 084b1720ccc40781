"""A derived distribution at the numbers of a belief."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from derive.algebra import split
from derive.belief.inputs import Numbers, plain
from derive.belief.plan import Plan
from derive.belief.tally import of_arms, shape_of
from derive.catalogue.composite import components
from derive.errors import InputError
from derive.kernel import Context
from derive.moves.chain import written
from derive.moves.match import narrowed
from derive.printing import source
from derive.terms import INFINITY, MINUS_INFINITY, Add, Density, Div, Mul, Sym, Term, base_of, call

# Beyond this, 1 − p has fewer than five digits.
_NEAREST_ONE = 1 - 1e-11


def log_shares(plan: Plan, numbers: Numbers) -> Any:
    """For a mixture prior, the logarithm of each weight × evidence, along a last axis."""
    update = plan.document.update
    assert update
    weights = [update.context.definitions[base_of(weight)] for weight, _ in components(update.density)]
    shares = [call("log", weight.numerator) for weight in weights if isinstance(weight, Div)]
    return np.stack(
        np.broadcast_arrays(*(plan.evaluate(s, update.context, numbers) for s in shares)), axis=-1
    )


@dataclass(frozen=True)
class Evaluated:
    """If there is a `formula`, it is the density up to a constant, and `density` gives only the support."""

    plan: Plan
    numbers: Numbers
    arms: tuple[int, ...]
    density: Density
    context: Context
    formula: Term | None = None
    # Where the formula has a further unknown, the distribution over which it is averaged.
    over: "Evaluated | None" = None

    @property
    def variable(self) -> Sym:
        return base_of(self.density.at)

    def of_arm(self, arm: Any) -> "Evaluated":
        over = self.over and self.over.of_arm(arm)
        numbers = of_arms({s: x for s, x in self.numbers.items() if isinstance(s, Sym)}, arm)
        return replace(self, numbers=numbers, arms=np.shape(arm), over=over)

    def value(self, term: Term, like: Term | None = None) -> Any:
        """For each arm. `like` has the shape, where the term may be a bare 0."""
        if term in (INFINITY, MINUS_INFINITY):
            return np.inf if term is INFINITY else -np.inf
        found, like = self.plan.evaluate(term, self.context, self.numbers), like or term
        if like is not term or self.arms:
            own = (
                shape_of(like, self.numbers)
                if like.shape
                else np.shape(found)[-1:] * self.plan.compiler.axes(like)
            )
            found = np.broadcast_to(found, self.arms + own)
        return plain(like, found)

    @cached_property
    def _weights(self) -> Any:
        shares = log_shares(self.plan, self.numbers)
        weights = np.exp(shares - shares.max(axis=-1, keepdims=True))
        return weights / weights.sum(axis=-1, keepdims=True)

    @cached_property
    def parameters(self) -> dict[str, Any]:
        density, found = self.density, {}
        weights = [weight for weight, _ in components(density)] if len(density.law.parts) > 1 else []
        for keyword, argument in zip(density.law.keywords, density.arguments, strict=True):
            if argument in weights and argument in self.context.definitions:
                found[keyword] = plain(argument, self._weights[..., weights.index(argument)])
            else:
                vector = keyword in ("mean", "loc") and not argument.shape and self.variable.shape
                found[keyword] = self.value(argument, self.variable if vector else None)
        return found

    def summary(self, kind: str) -> Any:
        """From the family's record, with NaN where its conditions fail. None if the record is silent."""
        record = self.plan.summary(self.density, kind)
        if record is None or self.formula or len(self.density.law.parts) > 1:
            return None
        found = self.value(record.formula, None if record.formula.free else self.density.at)
        for condition in record.conditions:
            met = np.asarray(self.plan.holds(condition, self.context, self.numbers))
            found = np.where(met.reshape(met.shape + (1,) * (np.ndim(found) - len(self.arms))), found, np.nan)
        return found

    def recipe(self, entries: bool = False) -> tuple[Any, dict[str, Any]] | None:
        from derive.numeric.recipes import ENTRIES, RECIPES

        family = self.density.law.family
        if self.formula or family not in (table := ENTRIES if entries and self.variable.shape else RECIPES):
            return None
        own = dict(self.parameters)
        shift = {"loc": own.pop("shift")} if "shift" in own else {}
        if family == "NegativeBinomial" and np.any(own["p"] > _NEAREST_ONE):
            raise InputError(f"the distribution of {self.variable.name} has p too near 1 for floating point")
        with self._factorising():
            law, arguments = table[family](**own)
        return law, arguments | shift

    @contextmanager
    def _factorising(self) -> Iterator[None]:
        try:
            yield
        except np.linalg.LinAlgError:
            raise InputError(
                f"the entries of {self.variable.name} are too correlated; centre the covariates"
            ) from None

    @property
    def broadcasts(self) -> bool:
        """Whether one SciPy object can hold all the arms."""
        lists = any(argument.shape for argument in self.density.arguments)
        return not self.arms or (not lists and self.recipe() is not None)

    @cached_property
    def frozen(self) -> Any:
        from derive.belief.laws import mixture

        if not self.broadcasts:
            raise InputError("SciPy cannot hold many arms of this distribution; take one, as in belief[0]")
        if recipe := self.recipe():
            with self._factorising():
                return recipe[0](**recipe[1])
        if self.variable.shape:
            raise InputError(f"SciPy has no distribution for {self.variable.name}")
        if self.formula is None and len(self.density.law.parts) > 1:
            weights = [x for keyword, x in self.parameters.items() if keyword.startswith("weight")]
            return mixture(
                np.array(weights), [replace(self, density=d).frozen for _, d in components(self.density)]
            )
        update = self.plan.document.update
        if isinstance(self.formula, Add) and update and len(update.density.law.parts) > 1:
            # A mixture's predictive is the sum of weight × density.
            parts = [Mul(term.children[1:]) for term in self.formula.terms]
            return mixture(self._weights, [replace(self, formula=part).frozen for part in parts])
        return self._tabulated()

    def _tabulated(self) -> Any:
        from scipy.special import logsumexp

        from derive.belief.laws import by_mass, grid_of, log_density, tabulated
        from derive.numeric.quadrature import Axis

        variable, numbers, over = self.variable, self.numbers, self.over
        formula = self.context.unsealed().unfold(self.formula or written(self.density, variable))
        kernel = split(formula, variable)
        ends = (None if over else narrowed(self.context, self.density.limits, kernel)) or self.density.limits
        lower, upper = (
            self.value(end if end.free.isdisjoint(self.plan.model.unknowns) else widest)
            for end, widest in zip(ends, (MINUS_INFINITY, INFINITY), strict=True)
        )
        compiled = self.plan.compiler.log(formula if over else self.plan.pooled(kernel.kernel, self.context))
        logarithm: Callable[[Any], Any] = lambda x: compiled(numbers | {variable: x})  # noqa: E731
        if over:
            law = over.frozen
            low, high = law.support()
            grid = grid_of(lambda x: log_density(law, x), Axis(low, high, over.density.law.discrete))
            points, weights = grid.nodes[0], np.exp(grid.nodes[1])
            numbers = numbers | {over.variable: points}
            logarithm = lambda x: logsumexp(compiled(numbers | {variable: x[..., None]}), -1, weights)  # noqa: E731
        hints = [float(x) for x in self.numbers.values() if not np.ndim(x)]
        axis = Axis(lower, upper, self.density.law.discrete)
        try:
            return tabulated(logarithm, axis, hints)
        except InputError:
            if over or not axis.discrete or variable in self.plan.unknowns:
                raise
        # A predictive's tail may be too long to sum, but its formula is normalised already.
        whole = self.plan.compiler.log(self.plan.pooled(formula, self.context))
        return by_mass(lambda x: whole(numbers | {variable: x}), axis)

    def by_entry(self, method: str, x: Any) -> Any:
        """A method of the distribution of each number in the variable, such as its cdf."""
        if recipe := self.recipe(entries=True):
            return getattr(recipe[0], method)(x, **recipe[1])
        if self.variable.shape:
            raise InputError(f"the entries of {self.variable.name} have no known quantiles; take a sample")
        if not self.arms:
            return getattr(self.frozen, method)(x)
        x = np.broadcast_to(x, np.broadcast_shapes(np.shape(x), self.arms))
        return np.stack([self.of_arm(k).by_entry(method, x[..., k]) for k in range(*self.arms)], axis=-1)

    def quantile(self, probability: Any) -> Any:
        axes = len(self.arms) + bool(self.variable.shape)
        return self.by_entry("ppf", probability.reshape(probability.shape + (1,) * axes))

    def covariance(self) -> Any:
        if len(self.variable.shape) != 1:
            return self.moment("variance")
        return (
            np.stack([self.of_arm(k).covariance() for k in range(*self.arms)])
            if self.arms
            else self.frozen.cov()
        )

    def moment(self, kind: str) -> Any:
        """The variance of a vector is its covariance matrix."""
        if (found := self.summary(kind)) is not None:
            return found
        if not self.broadcasts:
            return np.stack([self.of_arm(k).moment(kind) for k in range(*self.arms)])
        found = self.frozen.mean() if kind == "mean" else self.frozen.var()
        return np.where(np.isfinite(found), found, np.nan)

    def mode(self) -> Any:
        from derive.belief.laws import higher_end, mode_of, mode_of_many

        if not self.broadcasts:
            return np.stack([self.of_arm(k).mode() for k in range(*self.arms)])
        if self.variable.shape:
            return mode_of_many(self.density.law.family, self.parameters, self.frozen)
        found = self.summary("mode")
        if found is None:
            return mode_of(self.frozen)
        # Where the record's conditions fail, there is no peak inside the support.
        return np.where(np.isnan(found), higher_end(self.frozen), found) if np.isnan(found).any() else found

    def draw(self, size: tuple[int, ...], random: np.random.Generator, drawn: Numbers) -> Any:
        """`drawn` holds a draw for each place in `size` of the unknowns that the parameters involve."""
        from derive.numeric.recipes import RECIPES, normal_vectors

        density, shape = self.density, size + self.arms
        if not density.free.isdisjoint(drawn):
            own = {
                keyword: plain(term, self.plan.given(term, self.context, self.numbers, drawn))
                for keyword, term in zip(density.law.keywords, density.arguments, strict=True)
            }
            if self.variable.shape:
                with self._factorising():
                    return normal_vectors(shape, random, **own)[..., None]
            recipe: Any = RECIPES[density.law.family](**own)
        elif self.variable.shape or not (recipe := self.recipe()):
            found = self.frozen.rvs(size=int(np.prod(size)), random_state=random)
            return np.reshape(found, size + shape_of(self.variable, self.numbers))
        return np.asarray(recipe[0].rvs(**recipe[1], size=shape, random_state=random))


def kernel_of(plan: Plan, numbers: Numbers, arms: tuple[int, ...]) -> Evaluated:
    """The posterior of a user's own family, which has no name."""
    collected = plan.document.collected
    assert collected
    if len(collected.variables) > 1:
        raise InputError(
            f"the posterior of {source(*collected.variables)} has no name, so only its moments are known"
        )
    kernel = collected.product
    return Evaluated(plan, numbers, arms, collected.priors[0].draw.density, collected.chain.context, kernel)
