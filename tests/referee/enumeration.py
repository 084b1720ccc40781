"""Sums a network's log joint over labels and integrates it over the rest, with the moments of every entry.

At each setting of the labels the continuous entries fall into connected groups. A group that is linear and Gaussian
is a least-squares problem, and a point of a simplex has Dirichlet's integral. In any other, one entry goes on a grid,
along an axis of its own, and what is left falls apart again.
"""

import itertools
import math
from typing import NamedTuple

import numpy as np
from network import Factor, Node, log_beta, variance_of
from scipy.special import expit, logsumexp

FUNCTION = ("delta", ())
MOST_LABELLINGS, MOST_AXES, MOST_WORK = 750, 3, 4e7


class Beyond(Exception):
    """Too large for brute force."""


class Total(NamedTuple):
    log: float
    moments: dict  # By entry, the mean and the mean square.
    tables: dict  # By finite entry, its probabilities.

    def mean(self, entry):
        return self.moments[entry][0]

    def variance(self, entry):
        return self.moments[entry][1] - self.mean(entry) ** 2


def _grid(domain, points):
    """Points and log weights of the trapezoid rule, after a change of variable that thins out the tails."""
    t, step = np.linspace(-3.4, 3.4, points, retstep=True)
    u, weight = 1.5 * np.sinh(t), np.log(1.5 * np.cosh(t) * step)
    if domain == "real":
        return u, weight
    if domain == "unit":
        return expit(u), weight + np.log(expit(u) * expit(-u))
    if domain == "positive":
        return np.exp(u), weight + u
    return np.concatenate([-np.exp(u), np.exp(u)]), np.tile(weight + u, 2)


def _groups(factors, free):
    groups = []
    for factor in factors:
        entries, members = factor.entries & free, [factor]
        for group in [group for group in groups if group[0] & entries]:
            groups.remove(group)
            entries, members = entries | group[0], members + group[1]
        groups.append((entries, members))
    return groups


def _is_function(factor):
    return factor.entry == FUNCTION


def _residual(factor, state):
    """In standard deviations, or the value of the function."""
    arguments = factor.arguments(state)
    if _is_function(factor):
        return arguments["value"]
    mean = arguments.pop("mean")
    return (state[factor.entry] - mean) / np.sqrt(variance_of(**arguments))


def _dirichlet(entry, factors, state):
    (prior,) = (factor for factor in factors if factor.entry == entry)
    alpha = np.array(prior.arguments(state)["alpha"], float)
    after = alpha.copy()
    for factor in factors:
        if factor is not prior:
            after[state[factor.entry] - 1] += 1
    mean = after / after.sum()
    return log_beta(after) - log_beta(alpha), {entry: (mean, mean * (after + 1) / (after.sum() + 1))}


def _gaussian(entries, factors, state):
    """None unless every residual is linear in the entries."""
    rows = sorted((f for f in factors if f.node.family != "kernel"), key=_is_function)
    normals = [f for f in rows if not _is_function(f)]
    if any(f.node.family != "Normal" for f in normals):
        return None

    def residuals(point):
        moved = state | dict(zip(entries, point, strict=True))
        return np.stack(np.broadcast_arrays(*(_residual(f, moved) for f in rows)), axis=-1)

    size, count = len(entries), len(normals)
    origin, probe = residuals(np.zeros(size)), np.sqrt(np.arange(2, size + 2))
    design = np.stack([residuals(unit) - origin for unit in np.eye(size)], axis=-1)
    if not np.allclose(residuals(probe), origin + design @ probe):
        return None
    q, r = np.linalg.qr(design[..., :count, :])
    root = np.linalg.inv(r)
    mean = -(root @ q.swapaxes(-1, -2) @ origin[..., :count, None])[..., 0]
    best = {entry: mean[..., k] for k, entry in enumerate(entries)}
    log = sum(f.log(state | best) for f in normals) + size * math.log(2 * math.pi) / 2
    log = log - np.log(abs(np.diagonal(r, axis1=-2, axis2=-1))).sum(-1)
    moments = {e: (best[e], best[e] ** 2 + (root[..., k, :] ** 2).sum(-1)) for k, e in enumerate(entries)}
    if len(rows) > count:
        value = _residual(rows[-1], state | best)
        moments[FUNCTION] = value, value**2 + ((design[..., -1:, :] @ root) ** 2).sum((-1, -2))
    return log, moments


class _Integrator:
    def __init__(self, domains, points):
        self.domains, self.points, self.work = domains, points, 0

    def product(self, factors, free, state, axes=0):
        log, moments = 0, {}
        for entries, members in _groups(factors, free):
            own, found = self.group(sorted(entries), members, state, axes)
            log, moments = log + own, moments | found
        return log, moments

    def group(self, entries, factors, state, axes):
        domains = {self.domains[name] for name, _ in entries}
        self.work += len(factors) * (1 + len(entries)) * (self.points**axes + 300)
        if self.work > MOST_WORK * (self.points / 100) ** MOST_AXES:
            raise Beyond("too much work")
        if not entries:
            (factor,) = factors
            if _is_function(factor):
                value = _residual(factor, state)
                return 0, {FUNCTION: (value, value**2)}
            return factor.log(state), {}
        if domains == {"simplex"}:
            return _dirichlet(*entries, factors, state)
        if domains == {"real"} and (found := _gaussian(entries, factors, state)):
            return found
        if axes == MOST_AXES:
            raise Beyond("too many axes")
        scales = [entry for entry in entries if self.domains[entry[0]] in ("positive", "unit")]
        hub = max(
            scales if 0 < len(scales) <= 2 else entries, key=lambda e: sum(e in f.entries for f in factors)
        )
        x, weight = (a.reshape(-1, *[1] * axes) for a in _grid(self.domains[hub[0]], self.points))
        log, moments = self.product(factors, set(entries) - {hub}, state | {hub: x}, axes + 1)
        total = logsumexp(log + weight, axis=0)
        share = np.nan_to_num(np.exp(log + weight - total))
        moments[hub] = x, x**2
        return total, {e: tuple((share * m).sum(0) for m in pair) for e, pair in moments.items()}


def total(network, free, state=None, points=100):
    """Over the entries `free`, with the others as in the state."""
    state = state or network.state
    domains = {name: node.domain for name, node in network.unknowns.items()}
    labels = [entry for entry in free if isinstance(domains[entry[0]], range)]
    ranges = [domains[name] for name, _ in labels]
    if math.prod(map(len, ranges)) > MOST_LABELLINGS:
        raise Beyond("too many labellings")
    integrator, cases = _Integrator(domains, points), []
    for labelling in itertools.product(*ranges):
        chosen = dict(zip(labels, labelling, strict=True))
        factors = network.factors(state | chosen)
        if network.function:
            factors.append(Factor(Node("delta", (), "", {"value": network.function}), {}).traced(state))
        with np.errstate(all="ignore"):
            log, moments = integrator.product(factors, set(free) - set(labels), state | chosen)
        if log != -np.inf:
            cases.append((float(log), moments | {entry: (k, k * k) for entry, k in chosen.items()}))
    log = logsumexp([own for own, _ in cases])
    shares = [(math.exp(own - log), moments) for own, moments in cases]
    moments = {e: sum(share * np.array(found[e], float) for share, found in shares) for e in cases[0][1]}
    tables = {
        entry: [sum(share for share, found in shares if found[entry][0] == k) for k in values]
        for entry, values in zip(labels, ranges, strict=True)
    }
    return Total(log, moments, tables)
