"""Integrals of a product of factors over one or two unknowns, and whether they exist.

The line is cut at every edge and kink. Each piece has a coordinate u that is the logarithm of the distance to its
nearer end, so the trapezoid rule converges exponentially and a power law at an end is a straight line in u.
"""

import functools
import itertools
import math
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from notation import DIGITS, FLOATS, Factor, evaluate, mp, names
from scipy import interpolate, optimize, special

ONE = Factor("1")
# Floats serve up to the first of these, and mpmath from there out to a distance of 1e±60.
FAR = np.array([14, 15.5, 17.5, 20, 24, 30, 39, 52, 70, 100, 138])
NEGLIGIBLE = 36
_SCAN = np.geomspace(1e-4, 1e5, 2000)


class Integral(NamedTuple):
    exists: bool | None  # Absolutely. None is unsure.
    log_size: float = math.nan  # Of the absolute value.
    sign: float = 1  # The integral over that of the absolute value.
    error: float = math.inf  # As a share of the size.


def _zeros(edge, name):
    def height(t):
        return evaluate(edge, FLOATS, {name: np.float64(t)})

    for scan in (_SCAN, -_SCAN):
        signs = np.sign(height(scan))
        for k in np.flatnonzero(signs[:-1] * signs[1:] <= 0):
            root = optimize.bisect(height, scan[k], scan[k + 1], xtol=1e-15)
            simple = Fraction(root).limit_denominator(5000)
            if abs(simple - root) < 1e-14 * max(1, abs(root)):
                yield mp.mpf(simple.numerator) / simple.denominator
            else:
                yield mp.findroot(lambda t: evaluate(edge, DIGITS, {name: t}), (root, root * (1 + 1e-12)))


class Piece(NamedTuple):
    lower: object
    upper: object

    def at(self, u):
        """The points, in floats, and the logarithm of dt/du."""
        a, b = float(self.lower), float(self.upper)
        if math.isinf(b):
            return a + np.exp(u), u
        if math.isinf(a):
            return b - np.exp(-u), -u
        t = np.where(u < 0, a + (b - a) * special.expit(u), b - (b - a) * special.expit(-u))
        return t, math.log(b - a) + special.log_expit(u) + special.log_expit(-u)

    def precisely_at(self, u):
        a, b, grown = self.lower, self.upper, _exp(u)
        if mp.isinf(b):
            return a + grown
        if mp.isinf(a):
            return b - 1 / grown
        return a + (b - a) * grown / (1 + grown)


_exp = functools.cache(mp.exp)


def _pieces(name, factors, cuts):
    edges = {edge for factor in factors for edge in factor.edges() if names(edge) - {"pi"} == {name}}
    found = [mp.mpf(str(cut)) for cut in cuts]
    for edge in sorted(edges):
        found += _zeros(edge, name)
        if evaluate(edge, FLOATS, {name: np.float64(0)}) == 0:
            found.append(mp.zero)
    distinct = {round(float(cut), 11): cut for cut in found or [mp.zero]}
    return [Piece(*ends) for ends in itertools.pairwise([-mp.inf, *sorted(distinct.values()), mp.inf])]


def log_product(factors, point):
    with np.errstate(all="ignore"):
        total = sum(factor.log(point) for factor in factors)
    shape = np.broadcast_shapes(*map(np.shape, point.values()))
    return np.broadcast_to(np.where(np.isnan(total), -np.inf, total), shape)


def _signs(g, point):
    return np.where(evaluate(g.formula, FLOATS, point) < 0, -1.0, 1.0)


def _decays(far):
    """Whether exp(far) has a finite integral in u, from its last two slopes."""
    if np.isnan(far).any():
        return None
    if np.isinf(far[-1]):
        return bool(far[-1] < 0)
    slopes = np.diff(far[-3:]) / np.diff(FAR[-3:])
    if slopes.max() < -0.025:
        return True
    return False if slopes.min() > -1e-7 else None


def _tail(far, step):
    """The trapezoid sum of exp(far) beyond the floats, and its error."""
    if far.max() < -NEGLIGIBLE:
        return 0, 0
    if not (abs(far) < 1e5).all():
        return 0, math.inf
    u = np.arange(FAR[0] + step, FAR[-1] + step / 2, step)
    rough, fine = (step * np.exp(interpolate.make_interp_spline(FAR, far, k)(u)).sum() for k in (3, 5))
    before, last = np.diff(far[-3:]) / np.diff(FAR[-3:])
    rest = np.exp(far[-1] + last * step / 2) / -last
    return fine + rest, abs(fine - rough) + rest * abs(before / last - 1)


class Line:
    """One unknown. An integer is summed up to ATOMS, and beyond by the midpoint rule read backwards."""

    ATOMS = 4000
    STEP = 1 / 256
    U = np.arange(-FAR[0], FAR[0] + STEP / 2, STEP)

    def __init__(self, name, factors, integer=False, cuts=(), others=()):
        self.name, self.factors, self.integer = name, factors, integer
        if integer:
            self.atoms = np.arange(-20.0, self.ATOMS + 1)
            pieces = [Piece(mp.mpf(self.ATOMS + 0.5), mp.inf)]
            self.probes = self.atoms[:400]
        else:
            self.atoms = np.empty(0)
            pieces = _pieces(name, [*factors, *others], [0, *cuts])
            self.probes = np.concatenate([piece.at(np.arange(-8, 8, 1 / 16) + 0.01)[0] for piece in pieces])
        self.atom_logs = self.log(self.atoms)
        self.bulk = {}
        for piece in pieces:
            t, jacobian = piece.at(self.U)
            if all(np.any(factor.holds({name: t})) for factor in factors):
                self.bulk[piece] = t, self.log(t) + jacobian
        self._far = {}

    def log(self, t):
        return log_product(self.factors, {self.name: np.asarray(t, float)})

    def far(self, piece, side, g):
        """The logarithm of the integrand in u, far towards one end."""
        if (piece, side) not in self._far:
            points = [{self.name: piece.precisely_at(u)} for u in side * FAR]
            self._far[piece, side] = [(p, sum(f.precise_log(p) for f in self.factors)) for p in points]
        logs = [float(log + g.precise_log(point)) for point, log in self._far[piece, side]]
        return np.array(logs) + piece.at(side * FAR)[1]

    @np.errstate(all="ignore")
    def integral(self, g=ONE):
        ends = {(piece, side): self.far(piece, side, g) for piece in self.bulk for side in (-1, 1)}
        verdicts = [_decays(far) for far in ends.values()]
        if False in verdicts:
            return Integral(False)
        if None in verdicts:
            return Integral(None)
        atoms = log_product([g], {self.name: self.atoms}) + self.atom_logs
        atoms = np.where(np.isnan(atoms), -np.inf, atoms)
        logs = {piece: log + g.log({self.name: t}) for piece, (t, log) in self.bulk.items()}
        peak = np.max([log.max(initial=-np.inf) for log in (atoms, *logs.values(), *ends.values())])
        if peak == -np.inf:
            return Integral(True, -math.inf, 1, 0)
        if not np.isfinite(peak):
            return Integral(None)
        heights = np.exp(atoms - peak)
        size, total, error = heights.sum(), (heights * _signs(g, {self.name: self.atoms})).sum(), 0
        for piece, log in logs.items():
            heights = self.STEP * np.exp(log - peak)
            signed = heights * _signs(g, {self.name: self.bulk[piece][0]})
            size, total = size + heights.sum(), total + signed.sum()
            error += abs(signed[::2].sum() - signed[1::2].sum() - (signed[0] + signed[-1]) / 2)
            for side, last in ((-1, 0), (1, -1)):
                far = ends[piece, side] - peak
                tail, doubt = _tail(far, self.STEP)
                size, total = size + tail, total + np.copysign(tail, signed[last])
                # Floats and mpmath must meet.
                error += doubt + 30 * abs(heights[last] / self.STEP - np.exp(far[0]))
        return Integral(True, peak + np.log(size), total / size, error / size + 1e-11)

    def mode(self):
        """The highest point, and whether it is the only one and lies inside the support."""
        if self.integer:
            k = self.atom_logs.argmax()
            return self.atoms[k], (self.atom_logs > self.atom_logs[k] - 1e-9).sum() == 1
        t = np.concatenate([t for t, _ in self.bulk.values()])
        logs = self.log(t)
        k = logs.argmax()
        around = np.linspace(t[max(k - 1, 0)], t[min(k + 1, len(t) - 1)], 20001)
        best = around[self.log(around).argmax()]
        inside = np.isfinite(self.log([best - 1e-4, best + 1e-4])).all()
        return best, inside and np.ptp(t[logs > logs[k] - 1e-3]) < 0.2 * (1 + abs(best)) and abs(best) > 1e-4


class Axis:
    """The nodes of one of two unknowns, with weights for a fine rule, a coarse one and a shortened one."""

    STEP = 0.08
    W = np.arange(-136, 137) * STEP
    U = 4 * np.sinh(W / 4)
    # The distances at which slopes are read are e^8, e^10.5 and e^13, well inside the other unknown's e^30.
    MARKS = np.array([72, 85, 95])

    def __init__(self, name, factors, integer, cuts):
        own = [Factor("1", tuple(c for c in f.conditions if names(c) - {"pi"} == {name})) for f in factors]
        self.ends = []
        if integer:
            t = np.arange(200.0)
            self.t = t[np.isfinite(log_product(own, {name: t}))]
            self.jacobian, self.u = np.zeros_like(self.t), np.zeros_like(self.t)
            self.weights = np.array([self.t >= 0, self.t >= 0, self.t < 120], float)
            return
        pieces = _pieces(name, factors, cuts)
        live = [p.at(self.U) for p in pieces if np.isfinite(log_product(own, {name: p.at(np.zeros(1))[0]}))]
        self.t, self.jacobian = np.concatenate([np.empty((2, 0)), *live], axis=1)
        self.u = np.tile(self.U, len(live))
        fine = self.STEP * np.cosh(self.W / 4)
        coarse = 2 * fine * (np.arange(len(fine)) % 2)
        self.weights = np.tile([fine, coarse, fine * (abs(self.U) < 24)], len(live))
        for middle in range(136, len(self.t), len(self.W)):
            self.ends += [middle + side * np.array([*self.MARKS, 132, 136]) for side in (-1, 1)]


class Plane:
    """Two unknowns, in floats alone. Existence is read from the slopes of the two marginals."""

    def __init__(self, unknowns, factors, integers, cuts):
        self.names, self.factors = unknowns, factors
        self.axes = [Axis(name, factors, name in integers, cuts.get(name, ())) for name in unknowns]
        first, second = self.axes
        self.point = dict(zip(unknowns, (first.t[:, None], second.t[None, :]), strict=True))
        self.logs = log_product(factors, self.point) + first.jacobian[:, None] + second.jacobian

    def _decay(self, logs):
        for axis, other, rows in ((*self.axes, logs), (*self.axes[::-1], logs.T)):
            for end in axis.ends:
                marginal = special.logsumexp(rows[end], b=other.weights[0], axis=1)
                before, last = np.diff(marginal[:3]) / np.diff(abs(axis.u[end[:3]]))
                # One slice that does not decay is enough to doubt the rest.
                level = (rows[end[4]] - rows[end[3]])[abs(other.u) < 6] > -1e-6
                if last > -0.01 and last > before - 0.01:
                    yield False
                elif level.any():
                    yield None
                elif marginal[2] == -np.inf or last + 5 * max(last - before, 0) < -0.04:
                    yield True if marginal[4] <= marginal[2] else None
                else:
                    yield None

    @np.errstate(all="ignore")
    def integral(self, g=ONE):
        logs = self.logs + g.log(self.point)
        peak = logs.max(initial=-np.inf)
        if peak == -np.inf:
            return Integral(True, -math.inf, 1, 0)
        verdicts = list(self._decay(logs))
        if False in verdicts:
            return Integral(False)
        if None in verdicts or not np.isfinite(peak):
            return Integral(None)
        heights = np.exp(np.maximum(logs - peak, -200))
        first, second = (axis.weights for axis in self.axes)
        size = first[0] @ heights @ second[0]
        fine, coarse, short = np.diag(first @ (heights * _signs(g, self.point)) @ second.T)
        return Integral(
            True, peak + np.log(size), fine / size, (abs(fine - coarse) + abs(fine - short)) / size + 1e-9
        )

    @np.errstate(all="ignore")
    def marginal(self, name):
        """Nodes and the logarithm of the marginal kernel, where the three rules agree on it."""
        k = self.names.index(name)
        axis, other, rows = self.axes[k], self.axes[1 - k], np.moveaxis(self.logs, k, 0)
        logs = np.log(other.weights @ np.exp(rows - rows.max()).T)
        fine, coarse, short = logs - logs[:, [logs[0].argmax()]]
        settled = (abs(fine - coarse) + abs(fine - short) < 1e-6) & (abs(axis.u) < 8) & (fine > -25)
        return axis.t[settled], (fine - axis.jacobian)[settled]

    def quantiles(self, name, levels):
        """Roughly: to the nearest node."""
        k = self.names.index(name)
        axis = self.axes[k]
        mass = np.exp(np.moveaxis(self.logs, k, 0) - self.logs.max()) @ self.axes[1 - k].weights[0]
        mass = np.cumsum(mass * axis.weights[0])
        return axis.t[np.searchsorted(mass, mass[-1] * np.array(levels))]
