"""SciPy's distributions, mended where they lose digits, and any law in numbers as one of them."""

from typing import Any

import numpy as np
from scipy import special, stats

from derive.numeric.law import NumericLaw
from derive.numeric.shortcuts import log_bessel_k, log_rising


class _BetaBinomial(type(stats.betabinom)):  # type: ignore[misc]
    """SciPy's own subtracts log beta functions, which leaves few digits after many trials."""

    def _logpmf(self, x: Any, n: Any, a: Any, b: Any) -> Any:
        ways = -np.log1p(n) - special.betaln(n - x + 1, x + 1)
        return ways + log_rising(a, x) + log_rising(b, n - x) - log_rising(a + b, n)


class _BetaNegativeBinomial(type(stats.betanbinom)):  # type: ignore[misc]
    """SciPy's own needs a whole n, and loses digits both after many trials and far in the tail."""

    def _argcheck(self, n: Any, a: Any, b: Any) -> Any:
        return (n > 0) & (a > 0) & (b > 0)

    def _logpmf(self, x: Any, n: Any, a: Any, b: Any) -> Any:
        shared = log_rising(x + 1, n - 1) - special.gammaln(n) + log_rising(a, n)
        near, far = (
            log_rising(b, x) - log_rising(a + b, n + x),
            log_rising(b, a) - log_rising(b + x, a + n),
        )
        return shared + np.where(x < a, near, far)


class _LogNormal(type(stats.lognorm)):  # type: ignore[misc]
    def _stats(self, s: Any) -> Any:
        mean, _, *rest = super()._stats(s)
        return mean, np.expm1(s * s) * mean**2, *rest


class _BetaPrime(type(stats.betaprime)):  # type: ignore[misc]
    def _stats(self, a: Any, b: Any) -> Any:
        mean = np.divide(a, b - 1, out=np.full(np.broadcast(a, b).shape, np.inf), where=b > 1)
        spread = np.divide(mean + 1, b - 2, out=np.full(mean.shape, np.inf), where=b > 2)
        return mean, mean * spread, None, None


class _GeneralisedInverseGaussian(type(stats.geninvgauss)):  # type: ignore[misc]
    """SciPy's own overflows at a large order."""

    def _logpdf(self, x: Any, p: Any, b: Any) -> Any:
        with np.errstate(divide="ignore", invalid="ignore"):
            kernel = (p - 1) * np.log(x) - b * (x + 1 / x) / 2
        return np.where((x > 0) & np.isfinite(x), kernel - np.log(2) - log_bessel_k(p, b), -np.inf)


class _MultivariateT(type(stats.multivariate_t())):  # type: ignore[misc]
    """SciPy's own calls a matrix singular if its entries have very different units."""

    def __init__(self, loc: Any, root: Any, df: Any) -> None:
        super().__init__(loc, np.eye(len(root)), df)
        self.shape, self._root = root @ root.T, root
        self._standard = stats.multivariate_t(np.zeros(len(root)), df=df)

    @property
    def mean(self) -> Any:
        return self.loc * (1 if self.df > 1 else np.nan)

    @property
    def cov(self) -> Any:
        return self.shape * (self.df / (self.df - 2) if self.df > 2 else np.nan)

    def logpdf(self, x: Any) -> Any:
        standard = (np.asarray(x) - self.loc) @ np.linalg.inv(self._root).T
        return self._standard.logpdf(standard) - np.log(np.diag(self._root)).sum()

    def cdf(self, x: Any, *, lower_limit: Any = None, **options: Any) -> Any:
        sd = np.sqrt(np.diag(self.shape))
        scaled = stats.multivariate_t(self.loc / sd, self.shape / np.outer(sd, sd), self.df)
        return scaled.cdf(x / sd, lower_limit=None if lower_limit is None else lower_limit / sd, **options)

    def rvs(self, size: Any = 1, random_state: Any = None) -> Any:
        draws = self._standard.rvs(size, self.random_state if random_state is None else random_state)
        return np.squeeze(self.loc + np.reshape(draws, (*np.atleast_1d(size), -1)) @ self._root.T)

    def entropy(self) -> Any:
        return self._standard.entropy() + np.log(np.diag(self._root)).sum()


_MENDED: dict[str, Any] = {
    "betabinom": _BetaBinomial(name="betabinom"),
    "betanbinom": _BetaNegativeBinomial(name="betanbinom"),
    "betaprime": _BetaPrime(a=0.0, name="betaprime"),
    "geninvgauss": _GeneralisedInverseGaussian(a=0.0, name="geninvgauss"),
    "lognorm": _LogNormal(a=0.0, name="lognorm"),
    "categorical": lambda p: stats.rv_discrete(values=(np.arange(1, len(p) + 1), p / p.sum()))(),
    "multivariate_normal": lambda mean, root: stats.multivariate_normal(
        mean, stats.Covariance.from_cholesky(root)
    ),
    "multivariate_t": _MultivariateT,
}


def in_scipy(name: str) -> Any:
    return _MENDED.get(name) or getattr(stats, name)


def adapted(law: NumericLaw) -> Any:
    """Its one parameter is the place among an array of laws."""
    laws = law.each if law.shape else law

    class Derived(stats.rv_discrete if law.discrete else stats.rv_continuous):  # type: ignore[misc]
        def _own(self, place: Any) -> NumericLaw:
            return laws.at(np.asarray(place, dtype=int))

        def _argcheck(self, place: Any) -> Any:
            return np.asarray(place) >= 0

        def _get_support(self, place: Any) -> Any:
            return self._own(place).support()

        def _logpdf(self, x: Any, place: Any) -> Any:
            return self._own(place).log_density(x)

        def _pdf(self, x: Any, place: Any) -> Any:
            return np.exp(self._logpdf(x, place))

        _logpmf, _pmf = _logpdf, _pdf

        def _cdf(self, x: Any, place: Any) -> Any:
            return self._own(place).tail(x)

        def _sf(self, x: Any, place: Any) -> Any:
            return self._own(place).tail(x, True)

        def _ppf(self, share: Any, place: Any) -> Any:
            return self._own(place).quantile(share)

        def _rvs(self, place: Any, size: Any = None, random_state: Any = None) -> Any:
            return law.draw(size, np.random.default_rng(random_state))

        def _stats(self, place: Any, moments: str = "mv") -> Any:
            own = self._own(place)
            mean, variance = (
                own.moment(kind) if kind[0] in moments else None for kind in ("mean", "variance")
            )
            return mean, variance, None, None

    return Derived(name="derived", shapes="place")(law.places)
